// Puts, gets and atomics over the fabric. Each goes as a direct transfer, or in a batch that the
// target's CPU applies. Small operations to one peer always take effect in program order.
//
// Sizes are not 0. `result` is null for an atomic that does not fetch.
#pragma once

#include "comm/workers.h"

namespace twill::comm::remote {

// For an operation that has not joined an open batch. It may open one.
void put_unbatched(Workers& workers, Context& context, Location to, std::span<const std::byte> data,
                   int pe, Mode mode);
void get_unbatched(Workers& workers, Context& context, std::span<std::byte> data, Location from,
                   int pe, Mode mode);
void atomic_unbatched(Workers& workers, Context& context, Location at, const Atomic& atomic,
                      void* result, int pe, Mode mode);

// `data` may be empty. Nothing is in device memory.
void put_signal(Workers& workers, Context& context, Location to, std::span<const std::byte> data,
                Location flag, const Atomic& signal, int pe, Mode mode);

// The blocks of one call are a burst for certain. Quiet completes the gets.
void put_blocks(Workers& workers, Context& context, Location to, const std::byte* from,
                Blocks blocks, int pe);
void get_blocks(Workers& workers, Context& context, std::byte* to, Location from, Blocks blocks,
                int pe);

// These go in messages that leave at once, and do not wait for a connection. Quiet completes them.
void put_by_message(Workers& workers, Context& context, Location to,
                    std::span<const std::byte> data, int pe,
                    net::EntryKind kind = net::EntryKind::put);
void get_by_message(Workers& workers, Context& context, std::span<std::byte> data, Location from,
                    int pe);

// The way of nearly all operations in a stream. False if there is no open batch with room.
template <typename Add>
[[gnu::always_inline]] inline bool join_batch(Context& context, Location at, int pe,
                                              std::size_t size, net::Room room, const Add& add) {
  constexpr std::uint64_t entries_between_polls = 2048;
  net::Worker* const worker = context.worker.load(std::memory_order_acquire);
  if (worker == nullptr || size > worker->batch_limit()) return false;
  const std::lock_guard lock(worker->lock());
  const net::Way way = worker->peers().find_way(pe);
  if (way.peer == nullptr || (way.hop != 0 && !net::is_routable(at.segment))) return false;
  net::Peer& peer = *way.peer;
  if (!context.touched.contains(peer.pe()) || !peer.batch.fits(room)) return false;
  add(peer, at + way.hop);
  if (worker->aggregator().count(peer.batch) % entries_between_polls == 0) [[unlikely]]
    worker->progress();
  return true;
}

[[gnu::always_inline]] inline void put(Workers& workers, Context& context, Location to,
                                       const void* from, std::size_t size, int pe, Mode mode) {
  const std::span data(static_cast<const std::byte*>(from), size);
  const auto add = [&](net::Peer & peer, Location there) __attribute__((always_inline)) {
    peer.batch.add_put(there, data);
    peer.ordering.note_batched_put();
  };
  if (!join_batch(context, to, pe, size, net::Room::for_put(size), add))
    put_unbatched(workers, context, to, data, pe, mode);
}

[[gnu::always_inline]] inline void get(Workers& workers, Context& context, void* to, Location from,
                                       std::size_t size, int pe, Mode mode) {
  const std::span data(static_cast<std::byte*>(to), size);
  const auto add = [&](net::Peer & peer, Location there) __attribute__((always_inline)) {
    peer.batch.add_get(data, there);
  };
  if (mode == Mode::blocking || !join_batch(context, from, pe, size, net::Room::for_get(size), add))
    get_unbatched(workers, context, data, from, pe, mode);
}

[[gnu::always_inline]] inline void atomic(Workers& workers, Context& context, Location at,
                                          const Atomic& atomic, void* result, int pe, Mode mode) {
  const auto add = [&](net::Peer & peer, Location there) __attribute__((always_inline)) {
    peer.batch.add_atomic(there, atomic, result);
  };
  if (mode == Mode::blocking ||
      !join_batch(context, at, pe, 0, net::Room::for_atomic(atomic, result != nullptr), add))
    atomic_unbatched(workers, context, at, atomic, result, pe, mode);
}

}  // namespace twill::comm::remote
