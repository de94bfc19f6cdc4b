#include "comm/worker_call.h"

#include "base/text.h"

namespace twill::comm {
namespace {

using net::Status;

struct Unlocked {
  explicit Unlocked(net::WorkerLock& held) : lock(held) { lock.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock.lock(); }

  net::WorkerLock& lock;
};

// Makes progress until `attempt` is done, which was `status` just now. `awaited_pe` is for
// messages.
template <typename Attempt, typename AwaitedPe>
void repeat(Workers& workers, net::Worker& worker, Status status, const Attempt& attempt,
            const AwaitedPe& awaited_pe) {
  for (Waiter waiter;;) {
    status == Status::waiting ? worker.progress_while_waiting() : worker.progress();
    if ((status = attempt()) == Status::done) return;
    const int pe = awaited_pe();
    const Unlocked unlocked(worker.lock());
    workers.poll_others(worker);
    if (worker.lock().is_contended()) yield_core();
    waiter.pause_after_poll([&] {
      return Wait{Wait::Kind::network,
                  concat("for PE ", pe, " to answer over ", worker.network().choice().provider)};
    });
  }
}

}  // namespace

[[gnu::flatten]] void WorkerCall::keep_waiting(Workers& workers, net::Worker& worker,
                                               net::Awaited awaited) {
  repeat(
      workers, worker, Status::waiting,
      [&] { return awaited.is_done() ? Status::done : Status::waiting; },
      [&] { return awaited.peer->pe(); });
}

void WorkerCall::keep_asking(Workers& workers, net::Worker& worker, net::TouchedPeers& peers,
                             std::size_t left, net::FlushGoal goal) {
  const auto ask = [&] {
    for (left = std::min(left, peers.size()); left != 0; --left) {
      if (!worker.begin_flush(peers[left - 1], goal)) return Status::refused;
    }
    return Status::done;
  };
  repeat(workers, worker, Status::refused, ask, [&] { return peers[left - 1].peer->pe(); });
}

template <typename Request>
[[gnu::flatten]] void WorkerCall::keep_advancing(Workers& workers, net::Worker& worker,
                                                 Request& request, Status status) {
  repeat(
      workers, worker, status, [&] { return worker.advance(request); }, [&] { return request.pe; });
}

template void WorkerCall::keep_advancing(Workers&, net::Worker&, net::Access&, Status);
template void WorkerCall::keep_advancing(Workers&, net::Worker&, net::CollectiveSend&, Status);

}  // namespace twill::comm
