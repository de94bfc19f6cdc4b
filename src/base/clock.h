// Time, and giving up the core. A simulation puts its own in their place.
#pragma once

#include <sched.h>

#include <chrono>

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

inline void yield_core() {
  if (simulated_scheduler != nullptr) return simulated_scheduler->yield();
  sched_yield();
}

}  // namespace twill
