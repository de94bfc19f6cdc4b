// How a worker's users reach its progress thread.
#pragma once

#include <chrono>

#include "base/handles.h"

namespace twill::net {

class WakeUps {
 public:
  // Each look takes some microseconds from the PE, whose core the progress thread usually shares.
  static constexpr std::chrono::milliseconds look_interval{2};

  enum class Woken : std::uint8_t { by_time, by_bell, by_event };

  // Throws Error.
  WakeUps();

  void ring_bell() const;
  // It goes off after the look interval. Setting it also silences it.
  void set_alarm() const;
  int alarm() const { return alarm_.get(); }
  // Until the bell rings or `event` is readable. The time is under a second.
  Woken sleep(int event, std::chrono::nanoseconds time) const;
  // It sets no timer of its own, which in a virtual machine can take longer than a message does.
  Woken sleep_until_alarm(int event) const;

 private:
  Woken await(int event, int timer, const timespec* limit) const;

  UniqueFd bell_;
  UniqueFd alarm_;
};

}  // namespace twill::net
