// The workers that one worker has talked to. Each part of a worker keeps its own record in a Peer.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "net/active_messages.h"
#include "net/aggregator.h"
#include "net/collective_stream.h"
#include "net/liveness.h"
#include "net/peer_ordering.h"
#include "net/write_markers.h"

namespace twill::net {

class Peer {
 public:
  Peer(WorkerId id, std::uint64_t lane) : id_(id), lane_(lane) {}

  int pe() const { return id_.pe(); }
  // A guest is a private worker of another PE. It sends requests, and has no memory to offer.
  bool is_guest() const { return !id_.is_shared(); }
  // Its place in the order of first contact, from 1.
  std::uint64_t lane() const { return lane_; }
  fabric::Destination destination() const {
    assert(destination_.pe >= 0);
    return destination_;
  }

  OpenBatch batch;
  PeerOrdering ordering;
  MessageStream messages;
  CollectiveStream collectives;
  Announcement announcement;
  SignsOfLife life;

 private:
  friend class PeerTable;

  WorkerId id_;
  std::uint64_t lane_;
  fabric::Destination destination_;  // A guest's comes with its greeting.
  std::array<std::optional<fabric::RemoteRegion>, segment_count> regions_;
};

// Addresses and keys enter the domain on first use. A Peer stays where it is.
class PeerTable {
 public:
  PeerTable(const Network& network, fabric::Domain& domain)
      : network_(network),
        domain_(domain),
        shared_(static_cast<std::size_t>(network.settings().job_size)) {}

  Peer& at(int pe) {
    Peer* const peer = find(pe);
    return peer != nullptr ? *peer : add(WorkerId(pe));
  }
  Peer& at(WorkerId id);
  Peer* find(int pe) const { return shared_[static_cast<std::size_t>(pe)]; }
  // By lane.
  std::span<const std::unique_ptr<Peer>> all() const { return all_; }

  void set_address(Peer& guest, std::span<const std::byte> address);
  // The segment is exposed.
  fabric::Target target(Peer& peer, Location at);

  void count_fence() { ++fences_; }
  std::uint64_t fences() const { return fences_; }

 private:
  Peer& add(WorkerId id);

  const Network& network_;
  fabric::Domain& domain_;
  std::vector<std::unique_ptr<Peer>> all_;
  std::vector<Peer*> shared_;
  std::unordered_map<std::uint32_t, Peer*> guests_;
  std::uint64_t fences_ = 0;
};

}  // namespace twill::net
