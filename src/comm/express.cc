#include "comm/express.h"

namespace twill::comm {

Express::Express(Workers& workers, Context& context)
    : workers_(workers), worker_(workers.shared()), context_(context) {
  const net::Network& network = workers.network();
  const auto range_of = [&](SegmentId id) {
    const Segment& segment = network.segments()[id];
    return Range{segment.start, network.is_exposed(id) ? segment.storage.size() : 0};
  };
  heap_ = range_of(SegmentId::heap);
  globals_ = range_of(SegmentId::globals);
  const WorkerCall call(workers, context);
  assert(call.operator->() == &worker_ && net::LoneOperations::suit(network));
  context.touched.reserve(network.settings().job_size);
  lanes_ = call->lone().lanes().data();
  pes_ = static_cast<unsigned>(call->lone().lanes().size());
  longest_ = call->lone().longest();
  fetched_ = call->lone().fetched();
}

void Express::await_read(int pe) {
  WorkerCall call(workers_, worker_);
  net::Peer& peer = *lanes_[static_cast<unsigned>(pe)];
  call.await(peer, peer.ordering.all_transfers());
}

std::uint64_t Express::await_reply(int pe) {
  WorkerCall call(workers_, worker_);
  net::Peer& peer = *lanes_[static_cast<unsigned>(pe)];
  // So that it is pinged if it stays silent.
  peer.life.note_sent(net::Ack::optional);
  call.retry(peer, [&] { return call->lone().reply().is_whole(); });
  return call->lone().reply().value();
}

}  // namespace twill::comm
