// What the engine knows of a PE that it has talked to, and of the operations in flight to it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "comm/batch.h"
#include "comm/burst.h"
#include "comm/mail.h"
#include "fabric/endpoint.h"

namespace twill::comm {

struct Peer;

struct Operation : fabric::Request {
  enum class Kind : std::uint8_t { transfer, atomic, send, receive };

  Kind kind = Kind::transfer;
  Peer* peer = nullptr;
  std::byte* buffer = nullptr;  // From the pool, and given back on completion.
  std::span<std::byte> result;  // Gets the buffer's bytes, or the atomic's old value.
  fabric::AtomicWords words;
  WriteMarker marker;
  std::uint64_t number = 0;
  Operation* older = nullptr;
  Operation* newer = nullptr;
};

// Transfers and atomics complete in any order. This tells when all up to a given one have.
class PendingOperations {
 public:
  std::uint64_t issued() const { return issued_; }
  bool empty() const { return oldest_ == nullptr; }
  bool done_through(std::uint64_t number) const { return empty() || oldest_->number > number; }

  void add(Operation& operation) {
    operation.number = ++issued_;
    operation.older = newest_;
    operation.newer = nullptr;
    (newest_ != nullptr ? newest_->newer : oldest_) = &operation;
    newest_ = &operation;
  }

  void remove(const Operation& operation) {
    (operation.older != nullptr ? operation.older->newer : oldest_) = operation.newer;
    (operation.newer != nullptr ? operation.newer->older : newest_) = operation.older;
  }

 private:
  std::uint64_t issued_ = 0;
  Operation* oldest_ = nullptr;
  Operation* newest_ = nullptr;
};

struct Peer {
  explicit Peer(int number) : pe(number) {}

  bool has_batches() const { return batch.is_open() || batches_applied != batches_sent; }
  // Such work waits for the peer's CPU, so a direct write or read could overtake it.
  bool has_cpu_work() const { return has_batches() || atomics_pending != 0; }
  bool is_quiet() const {
    return !has_batches() && pending.empty() && !writes_unconfirmed && paused_threads == 0;
  }
  bool owes_answer() const {
    return !pending.empty() || batches_asked > batches_applied || !backlog.empty() || refusing;
  }

  // The open batch has room for these.
  [[gnu::always_inline]] void add_put(Location to, std::span<const std::byte> data) {
    batch.add_put(to, data.data(), data.size());
    has_batched_put = true;
  }
  [[gnu::always_inline]] void add_get(std::span<std::byte> data, Location from) {
    batch.add_get(from, data.size());
    destinations.push_back(data);
  }
  [[gnu::always_inline]] void add_atomic(Location at, const Atomic& atomic, void* result) {
    batch.add_atomic(at, atomic, result != nullptr);
    if (result != nullptr) destinations.emplace_back(static_cast<std::byte*>(result), atomic.size);
  }

  int pe;
  unsigned paused_threads = 0;  // One may be about to post an operation.

  // Messages to the peer.
  BatchWriter batch;
  bool has_batched_put = false;
  bool batch_of_signals = false;
  bool listed_open = false;
  std::size_t batch_size_at_fence = 0;
  std::uint64_t batches_sent = 0;
  std::uint64_t batches_asked = 0;  // An answer will come for this many.
  std::uint64_t batches_applied = 0;
  std::uint32_t next_order_out = 0;
  std::uint32_t received_there = 0;
  std::optional<std::uint32_t> lane_there;        // Its first message tells.
  WriteMarker lone_puts;                          // Spans those that it has not answered for.
  std::deque<std::span<std::byte>> destinations;  // Of the results to come.
  std::deque<std::span<std::byte>> backlog;       // Messages that the provider has not taken yet.
  Streak streak;
  Correspondence mail;

  // Messages from the peer.
  std::uint32_t lane_here = 0;
  std::uint32_t next_order_in = 0;
  std::uint32_t batches_received = 0;
  std::map<std::uint32_t, std::vector<std::byte>> held;  // Early, or lacking a buffer to answer.

  // Writes, reads and atomics.
  PendingOperations pending;
  unsigned atomics_pending = 0;
  bool writes_unconfirmed = false;  // No pending operation will prove that they have landed.
  unsigned writes_since_quiet = 0;
  unsigned writes_before_quiet = 0;
  std::uint64_t fences_seen = 0;
  std::uint64_t fenced_batches = 0;  // These come before the last fence, as do the next.
  std::uint64_t fenced_operations = 0;
  bool announcing = false;                 // A thread is posting the writes that it announced.
  std::optional<std::uint64_t> announced;  // The last of those, until the marker is withdrawn.

  // Signs of life.
  bool heard = false;
  bool unproven = false;  // Something was sent that draws no answer.
  bool refusing = false;  // The provider takes nothing for it.
  Clock::duration silent_for{};
};

}  // namespace twill::comm
