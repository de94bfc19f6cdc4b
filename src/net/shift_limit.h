// When a progress thread leaves the traffic to the program.
//
// A program that waits for flags or collectives in the library picks up its data there, at less
// cost than a thread on its core. One that also spins on its own memory then stalls until the
// thread is back. So a thread that is soon needed again stays twice as long. A PE that fetches, or
// is fetched from, is likely to keep a peer waiting whenever it computes.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

namespace twill::net {

// Each call takes the program's count of such waits.
class ShiftLimit {
 public:
  void note_look(unsigned waits, unsigned fetches) {
    constexpr unsigned looks_remembered = 4;
    if (patience_ != 0) --patience_;
    if (std::exchange(waits_at_look_, waits) != waits) patience_ = looks_remembered;
    if (std::exchange(fetches_, fetches) != fetches) patience_ = 0;
  }
  // Whether a shift should begin only after a whole interval with no poll.
  bool is_patient() const { return patience_ != 0; }

  void begin_shift(unsigned waits) {
    // Being away saves about a twentieth of a stall for each wait.
    constexpr unsigned soon = 32;
    constexpr unsigned most_allowed = 1024;
    if (const std::optional<unsigned> left_at = std::exchange(left_at_, std::nullopt))
      allowed_ = waits - *left_at < soon ? std::min(2 * allowed_, most_allowed) : 1;
    needed_at_ = waits;
  }
  // A peer would have had to wait for this.
  void note_reply(unsigned waits) { needed_at_ = waits; }
  bool try_end_shift(unsigned waits) {
    if (waits - needed_at_ > allowed_) left_at_ = waits;
    return left_at_.has_value();
  }

 private:
  unsigned patience_ = 0;
  unsigned waits_at_look_ = 0;
  unsigned fetches_ = 0;
  unsigned allowed_ = 1;
  unsigned needed_at_ = 0;
  std::optional<unsigned> left_at_;
};

}  // namespace twill::net
