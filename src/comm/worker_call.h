// One call's use of a worker. Nothing in net/ waits; this is the loop that does.
//
// Invariant: it holds the worker's lock, except between two polls. So whatever a caller read from
// the worker before it retried or waited, another thread may have changed.
#pragma once

#include <mutex>

#include "comm/waiter.h"
#include "comm/workers.h"

namespace twill::comm {

class WorkerCall {
 public:
  using Ticket = net::PeerOrdering::Ticket;

  WorkerCall(Workers& workers, net::Worker& worker)
      : workers_(workers), worker_(worker), lock_(worker.lock()) {}
  WorkerCall(Workers& workers, Context& context) : WorkerCall(workers, workers.of(context)) {}

  net::Worker* operator->() const { return &worker_; }
  const fabric::Capabilities& capabilities() const { return worker_.network().capabilities(); }

  // The way of a new operation, whose peer the context's quiet must then look at.
  net::Way touch(Context& context, int pe);
  // The PE itself, once all that went to it through a gateway has been applied.
  net::Peer& direct_peer(int pe);

  // Makes progress until `attempt` returns true.
  template <typename Attempt>
  void retry(net::Peer& peer, const Attempt& attempt) {
    if (attempt()) [[likely]]
      return;
    for (Waiter waiter;; pause(waiter, peer)) {
      worker_.progress();
      if (attempt()) return;
    }
  }

  void await(net::Peer& peer, Ticket ticket);
  // Until the peer has applied all batches so far.
  void await_batches(net::Peer& peer);

 private:
  void await_detour(net::Peer& peer);
  void pause(Waiter& waiter, net::Peer& peer);

  Workers& workers_;
  net::Worker& worker_;
  std::unique_lock<net::WorkerLock> lock_;
};

}  // namespace twill::comm
