// Whether the program sleeps, and so leaves its core to a progress thread.
#pragma once

#include <chrono>
#include <utility>

#include "base/clock.h"

namespace twill::net {

class SpareCore {
 public:
  // Only one thread calls it, as it leaves out the caller's own use of the CPU.
  void look(Clock::time_point time) {
    // The kernel counts a running thread's time at its ticks, which may be this far apart.
    constexpr std::chrono::milliseconds window(10);
    if (time - looked_at_ < window) return;
    const auto used = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_time(CLOCK_THREAD_CPUTIME_ID);
    is_spare_ = std::exchange(is_undisturbed_, true) && 8 * (used - used_) < time - looked_at_;
    used_ = used;
    looked_at_ = time;
  }
  void note_program() { is_spare_ = is_undisturbed_ = false; }
  bool is_spare() const { return is_spare_; }

 private:
  bool is_spare_ = false;
  bool is_undisturbed_ = false;  // There has been a look, and the program has made no call since.
  Clock::time_point looked_at_;
  std::chrono::nanoseconds used_{};
};

}  // namespace twill::net
