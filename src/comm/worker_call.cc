#include "comm/worker_call.h"

#include "base/text.h"

namespace twill::comm {

net::Way WorkerCall::touch(Context& context, int pe) {
  const net::Way way = worker_.peers().way_to(pe);
  await_detour(*way.peer);
  context.touched.reserve(worker_.network().settings().job_size);
  context.touched.add(way.peer->pe());
  way.peer->ordering.see_fences(worker_.peers().fences());
  worker_.note_activity();
  return way;
}

net::Peer& WorkerCall::direct_peer(int pe) {
  net::Peer& peer = worker_.peers().make_direct(pe);
  await_detour(peer);
  return peer;
}

void WorkerCall::await_detour(net::Peer& peer) {
  const net::PeerOrdering::Detour detour = peer.ordering.detour();
  if (detour.gateway == nullptr) [[likely]]
    return;
  retry(*detour.gateway, [&] { return worker_.aggregator().request_ack(*detour.gateway); });
  await(*detour.gateway, detour.ticket);
  peer.ordering.end_detour();
}

void WorkerCall::await(net::Peer& peer, Ticket ticket) {
  if (peer.ordering.is_done(ticket)) return;
  for (Waiter waiter;; pause(waiter, peer)) {
    worker_.progress_while_waiting();
    if (peer.ordering.is_done(ticket)) return;
  }
}

void WorkerCall::await_batches(net::Peer& peer) {
  retry(peer, [&] { return worker_.aggregator().request_ack(peer); });
  await(peer, peer.ordering.all_batches());
}

// Flat callers would each get several copies of it.
[[gnu::noinline]] void WorkerCall::pause(Waiter& waiter, net::Peer& peer) {
  peer.ordering.pause_thread();
  lock_.unlock();
  workers_.poll_others(worker_);
  if (worker_.lock().is_contended()) yield_core();
  waiter.pause_after_poll([&] {
    return Wait{Wait::Kind::network, concat("for PE ", peer.pe(), " to answer over ",
                                            worker_.network().choice().provider)};
  });
  lock_.lock();
  peer.ordering.resume_thread();
}

}  // namespace twill::comm
