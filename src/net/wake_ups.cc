#include "net/wake_ups.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <array>

#include "base/error.h"

namespace twill::net {

WakeUps::WakeUps()
    : bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
  if (!bell_ || !alarm_) throw_system_error("cannot create an event for the progress thread");
}

void WakeUps::ring_bell() const { eventfd_write(bell_.get(), 1); }

void WakeUps::set_alarm() const {
  const itimerspec once{{}, {0, std::chrono::nanoseconds(look_interval).count()}};
  timerfd_settime(alarm(), 0, &once, nullptr);
}

WakeUps::Woken WakeUps::sleep(int event, std::chrono::nanoseconds time) const {
  const timespec limit{0, time.count()};
  return await(event, -1, &limit);
}

WakeUps::Woken WakeUps::sleep_until_alarm(int event) const {
  return await(event, alarm(), nullptr);
}

WakeUps::Woken WakeUps::await(int event, int timer, const timespec* limit) const {
  std::array<pollfd, 3> events{{{bell_.get(), POLLIN, 0}, {event, POLLIN, 0}, {timer, POLLIN, 0}}};
  if (ppoll(events.data(), events.size(), limit, nullptr) <= 0) return Woken::by_time;
  if (events[0].revents == 0) return events[1].revents != 0 ? Woken::by_event : Woken::by_time;
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
  return Woken::by_bell;
}

}  // namespace twill::net
