// What the C entry points share: how one is defined, and how it turns handles into objects.
#pragma once

#include <exception>

#include "comm/call.h"
#include "net/failure.h"
#include "observe/hook.h"
#include "pshmem.h"
#include "runtime/lifecycle.h"

// A tool may define the shmem_ name itself, and reach the library by the pshmem_ one. A body
// follows. It starts a cache line, or a short routine's speed would depend on where it was linked.
// All that it calls is inlined, as far as a function that is marked noinline.
#define TWILL_ROUTINE(result, routine, parameters)                                             \
  extern "C" result shmem##routine parameters __attribute__((weak, alias("pshmem" #routine))); \
  extern "C" __attribute__((aligned(64), flatten)) result pshmem##routine parameters

// The same for a routine of shmemx.h, which has no second name.
#define TWILL_EXTENSION(result, routine, parameters) \
  extern "C" __attribute__((aligned(64), flatten)) result shmemx##routine parameters

// An F for the shapes of twill/families.h, with a function in place of the generic name. It
// defines the routine as a call of that function, with the routine's name first.
#define TWILL_FORWARD(result, routine, function, parameters, arguments) \
  TWILL_ROUTINE(result, routine, parameters) {                          \
    return function("shmem" #routine, TWILL_UNPACK arguments);          \
  }

// The same, and its shmem_ctx_ form.
#define TWILL_FORWARD_WITH_CTX(result, routine, function, parameters, arguments)              \
  TWILL_FORWARD(result, routine, function, parameters,                                        \
                (SHMEM_CTX_DEFAULT, TWILL_UNPACK arguments))                                  \
  TWILL_FORWARD(result, _ctx##routine, function, (shmem_ctx_t ctx_, TWILL_UNPACK parameters), \
                (ctx_, TWILL_UNPACK arguments))

namespace twill::api {

using Name = const char*;
// A Name with the program's call site. A function that an entry point only jumps to can find that
// itself, so it takes a Name.
using observe::Call;
using observe::Kind;
using observe::Operation;

// No exception crosses the API.
template <typename Body>
auto guarded(Name name, const Body& body) noexcept {
  current_call = name;
  try {
    return body();
  } catch (const std::exception& error) {
    net::end_job_for(error);
  }
}

// Runs `body` with the runtime, which must be initialised.
template <typename Body>
auto with_runtime(Name name, const Body& body) noexcept {
  return guarded(name, [&]() {
    if (runtime::current == nullptr) [[unlikely]]
      runtime::refuse_uninitialized();
    return body(*runtime::current);
  });
}

// For a routine that frees something. Destructors call those, and after shmem_global_exit they
// should run to their end.
template <typename Body>
void releasing(Name name, const Body& body) noexcept {
  if (runtime::current != nullptr || !is_exiting_thread()) with_runtime(name, body);
}

template <typename Body, typename Caller, typename... Arguments>
[[gnu::noinline, gnu::flatten]] auto with_hook(Caller caller, Arguments... arguments) noexcept {
  const Call call(caller);
  return with_runtime(call.name, [&](runtime::Runtime& runtime) {
    return Body{}(runtime, observe::Hook(runtime.router(), call), arguments...);
  });
}

// Runs `body` with the runtime, its router or the hook in its place, and the arguments. `caller` is
// a Name or a Call. `body` captures nothing, so that all stays in registers on both ways.
template <typename Caller, typename Body, typename... Arguments>
auto with_router(Caller caller, Body body, Arguments... arguments) noexcept {
  runtime::Runtime* const runtime = runtime::unobserved;
  if (runtime == nullptr) [[unlikely]]
    return with_hook<Body>(caller, arguments...);
  return guarded(Call(caller).name,
                 [&]() { return body(*runtime, runtime->router(), arguments...); });
}

// For a collective that completes the default context first, if its kind does.
inline Operation collective(Kind kind, Call call, runtime::Runtime& runtime, coll::Group& group) {
  return {.kind = kind, .call = call, .context = &runtime.default_context(), .group = &group};
}

inline runtime::TeamHandle handle_of(shmem_team_t team) {
  return static_cast<runtime::TeamHandle>(reinterpret_cast<std::uintptr_t>(team));
}

inline shmem_team_t team_of(runtime::TeamHandle handle) {
  return reinterpret_cast<shmem_team_t>(handle);
}

// Any context but the predefined ones, which must not have been destroyed.
inline runtime::UserContext& user_context(shmem_ctx_t ctx) {
  if (ctx == SHMEM_CTX_INVALID) [[unlikely]]
    comm::fail("the context is SHMEM_CTX_INVALID");
  auto& context = *reinterpret_cast<runtime::UserContext*>(ctx);
  if (context.pes.size() == 0) [[unlikely]]
    comm::fail("the context was destroyed");
  return context;
}

inline comm::Context& context_of(runtime::Runtime& runtime, shmem_ctx_t ctx) {
  if (ctx == SHMEM_CTX_DEFAULT) [[likely]]
    return runtime.default_context();
  return user_context(ctx);
}

// The job's number for a PE of the context's team.
inline int checked_pe(const comm::Context& context, int pe) {
  if (!context.pes.has_rank(pe)) [[unlikely]] {
    comm::fail("PE ", pe, " is out of range: PEs are numbered from 0 to ", context.pes.size() - 1);
  }
  return context.pes[pe];
}

inline void require_pointer(const void* pointer, const char* what) {
  if (pointer == nullptr) [[unlikely]]
    comm::fail(what, " is NULL");
}

}  // namespace twill::api
