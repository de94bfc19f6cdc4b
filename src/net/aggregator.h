// Batching: gathers small operations into one message for each peer, and decides when to.
//
// Invariants: a peer with an open batch is listed as open. Its destinations are those of the
// results of all batches that have no reply yet, in order.
#pragma once

#include <vector>

#include "net/active_messages.h"
#include "net/batch.h"
#include "net/burst_detector.h"
#include "net/step_habit.h"

namespace twill::net {

// The batch that is being filled for one peer.
class OpenBatch {
 public:
  bool is_open() const { return writer_.is_open(); }
  bool fits(Room room) const { return writer_.fits(room); }
  bool has_signal() const { return has_signal_; }

  // The batch has room for these.
  void add_put(Location to, std::span<const std::byte> data, EntryKind kind = EntryKind::put) {
    writer_.add_put(to, data.data(), data.size(), kind);
  }
  void add_blocks(Location to, const std::byte* from, const Blocks& blocks) {
    writer_.add_blocks(to, from, blocks);
  }
  void add_parcel(std::size_t hop, const shm::Parcel& parcel) {
    add_put({SegmentId::status, hop + parcel.label.packed()}, parcel.bytes, EntryKind::item);
  }
  void add_get(std::span<std::byte> data, Location from) {
    writer_.add_get(from, data.size());
    destinations_.push_back(data);
  }
  // `result` is null for an atomic that does not fetch.
  void add_atomic(Location at, const Atomic& atomic, void* result) {
    writer_.add_atomic(at, atomic, result != nullptr);
    if (result != nullptr) destinations_.push_back({static_cast<std::byte*>(result), atomic.size});
  }
  void add_signal(Location at, const Atomic& signal) {
    add_atomic(at, signal, nullptr);
    has_signal_ = true;
  }
  // It has data that would have left, were a flag not expected.
  void hold() { is_held_ = true; }

 private:
  friend class Aggregator;

  BatchWriter writer_;
  Streak streak_;
  StepHabit habit_;
  bool has_signal_ = false;
  bool is_held_ = false;
  bool is_listed_ = false;
  std::size_t size_at_fence_ = 0;
  Fifo<std::span<std::byte>> destinations_;
};

class Aggregator {
 public:
  enum class Reach : std::uint8_t { update, fetch, routed };

  Aggregator(const WorkerParts& parts, ActiveMessages& messages);

  // Counts a small operation that has joined no batch yet. Returns whether it should.
  bool count_small(Peer& peer, Reach reach, bool in_session);
  // Whether the last run through gateways was long, so that a lone operation says little of its PE.
  bool is_scattering() const { return bursts_.is_scattering(); }
  // Counts one that has joined an open batch. Returns how many there have been in all.
  std::uint64_t count(OpenBatch& batch) {
    bursts_.count(batch.streak_);
    return bursts_.operations();
  }
  std::uint64_t operations() const { return bursts_.operations(); }
  // Follows an operation that left at once.
  void note_post() {
    if (bursts_.is_posting()) bursts_.posted(now());
  }
  // The program waits or pauses, so its next operation is a lone one.
  void end_burst() { bursts_.end_run(); }
  // The same, and the open batches leave.
  void flush() {
    end_burst();
    if (has_open_batches()) send_all();
  }
  // Counts an operation if it is the peer's first in this burst, and the last burst was short.
  bool count_if_first(OpenBatch& batch) { return bursts_.count_if_first(batch.streak_); }

  // Counts a put of more than a word. Returns whether it should wait for a flag.
  bool count_data(OpenBatch& batch, std::size_t size);
  // Counts a one-word update, if it is the flag of a step. Returns whether it must leave at once.
  bool count_flag(OpenBatch& batch, bool is_message);

  // Takes a fence's request that the next entry be the batch's last, if there is one.
  static bool take_request_to_end(OpenBatch& batch) { return batch.writer_.resume(); }
  // The same as OpenBatch::fits, but long puts may fill a long buffer. Short entries gain little
  // from that, and would make a long buffer resident for each peer.
  bool stretch(OpenBatch& batch, Room room) const;
  // Sees to it that the peer's batch is open and has room. Like the next, it returns false if
  // the window is full or the pool is empty.
  bool make_room(Peer& peer, Room room);
  // Sends the open batch, or else an empty one, and asks for an acknowledgement.
  bool ping(Peer& peer);

  void send(Peer& peer, Ack ack);
  void send_all();
  bool has_open_batches() const { return !open_.empty(); }
  // For batches that no call of the program has sent in time.
  void send_overdue();
  // After data and a fence comes a flag, which should not wait for the batch to fill.
  void fence(bool in_session);

  static Verdict take_reply(Peer& peer, std::span<const std::byte> body);

 private:
  void open(Peer& peer);
  bool may_carry(const StepHabit& habit) const;

  WorkerParts parts_;
  ActiveMessages& messages_;
  BurstDetector bursts_;
  std::vector<Peer*> open_;  // Some of these may have been sent.
};

}  // namespace twill::net
