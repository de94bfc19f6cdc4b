// Fence, quiet and locks.
#include "api/access.h"
#include "comm/lock.h"

namespace twill::api {
namespace {

using runtime::Runtime;

// The standard lets these routines take the invalid context.
template <typename Body>
void with_context(Name name, shmem_ctx_t ctx, const Body& body) {
  with_runtime(name, [&](Runtime& runtime) {
    if (ctx != SHMEM_CTX_INVALID) body(runtime.router(), context_of(runtime, ctx));
  });
}

[[gnu::noinline]] void fence(Name name, shmem_ctx_t ctx) {
  with_context(name, ctx,
               [](const comm::Router& router, comm::Context& context) { router.fence(context); });
}

[[gnu::noinline]] void quiet(Name name, shmem_ctx_t ctx) {
  with_context(name, ctx,
               [](const comm::Router& router, comm::Context& context) { router.quiet(context); });
}

void quiet_pes(Name name, shmem_ctx_t ctx, const int* ranks, std::size_t count) {
  with_context(name, ctx, [&](const comm::Router& router, comm::Context& context) {
    if (count == 0) return;
    require_pointer(ranks, "target_pes");
    std::vector<int> pes(ranks, ranks + count);
    for (int& pe : pes) pe = checked_pe(context, pe);
    router.quiet_pes(context, pes);
  });
}

template <typename Use>
auto with_lock(Name name, long* word, Use use) {
  return with_runtime(name, [&](Runtime& runtime) {
    const Location at = runtime.bounds().locate_word(word, sizeof *word, comm::Access::write);
    comm::Lock lock(runtime.router(), runtime.default_context(), at);
    poll_if_due(runtime);
    return (lock.*use)();
  });
}

}  // namespace
}  // namespace twill::api

using namespace twill::api;
using twill::comm::Lock;

TWILL_ROUTINE(void, _fence, ()) {
  if (!fast_path.memory_only.load(std::memory_order_relaxed))
    return fence("shmem_fence", SHMEM_CTX_DEFAULT);
  twill::shm::order_stores();
}

TWILL_ROUTINE(void, _quiet, ()) {
  if (!fast_path.memory_only.load(std::memory_order_relaxed))
    return quiet("shmem_quiet", SHMEM_CTX_DEFAULT);
  twill::shm::complete_stores();
}

TWILL_FORWARD(void, _ctx_fence, fence, (shmem_ctx_t ctx), (ctx))
TWILL_FORWARD(void, _ctx_quiet, quiet, (shmem_ctx_t ctx), (ctx))
TWILL_FORWARD_WITH_CTX(void, _pe_quiet, quiet_pes, (const int* pes, size_t count), (pes, count))
TWILL_FORWARD(void, _set_lock, with_lock, (long* lock), (lock, &Lock::acquire))
TWILL_FORWARD(void, _clear_lock, with_lock, (long* lock), (lock, &Lock::release))
TWILL_FORWARD(int, _test_lock, !with_lock, (long* lock), (lock, &Lock::try_acquire))
