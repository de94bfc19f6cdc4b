#include "comm/express.h"

namespace twill::comm {

void Express::open(Workers& workers, Context& context) {
  const net::Network& network = workers.network();
  assert(!context.is_private && net::LoneOperations::suit(network));
  const auto range_of = [&](SegmentId id) {
    const Segment& segment = network.segments()[id];
    const std::size_t size = network.is_exposed(id) ? segment.storage.size() : 0;
    return Range{reinterpret_cast<std::uintptr_t>(segment.start), size,
                 size - std::min(size, net::word_size - 1)};
  };
  heap_ = range_of(SegmentId::heap);
  globals_ = range_of(SegmentId::globals);
  workers_ = &workers;
  worker_ = &workers.shared();
  context_ = &context;
  const WorkerCall call(workers, context);
  context.touched.reserve(network.settings().job_size);
  lanes_ = call->lone().lanes().data();
  longest_ = call->lone().longest();
  fetched_ = call->lone().fetched();
  pes_ = static_cast<unsigned>(call->lone().lanes().size());
}

bool Express::put(const void* dest, const void* source, std::size_t size, int pe) {
  if (is_after_quiet()) return put_after_quiet(dest, source, size, pe);
  const auto post = [&](net::Worker& worker, net::Peer& peer, Location to) {
    if (peer.ordering.has_batches() || context_->in_session() || !context_->touched.has_room() ||
        !worker.aggregator().count_if_first(peer.batch))
      return Outcome::refused;
    context_->touched.add(pe);
    worker.lock().set_memo(0);
    return write(worker, peer, to, source, size);
  };
  return with_lane(dest, size, pe, post) == Outcome::done;
}

net::Peer* Express::set_only_peer_aside() noexcept {
  context_->touched.settle();
  const std::span<const int> pes = context_->touched.list();
  net::Peer* const peer = pes.size() == 1 ? lanes_[static_cast<unsigned>(pes.front())] : nullptr;
  if (peer == nullptr || peer->ordering.has_batches() || peer->ordering.has_transfers() ||
      !peer->ordering.has_unproven_writes())
    return nullptr;
  worker_->aggregator().end_burst();
  context_->touched.remove_if([](int /*pe*/) { return true; });
  context_->touched.set_aside(peer->pe());
  return peer;
}

void Express::await_read(int pe) {
  WorkerCall call(*workers_, *worker_);
  net::Peer& peer = *lanes_[static_cast<unsigned>(pe)];
  call.await(peer, peer.ordering.all_transfers());
}

std::uint64_t Express::await_reply(int pe) {
  WorkerCall call(*workers_, *worker_);
  net::Peer& peer = *lanes_[static_cast<unsigned>(pe)];
  // So that it is pinged if it stays silent.
  peer.life.note_sent(net::Ack::optional);
  call->progress_while_waiting();
  call.retry(peer, [&] { return call->lone().reply().is_whole(); });
  return call->lone().reply().value();
}

}  // namespace twill::comm
