#include "net/peer.h"

namespace twill::net {

Peer& PeerTable::at(WorkerId id) {
  if (id.is_shared()) return at(id.pe());
  const auto known = guests_.find(id.packed());
  return known != guests_.end() ? *known->second : add(id);
}

Peer& PeerTable::add(WorkerId id) {
  auto peer = std::make_unique<Peer>(id, all_.size() + 1);
  if (id.is_shared()) {
    set_address(*peer, network_.field_of(id.pe(), Field::address));
    shared_[static_cast<std::size_t>(id.pe())] = peer.get();
  } else {
    guests_[id.packed()] = peer.get();
  }
  return *all_.emplace_back(std::move(peer));
}

void PeerTable::set_address(Peer& guest, std::span<const std::byte> address) {
  guest.destination_ = domain_.add_peer(address, guest.pe());
}

fabric::Target PeerTable::target(Peer& peer, Location at) {
  assert(!peer.is_guest() && network_.is_exposed(at.segment));
  std::optional<fabric::RemoteRegion>& region = peer.regions_[index_of(at.segment)];
  if (!region) [[unlikely]]
    region = domain_.import_region(network_.field_of(peer.pe(), field_of(at.segment)));
  return {peer.destination(), region->base + at.offset, region->key};
}

}  // namespace twill::net
