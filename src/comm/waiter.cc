#include "comm/waiter.h"

#include <algorithm>
#include <thread>

#include "net/progress_thread.h"

namespace twill::comm {

using namespace std::chrono_literals;

bool Waiter::rest() {
  // Where PEs share cores nearly every wait yields, and few are worth timing.
  constexpr unsigned rests_before_timing = 8;
  if (wait_policy.crowded && ++rests_ < rests_before_timing) {
    yield_core();
    return false;
  }
  const Clock::time_point now = twill::now();
  if (start_ == Clock::time_point{}) start_ = last_consulted_ = now;
  const Clock::duration waited = now - start_;
  if (wait_policy.may_sleep && waited > 200us) {
    std::this_thread::sleep_for(std::min<Clock::duration>(waited / 8, 1ms));
  } else {
    yield_core();
    spins_ = wait_policy.spins_between_yields();
  }
  if (wait_policy.watcher == nullptr || now - last_consulted_ < 100ms) return false;
  last_consulted_ = now;
  return true;
}

bool Waiter::rest_between_polls() {
  if (!wait_policy.crowded || wait_policy.threaded || wait_policy.may_sleep) return rest();
  net::program_awaits_core.store(true, std::memory_order_relaxed);
  const bool is_due = rest();
  net::program_awaits_core.store(false, std::memory_order_relaxed);
  return is_due;
}

void Waiter::consult(const Wait& wait) {
  watched_ = true;
  wait_policy.watcher->blocked(wait, last_consulted_ - start_);
}

}  // namespace twill::comm
