#include "net/peer.h"

namespace twill::net {

PeerTable::PeerTable(const Network& network, fabric::Domain& domain)
    : network_(network),
      routes_(network.settings().routes ? &*network.settings().routes : nullptr),
      domain_(domain) {
  const auto pes = static_cast<std::size_t>(network.settings().job_size);
  if (routes_ == nullptr) {
    by_pe_.resize(pes);
  } else {
    gateways_.resize(routes_->map().nodes());
    standing_.resize(pes);
  }
}

Peer& PeerTable::add(WorkerId id) {
  auto peer = std::make_unique<Peer>(id, all_.size() + 1);
  if (id.is_shared()) set_address(*peer, network_.field_of(id.pe(), Field::address));
  (routes_ == nullptr && id.is_shared() ? by_pe_[static_cast<unsigned>(id.pe())]
                                        : by_id_[id.packed()]) = peer.get();
  return *all_.emplace_back(std::move(peer));
}

Way PeerTable::open_way(int pe) {
  if (routes_ == nullptr) return {&at(pe)};
  const NodeMap& map = routes_->map();
  const std::uint32_t node = map.place_of(pe).node;
  const int gateway = routes_->gateway_to(node);
  gateways_[node] = {&at(gateway), map.place_of(gateway).local,
                     static_cast<std::uint32_t>(map.pes_on(node).size())};
  return find_way(pe);
}

void PeerTable::count_lone_operation(int pe) {
  std::uint8_t& standing = standing_[static_cast<unsigned>(pe)];
  if (standing < earned) ++standing;
}

bool PeerTable::claim_direct_request(int pe) {
  std::uint8_t& standing = standing_[static_cast<unsigned>(pe)];
  if (standing >= asked) return false;
  standing = asked;
  return ++asked_ <= NodeRoutes::most_direct;
}

Peer& PeerTable::make_direct(int pe) {
  Peer& peer = at(pe);
  if (routes_ == nullptr || std::exchange(standing_[static_cast<unsigned>(pe)], direct) == direct)
    return peer;
  if (Peer* const gateway = find_gateway_to(pe); gateway != nullptr && gateway != &peer)
    peer.ordering.stay_behind(*gateway, gateway->ordering.batches_so_far());
  return peer;
}

void PeerTable::set_address(Peer& guest, std::span<const std::byte> address) {
  guest.destination_ = domain_.add_peer(address, guest.pe());
}

fabric::Target PeerTable::import_target(Peer& peer, Location at) {
  assert(!peer.is_guest() && network_.is_exposed(at));
  if (!at.on_device()) {
    const fabric::RemoteRegion region = peer.regions_[index_of(at.segment)].emplace(
        domain_.import_region(network_.field_of(peer.pe(), field_of(at.segment))));
    return {peer.destination(), region.base + at.offset, region.key};
  }
  const Network::DeviceExtent& extent = network_.device_extent_at(at.offset);
  const auto [known, is_new] = device_regions_.try_emplace({peer.pe(), extent.start});
  if (is_new) known->second = domain_.import_region(network_.key_of(peer.pe(), extent));
  return {peer.destination(), known->second.base + (at.offset - extent.start), known->second.key};
}

}  // namespace twill::net
