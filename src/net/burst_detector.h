// Tells a stream of small operations, which is worth batching, from lone ones, which must leave at
// once. A run is a row of operations with no wait and no pause between them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace twill::net {

// One peer's share of the latest run.
struct Streak {
  std::uint64_t run = 0;
  std::uint64_t length = 0;
  bool last_was_long = false;
  unsigned steps = 0;
};

class BurstDetector {
 public:
  explicit BurstDetector(Clock::duration longest_gap) : longest_gap_(longest_gap) {}

  void end_run() { ++run_; }
  std::uint64_t run() const { return run_; }

  // For an operation that joins an open batch, which is not worth a look at the clock.
  void count(Streak& streak) {
    ++streak.length;
    ++operations_;
  }
  std::uint64_t operations() const { return operations_; }

  // The first of a run leaves at once whatever the time is.
  bool count_if_first(Streak& streak) {
    if (streak.run == run_ || streak.length >= long_streak) return false;
    streak = {run_, 1, false};
    ++operations_;
    return true;
  }

  // Counts an operation for which no batch is open, and says whether it should open one. One that
  // fetches is of no use before quiet, so it loses little by waiting.
  bool count_unbatched(Streak& streak, bool fetches, Clock::time_point now) {
    look(now);
    if (streak.run != run_) streak = {run_, 0, streak.length >= long_streak};
    const std::uint64_t direct = !streak.last_was_long ? most_lone : fetches ? 0 : 1;
    is_posting_ = ++streak.length <= direct;
    return !is_posting_;
  }

  // Whether steps have followed each other with no wait, so that their flags are a stream too.
  bool streams_steps(const Streak& streak) const {
    return streak.run == run_ && streak.steps >= most_lone;
  }
  // For the flag of any other step. All of its operations together count as one.
  void count_step(Streak& streak) {
    const unsigned steps = streak.run == run_ ? streak.steps + 1 : 1;
    streak = {run_, steps, false, steps};
    ++operations_;
  }

  // As count_unbatched, for one that goes through a gateway. Those of all nodes count together. The
  // first few leave alone, and so earn their PEs direct connections if they keep coming.
  bool count_routed(Clock::time_point now) {
    look(now);
    if (std::exchange(routed_run_, run_) != run_) {
      is_scattering_ = operations_ - std::exchange(routed_start_, operations_) >= long_routed_run &&
                       routed_lone_ > most_routed_lone;
      routed_lone_ = is_scattering_ ? most_routed_lone - 1 : 0;
    }
    is_posting_ = ++routed_lone_ <= most_routed_lone;
    return !is_posting_;
  }
  bool is_scattering() const { return is_scattering_; }

  // If not, `posted` does nothing, and the caller can spare itself the clock.
  bool is_posting() const { return is_posting_; }
  // Follows an operation that left at once. The time that posting took is no pause of the
  // program's, and on a slow fabric neither is a pause that is shorter than that.
  void posted(Clock::time_point now) {
    if (!std::exchange(is_posting_, false)) return;
    post_time_ = std::min<Clock::duration>(now - std::exchange(last_look_, now),
                                           std::chrono::milliseconds(1));
  }

 private:
  static constexpr unsigned most_lone = 3;
  static constexpr std::uint64_t long_streak = 8;
  static constexpr std::uint64_t long_routed_run = 256;
  static constexpr std::uint64_t most_routed_lone = 12;

  void look(Clock::time_point now) {
    const auto gaps = static_cast<Clock::rep>(++operations_ - operations_at_look_);
    if (now - last_look_ > longest_gap_ * gaps + post_time_) end_run();
    last_look_ = now;
    post_time_ = {};
    operations_at_look_ = operations_;
  }

  Clock::duration longest_gap_;
  Clock::time_point last_look_;
  Clock::duration post_time_{};
  bool is_posting_ = false;
  std::uint64_t run_ = 1;
  std::uint64_t operations_ = 0;
  std::uint64_t operations_at_look_ = 0;
  bool is_scattering_ = false;
  std::uint64_t routed_run_ = 0;
  std::uint64_t routed_start_ = 0;
  std::uint64_t routed_lone_ = 0;
};

}  // namespace twill::net
