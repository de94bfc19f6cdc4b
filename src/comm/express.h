// The express path: a context's short, lone operations on an adapter, with none of the general
// path's decisions. Each call returns false, having changed nothing, unless its case is the plain
// one; the caller then takes the general path, which also names any mistake.
//
// Invariant: one thread at a time uses it. The worker's lock keeps out all others.
#pragma once

#include "comm/worker_call.h"

namespace twill::comm {

class Express {
 public:
  // The network suits lone operations, no PE is reached by two paths, and no buffer is a GPU's.
  Express(Workers& workers, Context& context);

  // A look that costs a stream of batched puts little.
  bool expects_put() const { return !worker_.is_streaming(); }
  bool takes(std::size_t size) const { return size - 1 < longest_; }

  // `size` is that of a word, or one that it takes.
  [[gnu::always_inline]] bool put(const void* dest, const void* source, std::size_t size, int pe) {
    const auto post = [&](net::Worker & worker, net::Peer & peer, Location to)
        __attribute__((always_inline)) {
      if (context_.in_session() || !context_.touched.has_room() ||
          !worker.aggregator().count_if_first(peer.batch) ||
          !net::LoneOperations::put(worker.endpoint(), peer, to,
                                    {static_cast<const std::byte*>(source), size}))
        return Outcome::refused;
      context_.touched.add(pe);
      return Outcome::done;
    };
    return with_lane(dest, size, pe, post) == Outcome::done;
  }

  [[gnu::always_inline]] bool get(void* dest, const void* source, std::size_t size, int pe) {
    const Outcome outcome = with_lane(
        source, size, pe,
        [&](net::Worker & worker, net::Peer & peer, Location from)
            __attribute__((always_inline)) { return read(worker, peer, from, size); });
    if (outcome == Outcome::refused) return false;
    if (outcome == Outcome::pending) await_read(pe);
    shm::copy(dest, fetched_, size);
    return true;
  }

  // `word` is aligned.
  [[gnu::always_inline]] bool fetch(const void* word, const Atomic& atomic, int pe,
                                    std::uint64_t& old) {
    const auto ask = [&](net::Worker & worker, net::Peer & peer, Location at)
        __attribute__((always_inline)) {
      if (!peer.messages.is_known_there() ||
          !worker.lone().ask(worker.endpoint(), peer, at, atomic))
        return Outcome::refused;
      for (int polls = 0; polls < brief_polls; ++polls) {
        worker.poll_briefly();
        const net::LoneReply reply = worker.lone().reply();
        old = reply.value();
        if (reply.is_whole()) return Outcome::done;
      }
      return Outcome::pending;
    };
    const Outcome outcome = with_lane(word, atomic.size, pe, ask);
    if (outcome == Outcome::pending) old = await_reply(pe);
    return outcome != Outcome::refused;
  }

  // For a context that has only written to one PE, from buffers that are free again. If the proof
  // is slow to come, the general path waits for it.
  [[gnu::always_inline]] bool quiet() {
    net::Worker& worker = worker_;
    if (!worker.lock().enter_alone()) return false;
    const Leaving leaving{worker.lock()};
    shm::complete_stores();
    return flush(worker);
  }

 private:
  enum class Outcome : std::uint8_t { refused, done, pending };

  // Some round trips of an adapter. Then comes the general wait, which yields and watches.
  static constexpr int brief_polls = 128;

  struct Leaving {
    ~Leaving() { lock.leave_alone(); }
    net::WorkerLock& lock;
  };

  struct Range {
    const std::byte* start = nullptr;
    std::size_t size = 0;

    bool holds(const void* address, std::size_t bytes, std::size_t& offset) const {
      offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
      return offset < size && offset + bytes <= size;
    }
  };

  template <typename Use>
  [[gnu::always_inline]] Outcome with_lane(const void* address, std::size_t size, int pe,
                                           const Use& use) {
    Location at;
    if (!heap_.holds(address, size, at.offset)) [[unlikely]] {
      at.segment = SegmentId::globals;
      if (!globals_.holds(address, size, at.offset)) return Outcome::refused;
    }
    if (static_cast<unsigned>(pe) >= pes_) return Outcome::refused;
    net::Peer* const peer = lanes_[static_cast<unsigned>(pe)];
    net::Worker& worker = worker_;
    if (peer == nullptr || !worker.lock().enter_alone()) return Outcome::refused;
    const Leaving leaving{worker.lock()};
    return peer->ordering.has_batches() ? Outcome::refused : use(worker, *peer, at);
  }

  [[gnu::always_inline]] static Outcome read(net::Worker& worker, net::Peer& peer, Location from,
                                             std::size_t size) {
    if (!worker.lone().read(worker.endpoint(), peer, from, size)) return Outcome::refused;
    for (int polls = 0; polls < brief_polls; ++polls) {
      if (!worker.poll_briefly()) continue;
      peer.ordering.prove_writes();
      return Outcome::done;
    }
    worker.lone().track_read();
    return Outcome::pending;
  }

  [[gnu::always_inline]] bool flush(net::Worker& worker) {
    const std::span<const int> pes = context_.touched.list();
    if (pes.size() != 1) return false;
    const int pe = pes.front();
    net::Peer* const peer = lanes_[static_cast<unsigned>(pe)];
    if (peer == nullptr || peer->ordering.has_batches() || peer->ordering.has_transfers() ||
        !peer->ordering.has_unproven_writes() ||
        read(worker, *peer, {SegmentId::status, 0}, 1) != Outcome::done)
      return false;
    context_.touched.remove_only(pe);
    worker.aggregator().end_burst();
    return true;
  }

  [[gnu::cold]] void await_read(int pe);
  [[gnu::cold]] std::uint64_t await_reply(int pe);

  Workers& workers_;
  net::Worker& worker_;
  Context& context_;
  net::Peer* const* lanes_;
  unsigned pes_;
  std::size_t longest_;
  const std::byte* fetched_;
  Range heap_;
  Range globals_;
};

}  // namespace twill::comm
