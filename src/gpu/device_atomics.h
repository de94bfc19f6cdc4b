// Atomics on GPU memory, which has none that the host can issue without a kernel. Host code copies
// the word in, changes it and copies it out, under a lock that belongs to the word's owner.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/copier.h"
#include "memory/atomic.h"

namespace twill::gpu {

// A device heap as this process maps it.
struct MappedDeviceHeap {
  std::byte* start = nullptr;
  std::byte* locks = nullptr;  // The owner's shm::Area::device, zero at first.
};

// How much of that area the locks take.
inline constexpr std::size_t device_lock_bytes = std::size_t{16} << 10;

// Returns the old value.
std::uint64_t execute_on_device(cuda::Copier& copier, const MappedDeviceHeap& heap,
                                std::size_t offset, const Atomic& atomic);

}  // namespace twill::gpu
