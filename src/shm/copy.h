// Loads, stores and copies on memory that another PE may be watching.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "memory/blocks.h"

namespace twill::shm {

// One load and one store, at any alignment.
template <typename Word>
void copy_word(void* to, const void* from) {
  Word word;
  std::memcpy(&word, from, sizeof word);
  std::memcpy(to, &word, sizeof word);
}

// For a range that does not start and end on words. memmove would write the words near its ends in
// two parts.
void copy_ragged(void* to, const void* from, std::size_t size);

// For a range that does. It makes one store for each word.
void copy_by_words(void* to, const void* from, std::size_t size);

// Whether memmove would store each word of such a range at once. Arm's aligns itself to the source,
// and with SVE writes up to 128 bytes by an instruction that is atomic only for single bytes.
inline bool memmove_keeps_words([[maybe_unused]] const void* from,
                                [[maybe_unused]] std::size_t size) {
#if defined(__aarch64__)
  return size > 128 && reinterpret_cast<std::uintptr_t>(from) % sizeof(std::uint64_t) == 0;
#else
  return true;
#endif
}

// From about this size glibc's memmove is `rep movsb`. AMD's Zen 3 and 4 run that up to 30 times
// slower if its dest lies 1 to 31 bytes after the source's place in a page, as a large block of
// malloc's does to one of the heap's.
inline constexpr std::size_t longest_by_vectors = 2048;
void copy_long(void* to, const void* from, std::size_t size);

// Each aligned word that lies in the range changes at once.
//
// memcpy writes a short length as two overlapping stores. A PE that saw the first and reset its
// flag would then get the second, so lengths that can be flags take one store.
inline void copy(void* to, const void* from, std::size_t size) {
  if (size == 8) [[likely]] {
    copy_word<std::uint64_t>(to, from);
  } else if (size == 4) {
    copy_word<std::uint32_t>(to, from);
  } else if (size == 2) {
    copy_word<std::uint16_t>(to, from);
  } else if (size == 1) {
    copy_word<std::uint8_t>(to, from);
  } else if ((reinterpret_cast<std::uintptr_t>(to) | size) % sizeof(std::uint64_t) == 0 ||
             size == 0) {
    if (!memmove_keeps_words(from, size)) return copy_by_words(to, from, size);
    if (size > longest_by_vectors) return copy_long(to, from, size);
    std::memmove(to, from, size);
  } else {
    copy_ragged(to, from, size);
  }
}

void copy_blocks(std::byte* to, const std::byte* from, Blocks blocks);

// Orders earlier stores before later ones.
inline void order_stores() { std::atomic_thread_fence(std::memory_order_release); }

// Orders earlier loads before whatever follows, as a blocking get promises.
inline void order_loads() { std::atomic_thread_fence(std::memory_order_acquire); }

// Makes earlier stores visible before any later load.
inline void complete_stores() { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace twill::shm
