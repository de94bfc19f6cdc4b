// Time, and giving up the core. A simulation puts its own in their place.
#pragma once

#include <sched.h>

#include <chrono>
#include <ctime>

namespace twill {

using Clock = std::chrono::steady_clock;

class Scheduler {
 public:
  virtual ~Scheduler() = default;
  virtual Clock::time_point now() = 0;
  virtual void yield() = 0;
};

inline constinit Scheduler* simulated_scheduler = nullptr;

inline Clock::time_point now() {
  return simulated_scheduler == nullptr ? Clock::now() : simulated_scheduler->now();
}

// What a thread or the process has used, by one of the kernel's CPU clocks.
inline std::chrono::nanoseconds cpu_time(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

inline void yield_core() {
  if (simulated_scheduler != nullptr) return simulated_scheduler->yield();
  sched_yield();
}

}  // namespace twill
