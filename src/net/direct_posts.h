// The steps of an Access that hand it to the provider, as writes, reads or an atomic, and that keep
// those behind fences. Each sets the next step, and returns false if it was refused.
#pragma once

#include "net/direct_atomics.h"
#include "net/rails.h"
#include "net/requests.h"

namespace twill::net {

class Poller {
 public:
  virtual ~Poller() = default;
  virtual void poll() = 0;
};

struct DispatchParts : WorkerParts {
  Aggregator& aggregator;
  Transfers transfers;
  Rails& rails;
  WriteMarkers& markers;
  DirectAtomics& direct_atomics;
  Poller& poller;  // A PE that only posts must serve its peers too.
};

class DirectPosts {
 public:
  explicit DirectPosts(const DispatchParts& parts) : parts_(parts) {}

  bool meet_rails(Access& access);
  bool post(Access& access);
  bool post_atomic(Access& access);

  // Whether a message or a read could overtake a transfer that a fence has put before it. The peer
  // has seen the worker's fences.
  bool would_pass_fence(const Peer& peer) const {
    return parts_.protocols.keeps_order() ? peer.ordering.has_fenced_stripes()
                                          : peer.ordering.has_fenced_transfers();
  }

 private:
  bool must_wait_at_fence(const Access& access) const;
  fabric::Fence fence_for(const Peer& peer) const;
  bool post_transfer(Access& access);
  bool post_stripes(Access& access);

  const DispatchParts& parts_;
};

}  // namespace twill::net
