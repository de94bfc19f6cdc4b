#include "comm/completion.h"

namespace twill::comm::remote {
namespace {

WorkerCall::Ticket start_completing(WorkerCall& call, net::Peer& peer) {
  peer.ordering.note_quiet();
  call.retry(peer, [&] { return call->aggregator().request_ack(peer); });
  // Other threads may send more while this one waits, and will not have asked for acknowledgements.
  const std::uint64_t batches = peer.ordering.all_batches().batches;
  if (peer.ordering.has_unproven_writes())
    call.retry(peer, [&] { return call->transfers().post_flush(peer); });
  return {peer.ordering.all_transfers().transfers, batches};
}

// Another thread may change `pes` as soon as this one waits, so they are looked up first.
std::vector<net::Peer*> touched_among(const WorkerCall& call, const Context& context,
                                      std::span<const int> pes) {
  std::vector<net::Peer*> peers;
  peers.reserve(pes.size());
  for (const int pe : pes) {
    if (context.touched.contains(pe)) peers.push_back(call->peers().find(pe));
  }
  return peers;
}

}  // namespace

void complete(WorkerCall& call, std::span<net::Peer* const> peers) {
  call->aggregator().end_burst();
  std::vector<WorkerCall::Ticket> tickets;
  tickets.reserve(peers.size());
  for (net::Peer* const peer : peers) tickets.push_back(start_completing(call, *peer));
  for (std::size_t i = 0; i < peers.size(); ++i) call.await(*peers[i], tickets[i]);
}

// On an ordered fabric it waits for nothing: a direct write that follows looks at the count.
void fence(Workers& workers, Context& context) {
  if (!workers.network().capabilities().ordered) return quiet(workers, context);
  const WorkerCall call(workers, context);
  call->peers().count_fence();
  if (!context.in_session()) call->aggregator().end_long_batches();
}

// Peers leave the list only when they are quiet: another thread's quiet may depend on it.
void quiet(Workers& workers, Context& context) {
  WorkerCall call(workers, context);
  context.touched.settle();
  if (const std::span<const int> pes = context.touched.list(); pes.size() == 1) {
    // A put and its quiet are worth sparing the lists.
    net::Peer& peer = *call->peers().find(pes.front());
    call->aggregator().end_burst();
    call.await(peer, start_completing(call, peer));
  } else {
    complete(call, touched_among(call, context, pes));
  }
  context.touched.remove_if([&](int pe) { return call->peers().find(pe)->ordering.is_quiet(); });
}

void quiet_pes(Workers& workers, Context& context, std::span<const int> pes) {
  WorkerCall call(workers, context);
  context.touched.settle();
  std::vector<int> ways(pes.begin(), pes.end());
  for (const int pe : pes) {
    if (const net::Peer* const gateway = call->peers().find_gateway_to(pe))
      ways.push_back(gateway->pe());
  }
  complete(call, touched_among(call, context, ways));
}

void release_sources(Workers& workers, Context& context) {
  WorkerCall call(workers, context);
  context.touched.settle();
  for (const int pe : context.touched.list()) {
    net::Peer& peer = *call->peers().find(pe);
    call.await(peer, peer.ordering.all_transfers());
  }
  context.touched.remove_if([](int /*pe*/) { return true; });
}

}  // namespace twill::comm::remote
