// Waiting on file descriptors for a limited time.
#pragma once

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <span>

#include "base/error.h"

namespace twill::bootstrap {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline constexpr Deadline never = Deadline::max();

inline Deadline after(Clock::duration wait) { return Clock::now() + wait; }

// Whether any descriptor became ready in time. Signals do not cut the wait short.
inline bool poll_until(std::span<pollfd> watched, Deadline deadline) {
  using std::chrono::milliseconds;
  for (;;) {
    const auto left = std::clamp(std::chrono::ceil<milliseconds>(deadline - Clock::now()),
                                 milliseconds(0), milliseconds(std::chrono::hours(1)));
    const int ready = poll(watched.data(), watched.size(), static_cast<int>(left.count()));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) throw_system_error("poll");
    if (Clock::now() >= deadline) return false;
  }
}

inline bool poll_until(int fd, short events, Deadline deadline) {
  pollfd watched{fd, events, 0};
  return poll_until({&watched, 1}, deadline);
}

}  // namespace twill::bootstrap
