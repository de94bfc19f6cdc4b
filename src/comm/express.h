// The express path: a context's short, lone operations on an adapter, with none of the general
// path's decisions. Each call returns false unless its case is the plain one; the caller then takes
// the general path, which also names any mistake or failure.
//
// Invariant: one thread at a time uses it. The worker's lock keeps out all others.
#pragma once

#include "comm/worker_call.h"

namespace twill::comm {

class Express {
 public:
  // The network suits lone operations, no PE is reached by two paths, and no buffer is a GPU's.
  void open(Workers& workers, Context& context);
  void close() { pes_ = 0; }

  // The other calls are for a PE that it reaches, and for a word or a size that it takes.
  bool reaches(int pe) const {
    return static_cast<unsigned>(pe) < pes_.load(std::memory_order_relaxed);
  }
  bool takes(std::size_t size) const { return size - 1 < longest_; }

  // Whether the last use of the worker was a quiet here, which spares a put all other checks.
  bool is_after_quiet() const { return worker_->lock().memo() == after_quiet; }
  [[gnu::always_inline]] bool put_after_quiet(const void* dest, const void* source,
                                              std::size_t size, int pe) {
    const auto post = [&](net::Worker & worker, net::Peer & peer, Location to)
        __attribute__((always_inline)) {
      context_->touched.set_aside(pe);
      worker.lock().set_memo(reinterpret_cast<std::uintptr_t>(&peer));
      return write(worker, peer, to, source, size);
    };
    return with_lane(dest, size, pe, post) == Outcome::done;
  }

  // A look that costs a stream of batched puts little.
  bool expects_put() const { return !worker_->is_streaming(); }
  bool put(const void* dest, const void* source, std::size_t size, int pe);

  [[gnu::always_inline]] bool get(void* dest, const void* source, std::size_t size, int pe) {
    const auto fetch = [&](net::Worker & worker, net::Peer & peer, Location from)
        __attribute__((always_inline)) {
      const Outcome posted =
          peer.ordering.has_batches() ? Outcome::refused : read(worker, peer, from, size);
      if (posted != Outcome::refused) worker.count(net::Counter::reads);
      return posted;
    };
    const Outcome outcome = with_lane(source, size, pe, fetch);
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
      if (peer.ordering.has_batches() || !peer.messages.is_known_there() ||
          !worker.lone().ask(worker.endpoint(), peer, at, atomic))
        return Outcome::refused;
      worker.count(net::Counter::reads);
      while (worker.count_brief_poll()) {
        worker.poll_briefly();
        if (const net::LoneReply reply = worker.lone().reply(); reply.is_whole()) {
          old = reply.value();
          return Outcome::done;
        }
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
    net::Worker& worker = *worker_;
    if (!worker.lock().enter_alone()) return false;
    const Leaving leaving{worker.lock()};
    shm::complete_stores();
    std::uintptr_t memo = worker.lock().memo();
    if (memo <= after_quiet) [[unlikely]] {
      if (memo == after_quiet) return true;
      memo = reinterpret_cast<std::uintptr_t>(set_only_peer_aside());
      if (memo == 0) return false;
    }
    if (read(worker, *reinterpret_cast<net::Peer*>(memo), {SegmentId::status, 0}, 1) !=
        Outcome::done) [[unlikely]]
      return false;
    context_->touched.drop_aside();
    worker.lock().set_memo(after_quiet);
    return true;
  }

 private:
  enum class Outcome : std::uint8_t { refused, done, pending };

  // The lock's memo is this if the context is quiet, or the peer of its one put since then.
  static constexpr std::uintptr_t after_quiet = 1;

  struct Leaving {
    [[gnu::always_inline]] ~Leaving() { lock.leave_alone(); }
    net::WorkerLock& lock;
  };

  struct Range {
    std::uintptr_t start = 0;
    std::size_t size = 0;
    std::size_t word_limit = 0;  // A word that starts below this ends in the range.

    [[gnu::always_inline]] bool holds(const void* address, std::size_t bytes,
                                      std::size_t& offset) const {
      offset = reinterpret_cast<std::uintptr_t>(address) - start;
      return offset < word_limit && (bytes <= net::word_size || offset + bytes <= size);
    }
  };

  template <typename Use>
  [[gnu::always_inline]] Outcome with_lane(const void* address, std::size_t size, int pe,
                                           const Use& use) {
    Location at;
    if (__builtin_expect(!heap_.holds(address, size, at.offset), 0)) {
      at.segment = SegmentId::globals;
      if (!globals_.holds(address, size, at.offset)) return Outcome::refused;
    }
    net::Peer* const peer = lanes_[static_cast<unsigned>(pe)];
    net::Worker& worker = *worker_;
    if (peer == nullptr || !worker.lock().enter_alone()) return Outcome::refused;
    const Leaving leaving{worker.lock()};
    return use(worker, *peer, at);
  }

  [[gnu::always_inline]] static Outcome write(net::Worker& worker, net::Peer& peer, Location to,
                                              const void* source, std::size_t size) {
    if (!net::LoneOperations::put(worker.endpoint(), peer, to,
                                  {static_cast<const std::byte*>(source), size}))
      return Outcome::refused;
    worker.count(net::Counter::writes);
    return Outcome::done;
  }

  [[gnu::always_inline]] static Outcome read(net::Worker& worker, net::Peer& peer, Location from,
                                             std::size_t size) {
    if (!worker.lone().read(worker.endpoint(), peer, from, size)) return Outcome::refused;
    while (worker.count_brief_poll()) {
      if (!worker.poll_briefly()) [[unlikely]]
        continue;
      peer.ordering.prove_writes();
      return Outcome::done;
    }
    worker.lone().track_read();
    return Outcome::pending;
  }

  net::Peer* set_only_peer_aside() noexcept;
  [[gnu::cold]] void await_read(int pe);
  [[gnu::cold]] std::uint64_t await_reply(int pe);

  std::atomic<unsigned> pes_{0};
  Range heap_;
  Range globals_;
  net::Peer* const* lanes_ = nullptr;
  net::Worker* worker_ = nullptr;
  Workers* workers_ = nullptr;
  Context* context_ = nullptr;
  std::size_t longest_ = 0;
  const std::byte* fetched_ = nullptr;
};

}  // namespace twill::comm
