// All that an operation on a mapped peer looks at. The tests that choose this path are also the
// argument checks: whatever fails one goes the slow way, which finds out why.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace twill::runtime {

struct alignas(64) FastPath {
  static constexpr std::size_t largest_element = 16;

  struct Range {
    std::uintptr_t start = 0;
    std::size_t word_limit = 0;  // An element of any type that starts below this ends in the range.
    std::byte* const* by_pe = nullptr;

    [[gnu::always_inline]] std::byte* find(std::size_t offset, std::size_t size, int pe) const {
      if (size > largest_element && size - largest_element >= word_limit - offset) [[unlikely]]
        return nullptr;
      std::byte* const base = by_pe[static_cast<unsigned>(pe)];
      if (base == nullptr) [[unlikely]]
        return nullptr;
      return base + offset;
    }
  };

  // PEs from these on go the slow way. Both are 0 before init, under SHMEM_CHECK and with an
  // observer, and the second also once a local buffer may be in device memory.
  unsigned pes = 0;
  std::atomic<unsigned> pes_for_buffers{0};
  Range heap;
  Range globals;
  bool reads_poll = false;  // There is a fabric, or PEs share cores.
  // Quiet and fence need only the CPU's barriers.
  std::atomic<bool> memory_only{false};

  // Null unless the `size` bytes at `address` on `pe` are symmetric, writable and mapped.
  [[gnu::always_inline]] std::byte* find(const void* address, std::size_t size, int pe,
                                         unsigned limit) const {
    if (static_cast<unsigned>(pe) >= limit) [[unlikely]]
      return nullptr;
    const std::size_t in_heap = reinterpret_cast<std::uintptr_t>(address) - heap.start;
    if (in_heap < heap.word_limit) [[likely]]
      return heap.find(in_heap, size, pe);
    const std::size_t in_globals = reinterpret_cast<std::uintptr_t>(address) - globals.start;
    return in_globals < globals.word_limit ? globals.find(in_globals, size, pe) : nullptr;
  }
};

inline constinit FastPath fast_path;

// A program may spin on a get, a fetch or a test. Every so often one of them goes the slow way,
// which polls the fabric and lets a crowded core go.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local int reads_until_poll = 0;

}  // namespace twill::runtime
