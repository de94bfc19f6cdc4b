// How a profile counts a call without the hook.
//
// On a node that may add only a few nanoseconds. So the function that an entry point jumps to tries
// it first, and jumps on to what needs a stack frame.
#pragma once

#include "api/access.h"
#include "runtime/tally_path.h"

namespace twill::api {

using runtime::tally_path;

// The symmetric side of a transfer.
struct Side {
  const void* address;
  std::size_t size;
  int pe;  // The job's number.
};

// job_pe, with the default context's way laid out straight.
[[gnu::always_inline]] inline int tallied_pe(shmem_ctx_t ctx, int pe) {
  return __builtin_expect(static_cast<long>(ctx == SHMEM_CTX_DEFAULT), 1) != 0 ? pe
                                                                               : job_pe(ctx, pe);
}

// Null unless a profile may count a call here that needs no local buffer.
[[gnu::always_inline]] inline std::byte* tallied_memory(const Side& side) {
  return fast_path.find(side.address, side.size, side.pe, tally_path.pes);
}

// The same for a call that has one.
[[gnu::always_inline]] inline std::byte* tallied_memory(const Side& side, const void* local) {
  if (local == nullptr) [[unlikely]]
    return nullptr;
  return fast_path.find(side.address, side.size, side.pe,
                        tally_path.pes_for_buffers.load(std::memory_order_relaxed));
}

template <typename Word>
[[gnu::always_inline]] inline Word* as_aligned(std::byte* mapped) {
  return reinterpret_cast<std::uintptr_t>(mapped) % sizeof(Word) == 0
             ? reinterpret_cast<Word*>(mapped)
             : nullptr;
}

}  // namespace twill::api
