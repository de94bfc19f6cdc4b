// An endpoint, its queues and its lock. A PE has a shared worker, which also serves its memory to
// peers, and may have private ones. Nothing here waits: it posts, polls and reports, and a failure
// is thrown as an Error.
//
// Invariant: the parts are used only under the lock.
#pragma once

#include <atomic>

#include "net/collective_channel.h"
#include "net/completion_counts.h"
#include "net/lone_operations.h"
#include "net/peer.h"
#include "net/transfers.h"
#include "net/worker_lock.h"

namespace twill::net {

class Worker final : private MessageHandler {
 public:
  // Index 0 makes the shared worker.
  Worker(const Network& network, unsigned index);

  // --- These need no lock.
  WorkerLock& lock() { return lock_; }
  const Network& network() const { return network_; }
  bool is_shared() const { return is_shared_; }
  std::size_t batch_limit() const { return batch_limit_; }
  unsigned polls() const { return polls_.load(std::memory_order_relaxed); }
  // Whether it has had traffic lately, so that a thread that waits elsewhere should poll it too.
  bool is_active() const { return is_active_.load(std::memory_order_relaxed); }
  bool is_streaming() const TWILL_UNCHECKED { return aggregator_.is_streaming(); }
  // The next poll sends the open batches and audits the peers.
  void request_tick() { tick_due_.store(true, std::memory_order_relaxed); }

  // --- The rest need the lock.
  fabric::Endpoint& endpoint() { return lock_.assert_held(), endpoint_; }
  PeerTable& peers() { return lock_.assert_held(), peers_; }
  Aggregator& aggregator() { return lock_.assert_held(), aggregator_; }
  Transfers& transfers() { return lock_.assert_held(), transfers_; }
  WriteMarkers& markers() { return lock_.assert_held(), markers_; }
  CollectiveChannel& collectives() { return lock_.assert_held(), collectives_; }
  Liveness& liveness() { return lock_.assert_held(), liveness_; }
  LoneOperations& lone() { return lock_.assert_held(), lone_; }
  CompletionCounts& completions() { return lock_.assert_held(), completions_; }
  Counters counters();
  void count(Counter counter) { lock_.assert_held(), ++counters_[counter]; }
  std::uint64_t messages_received() const {
    return lock_.assert_held(), counters_[Counter::messages_received];
  }

  // Registers a segment for peers, and adds it to the PE's card unless it is empty.
  void expose(SegmentId segment, fabric::Bytes& card);
  // Steady polling puts off this progress thread's alarm.
  void set_wake_ups(const WakeUps* wake_ups);
  void note_activity() { is_active_.store(true, std::memory_order_relaxed); }

  void progress();
  // For a caller that waits or tests: the open batches leave, unless it keeps adding to them.
  void progress_while_waiting();
  // For a caller that waits for a lone operation: whether its next poll may be a brief one, which
  // only takes a completion. Some round trips of an adapter pass between those that may not.
  [[gnu::always_inline]] bool count_brief_poll() {
    const unsigned polls = this->polls() + 1;
    if (polls % (8 * polls_between_clock_reads) == 0) [[unlikely]]
      return false;
    polls_.store(polls, std::memory_order_relaxed);
    return true;
  }
  // Returns whether the lone read has come back.
  [[gnu::always_inline]] bool poll_briefly() {
    lock_.assert_held();
    const int count = endpoint_.poll({&brief_, 1});
    if (count == 1 && lone_.is_read(brief_)) return true;
    if (count != 0) [[unlikely]]
      count < 0 ? take_failure() : complete(brief_);
    return false;
  }
  // What is done for a program that stays away. Returns whether work is left that no event from the
  // provider will bring to mind.
  bool serve();
  // Whether nothing has come since the last poll, so that the provider's descriptor will tell.
  bool may_sleep();

 private:
  static constexpr unsigned polls_between_clock_reads = 32;

  Outcome handle(Peer& source, MessageKind kind, std::span<const std::byte> body,
                 std::byte* reply) override;
  void complete(const fabric::Completion& completion) TWILL_REQUIRES(lock_);
  void take_failure() TWILL_REQUIRES(lock_);
  void keep_time() TWILL_REQUIRES(lock_);
  void tick() TWILL_REQUIRES(lock_);
  bool has_work() const TWILL_REQUIRES(lock_);

  const Network& network_;
  const bool is_shared_;
  const std::size_t batch_limit_;
  WorkerLock lock_;
  std::atomic<unsigned> polls_{0};
  std::atomic<bool> tick_due_{false};
  std::atomic<bool> is_active_{false};

  Counters counters_ TWILL_GUARDED_BY(lock_);
  // The provider holds pointers into the pools until the endpoint closes.
  BufferPool buffers_ TWILL_GUARDED_BY(lock_);
  fabric::Domain domain_ TWILL_GUARDED_BY(lock_);
  OperationPool operations_ TWILL_GUARDED_BY(lock_);
  fabric::Endpoint endpoint_ TWILL_GUARDED_BY(lock_);
  PeerTable peers_ TWILL_GUARDED_BY(lock_);
  const WorkerParts parts_;
  ActiveMessages messages_ TWILL_GUARDED_BY(lock_);
  Aggregator aggregator_ TWILL_GUARDED_BY(lock_);
  Transfers transfers_ TWILL_GUARDED_BY(lock_);
  WriteMarkers markers_ TWILL_GUARDED_BY(lock_);
  CollectiveChannel collectives_ TWILL_GUARDED_BY(lock_);
  Liveness liveness_ TWILL_GUARDED_BY(lock_);
  LoneOperations lone_ TWILL_GUARDED_BY(lock_);
  fabric::Completion brief_ TWILL_GUARDED_BY(lock_){};

  const WakeUps* wake_ups_ TWILL_GUARDED_BY(lock_) = nullptr;
  std::uint64_t operations_at_poll_ TWILL_GUARDED_BY(lock_) = 0;
  std::uint64_t traffic_at_tick_ TWILL_GUARDED_BY(lock_) = 0;
  Clock::time_point last_traffic_ TWILL_GUARDED_BY(lock_);
  Clock::time_point last_tick_ TWILL_GUARDED_BY(lock_);
  Clock::time_point last_put_off_ TWILL_GUARDED_BY(lock_);
  CompletionCounts completions_ TWILL_GUARDED_BY(lock_);
};

}  // namespace twill::net
