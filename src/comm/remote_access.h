// Operations over the fabric: each goes to its context's worker, and waits as far as it must.
//
// Sizes are not 0. `result` is null for an atomic that does not fetch.
#pragma once

#include <functional>

#include "comm/worker_call.h"

namespace twill::comm::remote {

// For an operation that the worker could not take in one step.
void put_in_steps(Workers& workers, Context& context, Location to, std::span<const std::byte> data,
                  int pe, Mode mode);
void get_in_steps(Workers& workers, Context& context, std::span<std::byte> data, Location from,
                  int pe, Mode mode);
void atomic_in_steps(Workers& workers, Context& context, Location at, Atomic atomic, void* result,
                     int pe, Mode mode);

inline void put(Workers& workers, Context& context, Location to, const void* from, std::size_t size,
                int pe, Mode mode) {
  const std::span data(static_cast<const std::byte*>(from), size);
  if (!WorkerCall(workers, context)->try_put(context, to, data, pe)) [[unlikely]]
    put_in_steps(workers, context, to, data, pe, mode);
}

inline void get(Workers& workers, Context& context, void* to, Location from, std::size_t size,
                int pe, Mode mode) {
  const std::span data(static_cast<std::byte*>(to), size);
  net::Awaited awaited;
  if (const WorkerCall call(workers, context);
      call->try_get(context, data, from, pe, mode, awaited)) [[likely]]
    return mode == Mode::blocking ? call.await(awaited) : void();
  get_in_steps(workers, context, data, from, pe, mode);
}

inline void atomic(Workers& workers, Context& context, Location at, const Atomic& atomic,
                   void* result, int pe, Mode mode) {
  net::Awaited awaited;
  if (const WorkerCall call(workers, context);
      call->try_atomic(context, at, atomic, result, pe, mode, awaited)) [[likely]]
    return mode == Mode::blocking ? call.await(awaited) : void();
  atomic_in_steps(workers, context, at, atomic, result, pe, mode);
}

// `data` may be empty. Nothing is in device memory.
void put_signal(Workers& workers, Context& context, Location to, std::span<const std::byte> data,
                Location flag, const Atomic& signal, int pe, Mode mode);

// Quiet completes the gets.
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

void fence(Workers& workers, Context& context);
inline void quiet(Workers& workers, Context& context) {
  const WorkerCall call(workers, context);
  call.flush(context.touched);
  context.touched.forget_quiet();
}
void quiet_pes(Workers& workers, Context& context, std::span<const int> pes);
// Waits until the sources of the context's puts are free, and forgets them. The context is one
// thread's, and all its other operations are complete.
void release_sources(Workers& workers, Context& context);

// --- For a caller that does not wait, and whose context no other thread uses. Each returns whether
// it is done, and polls if it is not.

template <typename Request>
bool try_finish(Workers& workers, Request& request) {
  const WorkerCall call(workers, workers.shared());
  if (call->advance(request) == net::Status::done) return true;
  call->progress();
  return call->advance(request) == net::Status::done;
}
// `asked` starts at 0. In the end the context's operations are forgotten.
bool try_flush(Workers& workers, Context& context, net::FlushGoal goal, std::size_t& asked);

// --- The messages of collectives, which all go by the shared worker.

// A long payload arrives in pieces, each a message with the same tag. It is free on return.
inline void send_collective(Workers& workers, int pe, net::OutgoingCollective message) {
  WorkerCall(workers, workers.shared()).finish(net::CollectiveSend{pe, message});
}
// The oldest message from `pe` under `key`. Polls once if there is none yet.
inline bool take_collective(Workers& workers, int pe, std::uint64_t key,
                            net::CollectiveMessage& message) {
  workers.poll_others(workers.shared());
  const WorkerCall call(workers, workers.shared());
  if (call->take_collective(pe, key, message)) return true;
  call->progress_while_waiting();
  return call->take_collective(pe, key, message);
}

// --- Shutdown.

// Completes everything that any worker has sent. From then on peers may close.
void drain(Workers& workers);
// Collective, after all PEs have drained. On return the workers may be destroyed.
void quiesce(Workers& workers, const std::function<void()>& barrier);

}  // namespace twill::comm::remote
