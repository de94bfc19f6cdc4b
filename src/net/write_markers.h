// Keeps waits from seeing half a word, where direct writes may tear.
//
// A writer sets its marker at the target to the range that it is part-way through. On a stream the
// marker frames each write. Elsewhere it is announced in a message, which must be acknowledged
// before the first byte leaves, and withdrawn once the last has.
//
// Invariant: a peer has one announcement at a time, and is listed until that is withdrawn.
#pragma once

#include <optional>
#include <vector>

#include "net/aggregator.h"

namespace twill::net {

class Announcement {
 private:
  friend class WriteMarkers;

  bool is_made_ = false;
  std::optional<std::uint64_t> last_write_;  // Once all have been posted.
};

class WriteMarkers {
 public:
  WriteMarkers(const WorkerParts& parts, Aggregator& aggregator)
      : parts_(parts), aggregator_(aggregator) {}

  // Whether a peer's write is part-way through any of the range.
  bool is_landing(WriteMarker range) const;

  // The peer has greeted this worker.
  static bool has_marker_at(const Peer& peer);
  // Sends the marker. False if it must be tried again after progress.
  bool announce(Peer& peer, WriteMarker range);
  // The announced writes have all been posted.
  void withdraw_when_done(Peer& peer);
  bool has_withdrawals() const { return !withdrawing_.empty(); }
  void withdraw();

 private:
  bool send(Peer& peer, WriteMarker marker);

  WorkerParts parts_;
  Aggregator& aggregator_;
  std::vector<Peer*> withdrawing_;
};

}  // namespace twill::net
