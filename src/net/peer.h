// The workers that one worker has talked to. Each part of a worker keeps its own record in a Peer.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "net/active_messages.h"
#include "net/aggregator.h"
#include "net/collective_channel.h"
#include "net/item_delivery.h"
#include "net/liveness.h"
#include "net/peer_ordering.h"
#include "net/rail_link.h"
#include "net/write_markers.h"

namespace twill::net {

class Peer {
 public:
  Peer(WorkerId id, std::uint64_t ordinal) : id_(id), ordinal_(ordinal) {}

  int pe() const { return id_.pe(); }
  // A guest is a private worker of another PE. It sends requests, and has no memory to offer.
  bool is_guest() const { return !id_.is_shared(); }
  // Its place in the order of first contact, from 1.
  std::uint64_t ordinal() const { return ordinal_; }
  const fabric::Destination& destination() const {
    assert(destination_.pe >= 0);
    return destination_;
  }

  // Whether PeerTable::target has been asked for this host segment before, which is then exposed.
  bool has_key(SegmentId segment) const { return regions_[index_of(segment)].has_value(); }

  OpenBatch batch;
  PeerOrdering ordering;
  MessageStream messages;
  HeldItems items;
  CollectiveMessages collectives;
  Announcement announcement;
  SignsOfLife life;
  std::vector<RailLink> rails;     // By further rail, from the first large transfer on.
  Clock::time_point rails_met_by;  // While that waits for them.

 private:
  friend class PeerTable;

  WorkerId id_;
  std::uint64_t ordinal_;
  fabric::Destination destination_;  // A guest's comes with its greeting.
  std::array<std::optional<fabric::RemoteRegion>, segment_count> regions_;
};

// The operations to a peer up to a ticket. With no peer there are none.
struct Awaited {
  bool is_done() const { return peer == nullptr || peer->ordering.is_done(ticket); }

  Peer* peer = nullptr;
  PeerOrdering::Ticket ticket;
};

// How operations reach a PE: through this peer, with `hop` added to their offsets.
struct Way {
  Peer* peer = nullptr;
  std::size_t hop = 0;
};

// Addresses and keys enter the domain on first use. A Peer stays where it is.
//
// In a job with routes, a PE's way is its node's gateway until it has been made direct, and from
// then on the PE itself. So all that is in flight to a PE goes one way, but for that moment.
class PeerTable {
 public:
  PeerTable(const Network& network, fabric::Domain& domain);

  Peer& at(int pe) { return at(WorkerId(pe)); }
  Peer& at(WorkerId id) {
    Peer* const peer = find(id);
    return peer != nullptr ? *peer : add(id);
  }
  Peer* find(int pe) const { return find(WorkerId(pe)); }
  // By ordinal.
  std::span<const std::unique_ptr<Peer>> all() const { return all_; }

  // Its peer is null if there has been no traffic that way.
  Way find_way(int pe) const {
    if (routes_ == nullptr) [[likely]]
      return {by_pe_[static_cast<unsigned>(pe)]};
    if (is_direct(pe)) return {find(pe)};
    const NodeMap::Place place = routes_->map().place_of(pe);
    const Gateway& gateway = gateways_[place.node];
    const std::size_t hop =
        place.local - gateway.local + (place.local < gateway.local ? gateway.pes : 0);
    return {gateway.peer, hop << routes_->hop_shift()};
  }
  Way way_to(int pe) {
    const Way way = find_way(pe);
    return way.peer != nullptr ? way : open_way(pe);
  }
  // Null unless the job has routes, and there has been traffic through it.
  Peer* find_gateway_to(int pe) const {
    return routes_ == nullptr ? nullptr : gateways_[routes_->map().place_of(pe).node].peer;
  }

  // A PE that is reached through a gateway earns a direct connection by operations that left alone.
  void count_lone_operation(int pe);
  bool has_earned_direct(int pe) const { return standing_[static_cast<unsigned>(pe)] == earned; }
  bool is_direct(int pe) const { return standing_[static_cast<unsigned>(pe)] == direct; }
  // Counts a request to that PE. False if this worker has asked it before, or has asked too many.
  bool claim_direct_request(int pe);
  // The caller waits for what has gone through the gateway, as does whoever uses the peer next.
  Peer& make_direct(int pe);

  void set_address(Peer& guest, std::span<const std::byte> address);
  // The place is exposed.
  fabric::Target target(Peer& peer, Location at) {
    const std::optional<fabric::RemoteRegion>& region = peer.regions_[index_of(at.segment)];
    if (!region) [[unlikely]]
      return import_target(peer, at);
    return {peer.destination(), region->base + at.offset, region->key};
  }

  // While peers may close, their silence and their resets are no failures. Rings and pulses are
  // then left alone: if an injected write fails, tcp;ofi_rxm up to 1.17 follows its null context.
  bool may_close() const { return may_close_; }
  void set_may_close(bool may_close) { may_close_ = may_close; }

  void count_fence() { ++fences_; }
  std::uint64_t fences() const { return fences_; }

 private:
  struct Gateway {
    Peer* peer = nullptr;
    std::uint32_t local = 0;
    std::uint32_t pes = 0;
  };

  // A PE's standing is the count of its lone operations, or one of these.
  static constexpr std::uint8_t earned = 16;
  static constexpr std::uint8_t asked = earned + 1;
  static constexpr std::uint8_t direct = asked + 1;

  Peer* find(WorkerId id) const {
    if (routes_ == nullptr && id.is_shared()) return by_pe_[static_cast<unsigned>(id.pe())];
    const auto known = by_id_.find(id.packed());
    return known == by_id_.end() ? nullptr : known->second;
  }
  Peer& add(WorkerId id);
  Way open_way(int pe);
  fabric::Target import_target(Peer& peer, Location at);

  const Network& network_;
  const NodeRoutes* routes_;
  fabric::Domain& domain_;
  std::vector<std::unique_ptr<Peer>> all_;
  std::vector<Peer*> by_pe_;  // Without routes.
  std::unordered_map<std::uint32_t, Peer*> by_id_;
  // By PE, and the start of an extent of its device heap.
  std::map<std::pair<int, std::size_t>, fabric::RemoteRegion> device_regions_;
  std::vector<Gateway> gateways_;       // By node. This and the next are for routes.
  std::vector<std::uint8_t> standing_;  // By PE.
  std::size_t asked_ = 0;
  std::uint64_t fences_ = 0;
  bool may_close_ = false;
};

}  // namespace twill::net
