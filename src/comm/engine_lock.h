// Shares the engine between the program's threads and the helper thread.
//
// Below SHMEM_THREAD_MULTIPLE the program takes the lock with plain loads and stores. The helper
// pays for both sides: it claims the engine with a barrier that the kernel runs on all threads.
#pragma once

#include <atomic>
#include <mutex>

#include "base/handles.h"

namespace twill::comm {

class EngineLock {
 public:
  explicit EngineLock(bool many_threads);

  void lock() {
    inside_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (obstacles_.load(std::memory_order_acquire) != 0) [[unlikely]]
      lock_slowly();
  }

  void unlock() {
    const bool holds_mutex = holds_mutex_;
    inside_.store(false, std::memory_order_release);
    if (holds_mutex) [[unlikely]]
      mutex_.unlock();
  }

  // From now on the program's threads may contend for the lock, even if one holds it now.
  void admit_any_thread();

  // For a thread that only wants to poll: false if another thread is at it, or has real work.
  bool try_lock();
  bool is_contended() const { return contenders_.load(std::memory_order_relaxed) != 0; }

  // The helper's side. A claim lasts until the program next takes the lock, which rings the bell.
  bool claim();
  bool is_held_by_program() const { return inside_.load(std::memory_order_relaxed); }
  // Owns no lock once the claim has ended.
  std::unique_lock<std::mutex> lock_as_helper();
  int bell() const { return bell_.get(); }
  void ring() const;

 private:
  // Each sends the program's threads to the mutex.
  static constexpr unsigned claimed = 1;
  static constexpr unsigned shared = 2;

  bool has(unsigned obstacle) const {
    return (obstacles_.load(std::memory_order_relaxed) & obstacle) != 0;
  }
  void lock_slowly();
  void enter();

  std::atomic<unsigned> obstacles_;
  std::atomic<bool> inside_{false};
  bool holds_mutex_ = false;
  std::atomic<int> contenders_{0};
  std::mutex mutex_;
  UniqueFd bell_;
};

}  // namespace twill::comm
