// The shortest way to an adapter, for a short put, get or atomic that has no batch to stay behind.
// At most one get, flush or atomic is under way, so they need no records and no numbers.
//
// Invariant: a PE has a lane only if it is its own way for good, and all its keys are at hand.
#pragma once

#include "base/sparse_table.h"
#include "net/peer.h"

namespace twill::net {

class LoneOperations {
 public:
  // Whether writes land in order and by themselves, so that a reply may be one, and may prove
  // others.
  static bool suit(const Network& network);

  LoneOperations(const WorkerParts& parts, bool is_shared, LoneReply& reply);

  // For a peer that an operation goes to directly, with no detour to wait for.
  void admit(Peer& peer) {
    if (!lanes_.empty() && lanes_[static_cast<unsigned>(peer.pe())] == nullptr) [[unlikely]]
      add_lane(peer);
  }
  // By PE, its peer or null. Empty unless they suit.
  std::span<Peer* const> lanes() const { return lanes_.entries(); }
  std::size_t longest() const { return longest_; }

  // --- These are for the heap and the first piece of globals. Each returns false if the provider
  // has refused, for any cause. They take the endpoint, which saves finding it.
  [[gnu::always_inline]] static bool put(fabric::Endpoint& endpoint, Peer& peer, Location to,
                                         std::span<const std::byte> data) {
    // If it is refused, these cost a read at most.
    peer.ordering.inject_write();
    peer.life.note_sent(Ack::optional);
    return endpoint.try_inject_write(peer.known_target(to), data);
  }
  // The data comes to `fetched`.
  [[gnu::always_inline]] bool read(fabric::Endpoint& endpoint, Peer& peer, Location from,
                                   std::size_t size) {
    read_.peer = &peer;
    return endpoint.try_read(peer.known_target(from), {fetched_, size}, descriptor_, read_);
  }
  [[gnu::always_inline]] bool ask(fabric::Endpoint& endpoint, Peer& peer, Location at,
                                  const Atomic& atomic) {
    request_.entry = Entry::encode(at, atomic, true);
    request_.operands[0] = atomic.operand;
    if (atomic.op == AtomicOp::compare_swap) request_.operands[1] = atomic.expected;
    reply_ = {};
    return endpoint.try_inject(peer.destination(),
                               std::as_bytes(std::span(&request_, 1))
                                   .first(sizeof(Header) + Room::for_atomic(atomic, true).entry));
  }

  const std::byte* fetched() const { return fetched_; }
  LoneReply reply() const {
    return {std::atomic_ref(reply_.high).load(std::memory_order_acquire),
            std::atomic_ref(reply_.low).load(std::memory_order_acquire)};
  }
  bool is_read(const fabric::Completion& completion) const { return completion.request == &read_; }

  // Makes the read one of its peer's transfers, for a caller that lets go of the lock.
  void track_read();
  void on_completed();

 private:
  void add_lane(Peer& peer);

  WorkerParts parts_;
  SparseTable<Peer*> lanes_;
  std::size_t longest_;
  std::byte* fetched_;
  void* descriptor_;
  Operation read_;
  LoneRequest request_{};
  LoneReply& reply_;
};

}  // namespace twill::net
