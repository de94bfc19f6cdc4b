#include "comm/engine_lock.h"

#include <linux/membarrier.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "base/error.h"

namespace twill::comm {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

EngineLock::EngineLock(bool many_threads)
    : obstacles_(!many_threads && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) ? 0
                                                                                        : shared),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!bell_) throw_system_error("cannot create an event for the helper thread");
}

void EngineLock::lock_slowly() {
  inside_.store(false, std::memory_order_release);
  if (!mutex_.try_lock()) {
    ++contenders_;
    mutex_.lock();
    --contenders_;
  }
  enter();
}

bool EngineLock::try_lock() {
  if (!has(shared)) {
    lock();
    return true;
  }
  if (is_contended() || !mutex_.try_lock()) return false;
  enter();
  return true;
}

void EngineLock::enter() {
  inside_.store(true, std::memory_order_relaxed);
  if (has(claimed)) {
    obstacles_ &= ~claimed;
    ring();
  }
  holds_mutex_ = has(shared);
  if (!holds_mutex_) mutex_.unlock();
}

void EngineLock::admit_any_thread() {
  if (has(shared)) return;
  const std::lock_guard lock(mutex_);
  obstacles_ |= shared;
  membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
  // The holder may be this thread, if it exits from a signal handler.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (inside_ && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

bool EngineLock::claim() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  obstacles_ |= claimed;
  if (has(shared) || (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && !inside_.load())) return true;
  obstacles_ &= ~claimed;
  return false;
}

std::unique_lock<std::mutex> EngineLock::lock_as_helper() {
  if (is_contended()) return {};
  std::unique_lock lock(mutex_);
  if (!has(claimed)) lock.unlock();
  return lock;
}

void EngineLock::ring() const { eventfd_write(bell_.get(), 1); }

}  // namespace twill::comm
