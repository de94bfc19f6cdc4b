// An endpoint, its queues and its lock. A PE has a shared worker, which also serves its memory to
// peers, and may have private ones. No call here waits: it posts, polls and reports, and a failure
// is thrown as an Error.
//
// Invariant: the parts are used only under the lock.
#pragma once

#include <atomic>

#include "net/collective_channel.h"
#include "net/completion_counts.h"
#include "net/dispatcher.h"
#include "net/worker_lock.h"

namespace twill::net {

class Worker final : private MessageHandler, private Poller {
 public:
  // Index 0 makes the shared worker.
  Worker(const Network& network, unsigned index);

  // --- These need no lock.
  WorkerLock& lock() { return lock_; }
  const Network& network() const { return network_; }
  bool is_shared() const { return is_shared_; }
  unsigned polls() const { return polls_.load(std::memory_order_relaxed); }
  // Of the program, for a value in its own memory or in a collective, and the looks of the thread
  // that runs its requests. Threads may miss each other's counts.
  unsigned waits() const { return waits_.load(std::memory_order_relaxed); }
  void count_wait() { waits_.store(waits() + 1, std::memory_order_relaxed); }
  // Gets and fetching atomics, from here and served here, up to the last tick.
  unsigned fetches() const { return fetches_.load(std::memory_order_relaxed); }
  // Whether it has had traffic lately, so that a thread that waits elsewhere should poll it too.
  bool is_active() const { return is_active_.load(std::memory_order_relaxed); }
  // The next poll sends the open batches and audits the peers.
  void request_tick() {
    tick_due_.store(true, std::memory_order_relaxed);
    chores_due_.set();
  }

  // --- Operations, as Dispatcher describes them. These and all below need the lock.
  bool try_put(ContextState& context, Location to, std::span<const std::byte> data, int pe) {
    return lock_.assert_held(), dispatcher().try_put(context, to, data, pe);
  }
  bool try_get(ContextState& context, std::span<std::byte> data, Location from, int pe, Mode mode,
               Awaited& awaited) {
    return lock_.assert_held(), dispatcher().try_get(context, data, from, pe, mode, awaited);
  }
  bool try_atomic(ContextState& context, Location at, const Atomic& atomic, void* result, int pe,
                  Mode mode, Awaited& awaited) {
    return lock_.assert_held(),
           dispatcher().try_atomic(context, at, atomic, result, pe, mode, awaited);
  }
  Status advance(Access& access) {
    lock_.assert_held();
    is_active_.store(true, std::memory_order_relaxed);
    return dispatcher().advance(access);
  }

  // --- The items of mailboxes.
  bool try_parcel(ContextState& context, const shm::Parcel& parcel, int pe) {
    return lock_.assert_held(), dispatcher().try_parcel(context, parcel, pe) ||
                                    add_parcel(context, parcel.label, parcel.bytes, pe);
  }
  // The PE whose full inbox keeps items to `pe` from leaving, or -1.
  int full_inbox_before(int pe);
  // Whether items of peers wait here for room in an inbox.
  bool holds_items() const { return lock_.assert_held(), items_.holds_items(); }

  // The payload is free when it is done.
  Status advance(CollectiveSend& send);
  // The oldest message from the PE under `key`.
  bool take_collective(int pe, std::uint64_t key, CollectiveMessage& message);
  // The sender and the tag of each that has not been taken.
  std::vector<std::pair<int, CollectiveTag>> unclaimed_collectives();

