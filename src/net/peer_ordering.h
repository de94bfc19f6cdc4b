// What is in flight to one peer, and what fence and quiet must wait for.
//
// Operations go two ways. Batches are applied by the peer's CPU, in order, and acknowledged by
// count. Direct transfers complete in any order, and may overtake a batch. The reverse can happen
// only where the provider keeps no order.
//
// Invariants: applied <= sent <= opened <= sent + 1, and asked <= sent. Pending transfers are
// listed by rising number.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <utility>

#include "net/operation.h"

namespace twill::net {

class PeerOrdering {
 public:
  // Done when the transfers and batches up to these numbers are.
  struct Ticket {
    std::uint64_t transfers = 0;
    std::uint64_t batches = 0;
  };

  // --- Batches.
  // The peer bounds what it may have to hold: one batch more than its allowance.
  bool may_open_batch() const { return sent_ - applied_ < window && unapplied_bytes_ < allowance_; }
  void set_allowance(std::size_t bytes) { allowance_ = bytes; }
  void open_batch() {
    assert(opened_ == sent_);
    ++opened_;
  }
  void note_batched_put() { has_batched_put_ = true; }
  // Unlike a batched put, this holds back only the direct writes that overlap it.
  void note_lone_put(WriteMarker range);
  // Returns whether it asks for an acknowledgement, which it must once over half the window or half
  // the allowance is in use.
  Ack send_batch(std::size_t size, Ack ack);
  // Whether an acknowledgement will come for that many batches, or for all.
  bool has_asked_for(std::uint64_t batches) const {
    return applied_ >= batches || asked_ >= batches;
  }
  bool has_asked_for_all() const { return has_asked_for(opened_); }
  // Takes the low bits of the peer's count. False if that many were never sent.
  bool acknowledge(std::uint16_t applied);

  // --- Direct transfers.
  enum class Proof : bool { none, by_completion };
  void post_write(Operation& operation, Proof proof) {
    operation.number = ++issued_;
    operation.older = newest_;
    operation.newer = nullptr;
    (newest_ != nullptr ? newest_->newer : oldest_) = &operation;
    newest_ = &operation;
    has_unproven_writes_ = proof == Proof::none;
  }
  void inject_write() { has_unproven_writes_ = true; }
  // A stripe proves itself, and nothing else. Any operation may overtake it.
  void post_stripe(Operation& operation) {
    post_write(operation, has_unproven_writes_ ? Proof::none : Proof::by_completion);
    last_stripe_ = issued_;
    is_plain_ = false;
  }
  bool has_stripes() const { return !is_done({last_stripe_, 0}); }
  // A read comes back only after the writes before it have landed.
  void post_read(Operation& operation) { post_write(operation, Proof::by_completion); }
  void complete(const Operation& operation) {
    assert(oldest_ != nullptr && oldest_->number <= operation.number &&
           operation.number <= issued_);
    (operation.older != nullptr ? operation.older->newer : oldest_) = operation.newer;
    (operation.newer != nullptr ? operation.newer->older : newest_) = operation.older;
  }
  bool has_transfers() const { return oldest_ != nullptr; }
  bool has_unproven_writes() const { return has_unproven_writes_; }

