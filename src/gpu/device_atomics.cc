#include "gpu/device_atomics.h"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <mutex>

namespace twill::gpu {
namespace {

// A holder needs only the GPU's copy engines, so a waiter need not serve the fabric.
//
// Strict turns would cost a context switch each where PEs share cores. With none, a PE that spins
// on a word could keep out the one that is to change it. So only a long wait earns precedence.
class alignas(64) WordLock {
 public:
  void lock() {
    if (starving_ == 0 && try_lock()) return;
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    do {
      sched_yield();
      if (starving_ == 0 && try_lock()) return;
    } while (std::chrono::steady_clock::now() < patience);
    ++starving_;
    while (!try_lock()) sched_yield();
    --starving_;
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }

  std::atomic<bool> held_;
  std::atomic<std::uint32_t> starving_;
};

// A prime, so that words a power of two apart seldom share a lock.
constexpr std::size_t lock_count = 251;
static_assert(lock_count * sizeof(WordLock) <= device_lock_bytes);

}  // namespace

std::uint64_t execute_on_device(cuda::Copier& copier, const MappedDeviceHeap& heap,
                                std::size_t offset, const Atomic& atomic) {
  const std::scoped_lock lock(
      reinterpret_cast<WordLock*>(heap.locks)[offset / sizeof(std::uint64_t) % lock_count]);
  std::uint64_t word = 0;
  copier.copy(&word, heap.start + offset, atomic.size);
  const std::uint64_t before = word;
  const std::uint64_t old = execute(atomic, &word);
  // Writing back an unchanged word could undo the put or kernel's store that the caller polls for.
  if (word != before) copier.copy(heap.start + offset, &word, atomic.size);
  return old;
}

}  // namespace twill::gpu
