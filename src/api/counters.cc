// Twill's counters, and those of Sandia OpenSHMEM. They count what a worker gives to the fabric, so
// an operation that stays on the node or joins a batch pays nothing for them.
#include "api/entry.h"
#include "comm/worker_call.h"
#include "shmemx.h"

namespace twill::api {
namespace {

using net::CompletionCounts;
using net::Counter;

enum class Completions : bool { as_last_seen, updated };

CompletionCounts::Counts issued_by(const comm::WorkerCall& call) {
  const net::Counters counters = call->counters();
  return {counters[Counter::writes], counters[Counter::reads]};
}

// Asks for the proofs that quiet would, but does not wait for them.
void set_checkpoint(comm::WorkerCall& call) {
  call->aggregator().send_all();
  const CompletionCounts::Counts issued = issued_by(call);
  std::vector<CompletionCounts::Awaited> awaited;
  // By index, since a retry may add peers.
  for (std::size_t i = 0; i < call->peers().all().size(); ++i) {
    net::Peer& peer = *call->peers().all()[i];
    if (peer.ordering.is_quiet()) continue;
    call.retry(peer, [&] { return call->aggregator().request_ack(peer); });
    const std::uint64_t batches = peer.ordering.all_batches().batches;
    call.retry(peer, [&] {
      return !peer.ordering.has_unproven_writes() || call->transfers().post_flush(peer);
    });
    awaited.push_back({&peer, {peer.ordering.all_transfers().transfers, batches}});
  }
  call->completions().set_checkpoint(issued, awaited);
}

std::uint64_t total(const runtime::Runtime& runtime, Counter counter) {
  comm::Workers* const workers = runtime.router().workers();
  return workers == nullptr ? 0 : workers->count(counter);
}

shmemx_pcntr_t counters_of(runtime::Runtime& runtime, shmem_ctx_t ctx, Completions completions) {
  comm::Context& context = context_of(runtime, ctx);
  comm::Workers* const workers = runtime.router().workers();
  // A question alone does not earn a private context a worker.
  if (workers == nullptr || (context.is_private && context.worker == nullptr)) return {};
  // A program may spin on a counter.
  if (completions == Completions::updated) runtime.router().poll_or_yield();
  comm::WorkerCall call(*workers, context);
  // An open batch would otherwise hide operations that are not complete.
  call->aggregator().send_all();
  if (completions == Completions::updated) {
    call->progress();
    if (call->completions().advance()) set_checkpoint(call);
    call->completions().advance();
  }
  const auto issued = issued_by(call);
  const auto completed = call->completions().completed();
  return {issued.writes, issued.reads, completed.writes, completed.reads, 0};
}

void read_counter(Name name, shmem_ctx_t ctx, std::uint64_t* value,
                  std::uint64_t shmemx_pcntr_t::*counter, Completions completions) {
  with_runtime(name, [&](runtime::Runtime& runtime) {
    require_pointer(value, "the pointer for the result");
    *value = counters_of(runtime, ctx, completions).*counter;
  });
}

}  // namespace
}  // namespace twill::api

using namespace twill::api;

uint64_t shmemx_messages_sent() {
  return with_runtime(
      __func__, [](twill::runtime::Runtime& runtime) { return total(runtime, Counter::posts); });
}

const char* shmemx_counter(int index, uint64_t* value) {
  return with_runtime(__func__, [&](twill::runtime::Runtime& runtime) -> const char* {
    require_pointer(value, "the pointer for the result");
    const auto& names = twill::net::Counters::names;
    if (index < 0 || index >= std::ssize(names)) return nullptr;
    *value = total(runtime, static_cast<Counter>(index));
    return names[static_cast<std::size_t>(index)];
  });
}

void shmemx_pcntr_get_issued_write(shmem_ctx_t ctx, uint64_t* value) {
  read_counter(__func__, ctx, value, &shmemx_pcntr_t::pending_put, Completions::as_last_seen);
}

void shmemx_pcntr_get_issued_read(shmem_ctx_t ctx, uint64_t* value) {
  read_counter(__func__, ctx, value, &shmemx_pcntr_t::pending_get, Completions::as_last_seen);
}

void shmemx_pcntr_get_completed_write(shmem_ctx_t ctx, uint64_t* value) {
  read_counter(__func__, ctx, value, &shmemx_pcntr_t::completed_put, Completions::updated);
}

void shmemx_pcntr_get_completed_read(shmem_ctx_t ctx, uint64_t* value) {
  read_counter(__func__, ctx, value, &shmemx_pcntr_t::completed_get, Completions::updated);
}

void shmemx_pcntr_get_completed_target(uint64_t* value) {
  with_runtime(__func__, [&](twill::runtime::Runtime& runtime) {
    require_pointer(value, "the pointer for the result");
    runtime.router().poll_or_yield();
    *value = total(runtime, Counter::applied_batches);
  });
}

void shmemx_pcntr_get_all(shmem_ctx_t ctx, shmemx_pcntr_t* counters) {
  with_runtime(__func__, [&](twill::runtime::Runtime& runtime) {
    require_pointer(counters, "the pointer for the result");
    *counters = counters_of(runtime, ctx, Completions::updated);
    counters->target = total(runtime, Counter::applied_batches);
  });
}
