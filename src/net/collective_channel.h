// Carries the messages of collectives: it chooses between a ring slot and an active message, and
// gives out this PE's rings and overflow buffers.
//
// Invariant: a message stays behind the operations that were issued to its peer before it, as
// programs that sync with no quiet come to expect.
#pragma once

#include "net/collective_stream.h"
#include "net/peer_ordering.h"

namespace twill::net {

class CollectiveChannel {
 public:
  CollectiveChannel(const WorkerParts& parts, ActiveMessages& messages)
      : parts_(parts), messages_(messages) {}

  // Sends the payload in pieces, each a message with the same tag, and takes them off `rest`. False
  // if it must be called again after progress. The payload is free once `ticket` is done.
  bool send(Peer& peer, OutgoingCollective& rest, PeerOrdering::Ticket& ticket);
  // The oldest message from the peer under `key`.
  bool take(Peer& peer, std::uint64_t key, CollectiveMessage& message);

  Verdict on_message(Peer& peer, std::span<const std::byte> body);
  void on_overflow_offer(Peer& peer, std::span<const std::byte> card);

 private:
  bool write_slot(Peer& peer, const OutgoingCollective& piece);
  bool write_with_overflow(Peer& peer, std::span<const std::byte> payload, fabric::Piece slot);
  bool send_message(Peer& peer, const OutgoingCollective& piece);
  void offer_overflow(Peer& peer);

  WorkerParts parts_;
  ActiveMessages& messages_;
  std::uint8_t rings_given_ = 0;
  CollectiveStream::Spares spares_;
};

}  // namespace twill::net
