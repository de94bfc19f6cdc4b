// One call's use of a worker. Nothing in net/ waits; these are the loops that do.
//
// Invariant: it holds the worker's lock, except between two polls. So whatever a caller read from
// the worker before it waited, another thread may have changed.
#pragma once

#include "comm/waiter.h"
#include "comm/workers.h"

namespace twill::comm {

class WorkerCall {
 public:
  WorkerCall(Workers& workers, net::Worker& worker) : workers_(workers), worker_(worker) {
    worker_.lock().lock();
  }
  WorkerCall(Workers& workers, Context& context) : WorkerCall(workers, workers.of(context)) {}
  WorkerCall(const WorkerCall&) = delete;
  WorkerCall& operator=(const WorkerCall&) = delete;
  ~WorkerCall() { worker_.lock().unlock(); }

  net::Worker* operator->() const { return &worker_; }

  // Each returns when its argument is done.
  void await(const net::Awaited& entry) const {
    worker_.progress();
    if (!entry.peer->ordering.is_done(entry.ticket)) [[unlikely]]
      keep_waiting(workers_, worker_, entry);
  }
  void finish(net::Access& access) const { advance_to_end(access); }
  void finish(net::Access&& access) const { finish(access); }
  void finish(net::CollectiveSend&& send) const { advance_to_end(send); }
  // The peers are worked on side by side. Other threads may change the list while this one waits.
  void flush(net::TouchedPeers& peers, net::FlushGoal goal = net::FlushGoal::delivery) const {
    for (std::size_t left = peers.size(); left != 0; --left) {
      if (worker_.begin_flush(peers[left - 1], goal)) [[likely]]
        continue;
      keep_asking(workers_, worker_, peers, left, goal);
      break;
    }
    for (std::size_t left = peers.size(); left != 0; left = std::min(left - 1, peers.size())) {
      const net::Awaited& entry = peers[left - 1];
      if (!entry.peer->ordering.is_done(entry.ticket)) [[likely]]
        await(entry);
    }
  }

 private:
  template <typename Request>
  void advance_to_end(Request& request) const {
    if (const net::Status status = worker_.advance(request); status != net::Status::done)
      keep_advancing(workers_, worker_, request, status);
  }
  template <typename Request>
  static void keep_advancing(Workers& workers, net::Worker& worker, Request& request,
                             net::Status status);
  static void keep_waiting(Workers& workers, net::Worker& worker, net::Awaited awaited);
  [[gnu::cold]] static void keep_asking(Workers& workers, net::Worker& worker,
                                        net::TouchedPeers& peers, std::size_t left,
                                        net::FlushGoal goal);

  Workers& workers_;
  net::Worker& worker_;
};

}  // namespace twill::comm
