#include "comm/collective_messages.h"

#include "comm/worker_call.h"

namespace twill::comm {

void send_collective(Workers& workers, int pe, net::OutgoingCollective message) {
  WorkerCall call(workers, workers.shared());
  net::Peer& peer = call.direct_peer(pe);
  WorkerCall::Ticket ticket;
  call.retry(peer, [&] {
    call->aggregator().send_all();
    return call->collectives().send(peer, message, ticket);
  });
  // The PE may now compute, and its partner would wait for the progress thread to retry.
  call.retry(peer, [&] { return !peer.messages.has_backlog(); });
  call.await(peer, ticket);
}

bool take_collective(Workers& workers, int pe, std::uint64_t key, net::CollectiveMessage& message) {
  workers.poll_others(workers.shared());
  return with_lock(workers.shared(), [&](net::Worker& worker) {
    net::Peer& peer = worker.peers().at(pe);
    if (worker.collectives().take(peer, key, message)) return true;
    worker.progress_while_waiting();
    return worker.collectives().take(peer, key, message);
  });
}

}  // namespace twill::comm
