#include "net/lone_operations.h"

#include "net/transfers.h"

namespace twill::net {

bool LoneOperations::suit(const Network& network) {
  const fabric::Capabilities& can = network.capabilities();
  return can.ordered && !can.may_tear() && can.inject_size >= sizeof(LoneRequest) &&
         !network.settings().many_threads;
}

LoneOperations::LoneOperations(const WorkerParts& parts, bool is_shared, LoneReply& reply)
    : parts_(parts),
      longest_(std::min(parts.capabilities.inject_size, Transfers::shortest_packet)),
      fetched_(parts.buffers.lone_buffer()),
      descriptor_(parts.buffers.descriptor()),
      reply_(reply) {
  read_.kind = Operation::Kind::lone;
  if (is_shared && suit(parts.network))
    lanes_ = SparseTable<Peer*>(static_cast<std::size_t>(parts.network.settings().job_size));
}

void LoneOperations::add_lane(Peer& peer) {
  const Network& network = parts_.network;
  request_.header = {
      network.secret(), WorkerId(network.settings().my_pe), 0, 0, 0, MessageKind::lone_atomic,
      Ack::optional};
  for (const SegmentId segment : {SegmentId::heap, SegmentId::globals, SegmentId::status}) {
    if (network.is_exposed(segment)) parts_.peers.target(peer, {segment, 0});
  }
  lanes_[static_cast<unsigned>(peer.pe())] = &peer;
}

void LoneOperations::track_read() { read_.peer->ordering.post_read(read_); }

// Only a brief poll sees the completion of a read that is not tracked.
void LoneOperations::on_completed() {
  read_.peer->life.hear();
  read_.peer->ordering.complete(read_);
}

}  // namespace twill::net
