#include "net/collective_channel.h"

#include <algorithm>

#include "net/peer.h"

namespace twill::net {

using Purpose = BufferPool::Purpose;

bool CollectiveChannel::send(Peer& peer, OutgoingCollective& rest, PeerOrdering::Ticket& ticket) {
  const auto first = [&](std::size_t most) {
    return rest.payload.first(std::min(rest.payload.size(), most));
  };
  do {
    OutgoingCollective piece{rest.key, rest.tag, first(CollectiveStream::overflow_size)};
    if (!write_slot(peer, piece)) {
      piece.payload = first(CollectiveStream::longest_in_message);
      if (!send_message(peer, piece)) return false;
    } else if (!CollectiveStream::fits_in_slot(piece.payload.size())) {
      ticket = peer.ordering.all_transfers();
    }
    rest.payload = rest.payload.subspan(piece.payload.size());
  } while (!rest.payload.empty());
  return true;
}

bool CollectiveChannel::write_slot(Peer& peer, const OutgoingCollective& piece) {
  const std::optional<std::size_t> offset = peer.collectives.free_slot(piece.payload.size());
  if (!offset || peer.ordering.has_batches() || !parts_.capabilities.ordered) return false;
  const CollectiveSlot slot = peer.collectives.make_slot(piece);
  const fabric::Piece write{parts_.peers.target(peer, {SegmentId::status, *offset}), slot.used()};
  if (write.data.size() > parts_.capabilities.inject_size) return false;
  const bool written = CollectiveStream::fits_in_slot(piece.payload.size())
                           ? parts_.endpoint.inject_write(write.to, write.data)
                           : write_with_overflow(peer, piece.payload, write);
  if (!written) return false;
  peer.collectives.count_slot();
  peer.life.note_sent(Ack::optional);
  return true;
}

bool CollectiveChannel::write_with_overflow(Peer& peer, std::span<const std::byte> payload,
                                            fabric::Piece slot) {
  if (!parts_.operations.has_room() || !parts_.buffers.has(Purpose::own_operation)) return false;
  Operation& operation =
      parts_.operations.take(Operation::Kind::transfer, &peer, parts_.buffers.take());
  slot.data = {operation.buffer, std::copy(slot.data.begin(), slot.data.end(), operation.buffer)};
  const auto [address, key] = peer.collectives.next_overflow();
  const std::array pieces{fabric::Piece{{peer.destination(), address, key}, payload}, slot};
  if (parts_.endpoint.write_pieces(pieces, fabric::Confirm::buffer_free, operation)) {
    peer.ordering.post_other(operation);
    return true;
  }
  parts_.buffers.give_back(operation.buffer);
  parts_.operations.give_back(operation);
  return false;
}

bool CollectiveChannel::send_message(Peer& peer, const OutgoingCollective& piece) {
  if (!parts_.buffers.has(Purpose::reply)) return false;
  if (!peer.collectives.has_ring() && rings_given_ < CollectiveStream::rings)
    peer.collectives.give_ring(++rings_given_,
                               parts_.network.segments()[SegmentId::status].storage);
  std::byte* const message = parts_.buffers.take();
  std::byte* const end = peer.collectives.write_message(piece, message + sizeof(Header));
  // Later messages can go in slots again once the batches before this one are acknowledged.
  const Ack ack = peer.ordering.has_asked_for_all() ? Ack::optional : Ack::wanted;
  if (ack == Ack::wanted) peer.ordering.ask();
  peer.life.note_sent(Ack::optional);
  messages_.send(peer, {message, end}, MessageKind::collective, ack);
  return true;
}

bool CollectiveChannel::take(Peer& peer, std::uint64_t key, CollectiveMessage& message) {
  if (peer.collectives.read_slots(spares_)) peer.life.hear();
  if (peer.collectives.needs_overflow() && parts_.capabilities.is_stream()) [[unlikely]]
    offer_overflow(peer);
  return peer.collectives.take(key, message, spares_);
}

void CollectiveChannel::offer_overflow(Peer& peer) {
  if (!parts_.buffers.has(Purpose::own_operation)) return;
  const auto buffers =
      parts_.buffers.add_inbox(CollectiveStream::slots * CollectiveStream::overflow_size);
  const fabric::Bytes card =
      parts_.endpoint.register_memory(buffers, fabric::Exposure::remote).card;
  peer.collectives.give_overflow(buffers.data());
  std::byte* const message = parts_.buffers.take();
  std::byte* const end = std::copy(card.begin(), card.end(), message + sizeof(Header));
  peer.life.note_sent(Ack::optional);
  messages_.send(peer, {message, end}, MessageKind::overflow, Ack::optional);
}

Verdict CollectiveChannel::on_message(Peer& peer, std::span<const std::byte> body) {
  return peer.collectives.read_message(body, spares_);
}

void CollectiveChannel::on_overflow_offer(Peer& peer, std::span<const std::byte> card) {
  peer.collectives.set_overflow_there(parts_.endpoint.domain().import_region(card));
}

}  // namespace twill::net
