// How many of a worker's writes and reads are complete, worked out only when somebody asks.
//
// Most operations get no acknowledgement of their own. So a checkpoint notes how many had been
// issued, with a ticket for each peer, and those count as complete once all its tickets are done.
//
// Invariants: the counts never fall, and never exceed those of the checkpoint.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "net/peer.h"

namespace twill::net {

class CompletionCounts {
 public:
  struct Counts {
    std::uint64_t writes = 0;
    std::uint64_t reads = 0;
  };
  struct Awaited {
    const Peer* peer;
    PeerOrdering::Ticket ticket;
  };

  Counts completed() const { return completed_; }

  // Returns whether the checkpoint has been passed, so that another may be set.
  bool advance() {
    std::erase_if(awaited_, [](const Awaited& it) { return it.peer->ordering.is_done(it.ticket); });
    if (awaited_.empty()) completed_ = checkpoint_;
    return awaited_.empty();
  }

  // A thread may come with older counts than another has set meanwhile.
  void set_checkpoint(Counts issued, const std::vector<Awaited>& awaited) {
    checkpoint_ = {std::max(checkpoint_.writes, issued.writes),
                   std::max(checkpoint_.reads, issued.reads)};
    awaited_.insert(awaited_.end(), awaited.begin(), awaited.end());
  }

 private:
  Counts completed_;
  Counts checkpoint_;
  std::vector<Awaited> awaited_;
};

}  // namespace twill::net