  // --- Fence. `fences` counts the worker's, and is shown before each operation joins no batch.
  // Entries may have joined the open batch since the fence. Waiting for them too does no harm.
  void see_fences(std::uint64_t fences) {
    assert(fences >= fences_seen_);
    if (std::exchange(fences_seen_, fences) == fences) return;
    fenced_ = opened_;
    fence_transfers();
  }
  // A provider's atomics keep no order. So an operation stays behind the earlier ones, as after a
  // fence, unless it is of their kind, and commutes with them.
  void keep_program_order(unsigned kind, bool commutes) {
    if (std::exchange(latest_kind_, kind) != kind || !commutes) fence_transfers();
  }
  bool has_batches() const { return applied_ != opened_; }
  bool has_fenced_batches() const { return applied_ < fenced_; }
  bool has_fenced_transfers() const { return !is_done({fenced_transfers_, 0}); }
  bool has_fenced_stripes() const { return !is_done({fenced_stripes_, 0}); }
  // Where the first rail keeps order, a stripe on another could overtake what the program need not
  // have waited for. A batch proves all of that, and once it has left, it counts as fenced.
  bool must_prove_before_stripes() const {
    return !is_quiet() && (has_unproven_writes_ || fences_proved_ != fences_seen_);
  }
  void note_proof_for_stripes() {
    fences_proved_ = fences_seen_;
    fenced_ = opened_;
  }
  // Whether a direct write must first wait for the batches.
  bool would_overtake(WriteMarker write) const {
    return has_fenced_batches() || has_batched_put_ || lone_puts_.overlaps(write);
  }

  // --- Routes. What went to this peer through a gateway comes before all that goes directly.
  struct Detour {
    Peer* gateway = nullptr;
    Ticket ticket;
  };
  Ticket batches_so_far() const { return {0, opened_}; }
  void stay_behind(Peer& gateway, Ticket ticket) {
    detour_ = {&gateway, ticket};
    is_plain_ = false;
  }
  Detour detour() const { return detour_; }
  void end_detour() {
    detour_ = {};
    is_plain_ = !has_stripes();
  }
  // Whether there was neither a detour nor a stripe when the last detour ended, or since.
  bool is_plain() const { return is_plain_; }

  // --- Quiet.
  Ticket all_transfers() const { return {issued_, 0}; }
  Ticket all_batches() const { return {0, sent_}; }
  bool is_done(Ticket ticket) const {
    return (oldest_ == nullptr || oldest_->number > ticket.transfers) && applied_ >= ticket.batches;
  }
  bool is_quiet() const { return !has_batches() && oldest_ == nullptr && !has_unproven_writes_; }
  bool awaits_ack() const { return asked_ > applied_; }
  bool awaits_peer() const { return oldest_ != nullptr || awaits_ack(); }

  // Whether the program called quiet after this many lone updates the last time. Proof of delivery
  // then saves quiet a round trip; otherwise it costs the peer a message.
  void count_lone_update() { ++updates_since_quiet_; }
  bool expects_quiet() const { return updates_since_quiet_ == updates_before_quiet_; }
  void note_quiet() {
    if (updates_since_quiet_ != 0) updates_before_quiet_ = std::exchange(updates_since_quiet_, 0);
  }

 private:
  static constexpr std::uint64_t window = 16;

  void fence_transfers() {
    fenced_transfers_ = issued_;
    fenced_stripes_ = last_stripe_;
  }

  bool has_batched_put_ = false;
  bool is_plain_ = true;
  bool has_unproven_writes_ = false;  // Nothing in flight will show that they have landed.
  std::uint64_t opened_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t asked_ = 0;
  std::uint64_t applied_ = 0;
  std::size_t allowance_ = 1024;  // Until the peer has told.
  std::size_t unapplied_bytes_ = 0;
  std::array<std::uint32_t, window> sizes_{};  // Of the batches with entries, by number.
  Detour detour_;
  WriteMarker lone_puts_;  // Spans those that are not acknowledged.
  std::uint64_t fences_seen_ = 0;
  std::uint64_t fenced_ = 0;  // This many batches come before the last fence.
  std::uint64_t fenced_transfers_ = 0;
  std::uint64_t fenced_stripes_ = 0;
  std::uint64_t fences_proved_ = 0;
  std::uint64_t last_stripe_ = 0;
  std::uint64_t issued_ = 0;
  Operation* oldest_ = nullptr;
  Operation* newest_ = nullptr;
  unsigned latest_kind_ = 0;
  unsigned updates_since_quiet_ = 0;
  unsigned updates_before_quiet_ = 0;
};

}  // namespace twill::net
