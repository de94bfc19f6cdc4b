// Fence, quiet and locks.
#include "api/access.h"
#include "comm/lock.h"

namespace twill::api {
namespace {

using runtime::Runtime;

// The standard lets these routines take the invalid context.
template <typename Body>
[[gnu::always_inline]] inline void with_context(Call call, shmem_ctx_t ctx, const Body& body) {
  with_router(call, [=](Runtime& runtime, const auto& router) {
    if (ctx != SHMEM_CTX_INVALID) body(router, context_of(runtime, ctx));
  });
}

[[gnu::noinline]] void fence(Name name, shmem_ctx_t ctx) {
  with_context(name, ctx,
               [](const auto& router, comm::Context& context) { router.fence(context); });
}

[[gnu::noinline]] void quiet(Name name, shmem_ctx_t ctx) {
  with_context(name, ctx,
               [](const auto& router, comm::Context& context) { router.quiet(context); });
}

void quiet_pes(Call call, shmem_ctx_t ctx, const int* ranks, std::size_t count) {
  with_context(call, ctx, [=](const auto& router, comm::Context& context) {
    if (count == 0) return;
    require_pointer(ranks, "target_pes");
    std::vector<int> pes(ranks, ranks + count);
    for (int& pe : pes) pe = checked_pe(context, pe);
    router.quiet_pes(context, pes);
  });
}

// `use` returns whether it has done what it was for.
template <typename Use>
bool with_lock(Call call, Kind kind, long* word, const Use& use) {
  return with_runtime(call.name, [&](Runtime& runtime) {
    const Location at = runtime.bounds().locate_word(word, sizeof *word, comm::Access::write);
    comm::Lock lock(runtime.router(), runtime.default_context(), at);
    poll_if_due(runtime);
    auto observation = observe::begin([&] {
      return Operation{kind, call, &runtime.default_context(), -1, at};
    });
    const bool is_done = use(lock);
    if (observation) observation->end(is_done);
    return is_done;
  });
}

void set_lock(Call call, long* word) {
  with_lock(call, Kind::lock, word, [](comm::Lock& lock) { return lock.acquire(), true; });
}

void clear_lock(Call call, long* word) {
  with_lock(call, Kind::unlock, word, [](comm::Lock& lock) { return lock.release(), true; });
}

int test_lock(Call call, long* word) {
  return with_lock(call, Kind::lock, word, [](comm::Lock& lock) { return lock.try_acquire(); }) ? 0
                                                                                                : 1;
}

}  // namespace
}  // namespace twill::api

using namespace twill::api;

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
TWILL_FORWARD(void, _set_lock, set_lock, (long* lock), (lock))
TWILL_FORWARD(void, _clear_lock, clear_lock, (long* lock), (lock))
TWILL_FORWARD(int, _test_lock, test_lock, (long* lock), (lock))
