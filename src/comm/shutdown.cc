#include "comm/shutdown.h"

#include "comm/completion.h"

namespace twill::comm {
namespace {

std::vector<net::Peer*> peers_of(const WorkerCall& call) {
  std::vector<net::Peer*> peers;
  for (const auto& peer : call->peers().all()) peers.push_back(peer.get());
  return peers;
}

// Reads what has arrived, and waits until all that this worker has sent has arrived too.
void flush_connections(WorkerCall call) {
  call->liveness().expect_shutdown(false);
  const std::vector<net::Peer*> peers = peers_of(call);
  for (net::Peer* const peer : peers) {
    call->progress();
    // The read follows credits too, and draws none.
    call.retry(*peer, [&] { return call->transfers().post_flush(*peer); });
  }
  remote::complete(call, peers);
  call->liveness().expect_shutdown(true);
}

}  // namespace

// A PE that has only been written to or read learns of this worker from the ping.
void drain(Workers& workers) {
  for (std::size_t index = 0; index < workers.size(); ++index) {
    WorkerCall call(workers, workers[index]);
    const std::vector<net::Peer*> peers = peers_of(call);
    for (net::Peer* const peer : peers) {
      if (peer->life.is_unproven() || call.capabilities().sends_credits)
        call.retry(*peer, [&] { return call->aggregator().ping(*peer); });
    }
    remote::complete(call, peers);
    call->liveness().expect_shutdown(true);
  }
}

// Credits cannot be seen, and reading a message or a credit may send one. Once all else has
// arrived, each end of a connection sends at most one more. So the rounds see off, in turn: the
// watchdog's last questions, the credits for those, one credit each way, and the reading of the
// last.
void quiesce(Workers& workers, const std::function<void()>& barrier) {
  const int rounds = workers.network().capabilities().sends_credits ? 5 : 0;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < workers.size(); ++index)
      flush_connections({workers, workers[index]});
    barrier();
  }
  for (std::size_t index = 0; index < workers.size(); ++index)
    with_lock(workers[index], [](net::Worker& worker) { worker.endpoint().declare_quiesced(); });
}

}  // namespace twill::comm