  // --- Order and completion.
  void fence(const ContextState& context);
  // Asks the entry's peer for its proof, and sets the ticket that will show it. False if it must be
  // called again after progress.
  bool begin_flush(Awaited& entry, FlushGoal goal) {
    lock_.assert_held();
    Peer& peer = *entry.peer;
    PeerOrdering& ordering = peer.ordering;
    if (goal == FlushGoal::free_sources) return entry.ticket = ordering.all_transfers(), true;
    if (goal != FlushGoal::delivery && !prepare_to_close(peer, goal)) return false;
    aggregator_.end_burst();
    ordering.note_quiet();
    if ((!ordering.has_asked_for_all() && !aggregator_.ping(peer)) ||
        (ordering.has_unproven_writes() && !transfers().post_flush(peer))) [[unlikely]]
      return false;
    entry.ticket = {ordering.all_transfers().transfers, ordering.all_batches().batches};
    return true;
  }
  // These add peers for a flush: those by which the context has reached the PEs, or all.
  void list_ways(const ContextState& context, std::span<const int> pes, TouchedPeers& list);
  void list_all_peers(TouchedPeers& list);
  // Whether a peer's write is part-way through any of the range.
  bool is_landing(WriteMarker range) { return lock_.assert_held(), markers_.is_landing(range); }

  // --- Progress.
  void progress() {
    lock_.assert_held();
    const int count = endpoint_.poll(polled_);
    if (count == 1) [[likely]] {
      complete(polled_[0]);
    } else if (count != 0) {
      complete_many(count);
    }
    if (direct_atomics_.is_under_way()) direct_atomics_.look_for_reply();
    if (messages_.polls_rings()) messages_.read_rings();
    const unsigned polls = this->polls() + 1;
    polls_.store(polls, std::memory_order_relaxed);
    if (chores_due_ || polls % polls_between_clock_reads == 0 ||
        !buffers_.has(BufferPool::Purpose::own_operation)) [[unlikely]]
      do_chores();
  }
  // For a caller that waits or tests: the open batches leave, unless it keeps adding to them.
  void progress_while_waiting() {
    lock_.assert_held();
    if (std::exchange(operations_at_poll_, aggregator_.operations()) == aggregator_.operations())
      aggregator_.flush();
    progress();
  }
  void send_batches() { lock_.assert_held(), aggregator_.flush(); }
  // The same, but the program has not paused, so its streams may go on.
  void send_tails() { lock_.assert_held(), aggregator_.send_all(); }
  // What is done for a program that stays away. Returns whether work is left that no event from the
  // provider will bring to mind.
  bool serve();
  // After that: whether peers have transfers under way here that need polls, as far as they tell.
  bool is_target_of_transfers() const;
  bool has_further_rails() const { return lock_.assert_held(), !rails_.empty(); }
  // Whether nothing has come since the last poll, so that the provider's descriptor will tell.
  bool prepare_to_sleep();
  // Steady polling puts off this progress thread's alarm.
  void set_wake_ups(const WakeUps* wake_ups);

  // --- Counts.
  Counters counters();
  std::uint64_t messages_received() const {
    return lock_.assert_held(), counters_[Counter::messages_received];
  }
  CompletionCounts::Counts completed() const {
    return lock_.assert_held(), completions_.completed();
  }
  // Asks for the proofs that quiet would, but does not wait for them.
  void update_completed();

  // --- Set-up and shutdown.
  fabric::Endpoint& endpoint() { return lock_.assert_held(), endpoint_; }
  // Registers a segment for peers, and adds it to the PE's card unless it is empty.
  void expose(SegmentId segment, fabric::Bytes& card);
  // Last, as they must not take locked memory that the first rail needs.
  void open_rails(std::span<const SegmentId> exposed, fabric::Bytes& card);
  std::vector<std::string> rail_devices() const { return lock_.assert_held(), rails_.devices(); }
  // As Endpoint::declare_quiesced describes.
  void declare_quiesced();
  // Lets transfers use registered local memory in place.
  void add_region(std::span<const std::byte> bytes, void* descriptor);
  // As PeerTable::may_close describes.
  void expect_shutdown(bool expected) { lock_.assert_held(), peers_.set_may_close(expected); }

 private:
  static constexpr unsigned polls_between_clock_reads = 32;

  // These have no state of their own. Made for each call, they cost no loads of pointers.
  WorkerParts parts() TWILL_REQUIRES(lock_) {
    return {network_,  network_.protocols(), endpoint_, buffers_, operations_, peers_,
            counters_, chores_due_};
  }
  Transfers transfers() TWILL_REQUIRES(lock_) { return {parts(), transfer_state_}; }
  Dispatcher dispatcher() TWILL_REQUIRES(lock_) {
    return Dispatcher(
        {parts(), aggregator_, transfers(), rails_, markers_, direct_atomics_, *this});
  }

