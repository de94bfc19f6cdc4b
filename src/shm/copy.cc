#include "shm/copy.h"

#include <algorithm>
#include <array>

namespace twill::shm {
namespace {

constexpr std::size_t word = sizeof(std::uint64_t);

// Stores less than a word in pieces that are each aligned to their size.
void store_aligned_pieces(std::byte* to, const std::byte* from, std::size_t size) {
  while (size != 0) {
    const auto address = reinterpret_cast<std::uintptr_t>(to);
    const std::size_t piece = size >= 4 && address % 4 == 0   ? 4
                              : size >= 2 && address % 2 == 0 ? 2
                                                              : 1;
    copy(to, from, piece);
    to += piece;
    from += piece;
    size -= piece;
  }
}

}  // namespace

void copy_by_words(void* to, const void* from, std::size_t size) {
  // Volatile, or the compiler would make the loop a call of memmove.
  auto* const dest = static_cast<volatile std::uint64_t*>(to);
  const std::size_t count = size / word;
  const bool backwards =
      reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from) < size;
  const auto copy_one = [&](std::size_t index) {
    std::uint64_t value = 0;
    std::memcpy(&value, static_cast<const std::byte*>(from) + index * word, word);
    dest[index] = value;
  };
  for (std::size_t done = 0; done < count; ++done) copy_one(backwards ? count - 1 - done : done);
}

void copy_long(void* to, const void* from, std::size_t size) {
  // Beyond the second-level cache, glibc has other ways.
  constexpr std::size_t longest_by_string = 1 << 20;
  const std::uintptr_t lead =
      reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  const bool is_slow = (lead - 1) % 4096 < 31 && lead >= size && size <= longest_by_string;
  const std::size_t piece = is_slow ? longest_by_vectors : size;
  for (std::size_t done = 0; done < size; done += piece) {
    std::memmove(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done,
                 std::min(piece, size - done));
  }
}

void copy_ragged(void* to, const void* from, std::size_t size) {
  auto* const dest = static_cast<std::byte*>(to);
  const auto* const source = static_cast<const std::byte*>(from);
  const std::size_t head = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % word);
  const std::size_t tail = (size - head) % word;
  // The ranges may overlap, so both ends are read before anything is written.
  std::array<std::byte, word> first;
  std::array<std::byte, word> last;
  std::copy_n(source, head, first.begin());
  std::copy_n(source + size - tail, tail, last.begin());
  copy(dest + head, source + head, size - head - tail);
  store_aligned_pieces(dest, first.data(), head);
  store_aligned_pieces(dest + size - tail, last.data(), tail);
}

void copy_blocks(std::byte* to, const std::byte* from, Blocks blocks) {
  const auto copy_each = [=](auto size) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < blocks.count; ++i)
      copy(to + blocks.dest_offset(i), from + blocks.source_offset(i), size);
  };
  // Most blocks are single words, which are not worth a test of their size each.
  blocks.size == word ? copy_each(std::integral_constant<std::size_t, word>())
                      : copy_each(blocks.size);
}

}  // namespace twill::shm
