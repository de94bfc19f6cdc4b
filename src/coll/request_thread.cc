#include "coll/request_thread.h"

#include "net/serving_thread.h"

namespace twill::coll {
namespace {

using namespace std::chrono_literals;

// Each look takes some microseconds from a PE that computes on the same core.
constexpr Clock::duration shortest_nap = 50us;
constexpr Clock::duration longest_nap = 1ms;
// Waking it would cost a start more than the looks in between do.
constexpr int idle_looks_before_sleep = 100;

}  // namespace

void RequestThread::wake() {
  const std::lock_guard lock(mutex_);
  is_looking_ = true;
  if (thread_.joinable() || is_stopping_) return bell_.notify_one();
  thread_ = net::start_serving_thread("twill-requests", [this] { run(); });
}

void RequestThread::run() {
  using Progress = Requests::Progress;
  Clock::duration nap = shortest_nap;
  int idle_looks = 0;
  for (std::unique_lock lock(mutex_); !bell_.wait_for(lock, nap, [&] { return is_stopping_; });) {
    // This comes before the look, so a start is either seen by that or wakes the thread.
    is_looking_ = idle_looks < idle_looks_before_sleep;
    lock.unlock();
    const Progress progress = requests_.advance_in_background();
    lock.lock();
    idle_looks = progress == Progress::nothing_to_do ? idle_looks + 1 : 0;
    nap = progress == Progress::midway ? shortest_nap : std::min(nap + nap / 2, longest_nap);
    if (idle_looks <= idle_looks_before_sleep) continue;
    bell_.wait(lock, [&] { return is_looking_ || is_stopping_; });
    idle_looks = 0;
    nap = shortest_nap;
  }
}

void RequestThread::stop() {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  bell_.notify_one();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

}  // namespace twill::coll