  [[gnu::cold]] bool add_parcel(ContextState& context, shm::ParcelLabel label,
                                std::span<const std::byte> bytes, int pe) TWILL_REQUIRES(lock_);
  bool prepare_to_close(Peer& peer, FlushGoal goal) TWILL_REQUIRES(lock_);

  void poll() override { progress(); }
  Outcome handle(Peer& source, MessageKind kind, std::span<const std::byte> body,
                 std::byte* reply) override;
  void complete(const fabric::Completion& completion) TWILL_REQUIRES(lock_) {
    // Some providers report injected operations too.
    auto* const operation = static_cast<Operation*>(completion.request);
    if (operation == nullptr) [[unlikely]]
      return;
    if (operation->kind < Operation::Kind::send) [[likely]]
      return transfers().on_completed(*operation);
    operation->kind == Operation::Kind::send ? messages_.on_sent(*operation)
                                             : messages_.on_received(*operation, completion.size);
  }
  void complete_many(int count) TWILL_REQUIRES(lock_);
  void take_failure() TWILL_REQUIRES(lock_);
  void do_chores() TWILL_REQUIRES(lock_);
  void keep_time() TWILL_REQUIRES(lock_);
  void nudge_targets() TWILL_REQUIRES(lock_);
  void tick() TWILL_REQUIRES(lock_);
  bool has_work() const TWILL_REQUIRES(lock_);

  const Network& network_;
  const bool is_shared_;
  WorkerLock lock_;
  std::atomic<unsigned> polls_{0};
  std::atomic<unsigned> waits_{0};
  std::atomic<unsigned> fetches_{0};
  std::atomic<bool> tick_due_{false};
  ChoresDue chores_due_;
  std::atomic<bool> is_active_{false};

  Counters counters_ TWILL_GUARDED_BY(lock_);
  // The provider holds pointers into the pools until the endpoint closes.
  BufferPool buffers_ TWILL_GUARDED_BY(lock_);
  fabric::Domain domain_ TWILL_GUARDED_BY(lock_);
  OperationPool operations_ TWILL_GUARDED_BY(lock_);
  fabric::Endpoint endpoint_ TWILL_GUARDED_BY(lock_);
  PeerTable peers_ TWILL_GUARDED_BY(lock_);
  Rails rails_ TWILL_GUARDED_BY(lock_);  // It holds pointers into the peers too.
  TransferState transfer_state_ TWILL_GUARDED_BY(lock_);
  ActiveMessages messages_ TWILL_GUARDED_BY(lock_);
  Aggregator aggregator_ TWILL_GUARDED_BY(lock_);
  ItemDelivery items_ TWILL_GUARDED_BY(lock_);
  WriteMarkers markers_ TWILL_GUARDED_BY(lock_);
  DirectAtomics direct_atomics_ TWILL_GUARDED_BY(lock_);
  CollectiveChannel collectives_ TWILL_GUARDED_BY(lock_);
  Liveness liveness_ TWILL_GUARDED_BY(lock_);

  std::array<fabric::Completion, 16> polled_ TWILL_GUARDED_BY(lock_){};
  const WakeUps* wake_ups_ TWILL_GUARDED_BY(lock_) = nullptr;
  std::uint64_t operations_at_poll_ TWILL_GUARDED_BY(lock_) = 0;
  std::uint64_t traffic_at_tick_ TWILL_GUARDED_BY(lock_) = 0;
  Clock::time_point last_traffic_ TWILL_GUARDED_BY(lock_);
  Clock::time_point last_tick_ TWILL_GUARDED_BY(lock_);
  Clock::time_point last_nudge_ TWILL_GUARDED_BY(lock_);
  Clock::time_point last_nudge_sent_ TWILL_GUARDED_BY(lock_);
  Clock::time_point last_put_off_ TWILL_GUARDED_BY(lock_);
  CompletionCounts completions_ TWILL_GUARDED_BY(lock_);
};

}  // namespace twill::net
