// Finds a peer that has stopped responding. RxM reports nothing when a link is cut, and a peer
// that only computes still responds, through its progress thread.
#pragma once

#include "base/clock.h"
#include "net/aggregator.h"

namespace twill::net {

class SignsOfLife {
 public:
  void hear() { heard_ = true; }
  // Whether what was sent last draws a response.
  void note_sent(Ack ack) { unproven_ = ack != Ack::wanted; }
  bool is_unproven() const { return unproven_; }
  // Whether the provider takes nothing for the peer.
  void note_refusal(bool refusing) { refusing_ = refusing; }

 private:
  friend class Liveness;

  bool heard_ = false;
  bool unproven_ = false;
  bool refusing_ = false;
  Clock::duration silent_for_{};
};

class Liveness {
 public:
  Liveness(const WorkerParts& parts, Aggregator& aggregator)
      : parts_(parts), aggregator_(aggregator) {}

  // Pings peers that were sent something and stay silent. Throws Error for one that has owed a
  // response for longer than the timeout.
  void audit(Clock::time_point time);

  // While peers may close, their silence and their resets are no failures.
  bool expects_shutdown() const { return expects_shutdown_; }
  void expect_shutdown(bool expected) { expects_shutdown_ = expected; }

 private:
  WorkerParts parts_;
  Aggregator& aggregator_;
  Clock::time_point last_audit_ = now();
  bool expects_shutdown_ = false;
};

}  // namespace twill::net
