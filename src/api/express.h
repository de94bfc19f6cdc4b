// Where an operation goes that is not on mapped memory: to the express path if the job has one, and
// from there or else to its namesake in access.h.
#pragma once

#include "api/access.h"

namespace twill::api {

using runtime::express;

// These are for the default context. Their arguments stay where the entry point has them.
template <Mode mode>
void put_express(void* dest, const void* source, std::size_t size, int pe, Name name) noexcept;
void get_express(void* dest, const void* source, std::size_t size, int pe, Name name) noexcept;
template <typename Word>
void put_word_after_quiet(void* dest, Word value, int pe, Name name) noexcept;
template <typename Word>
void put_word_express(void* dest, Word value, int pe, Name name) noexcept;
template <typename Word>
Word get_word_express(const void* source, int pe, Name name) noexcept;

[[gnu::always_inline]] inline bool may_go_express(shmem_ctx_t ctx, int pe) {
  return ctx == SHMEM_CTX_DEFAULT && express.reaches(pe);
}

template <Mode mode>
[[gnu::always_inline]] inline void put_remote(Name name, shmem_ctx_t ctx, void* dest,
                                              const void* source, std::size_t size, int pe) {
  if (may_go_express(ctx, pe)) return put_express<mode>(dest, source, size, pe, name);
  put_unmapped<mode>(name, ctx, dest, source, size, pe);
}

template <Mode mode>
[[gnu::always_inline]] inline void get_remote(Name name, shmem_ctx_t ctx, void* dest,
                                              const void* source, std::size_t size, int pe) {
  if (mode == Mode::blocking && may_go_express(ctx, pe))
    return get_express(dest, source, size, pe, name);
  get_unmapped<mode>(name, ctx, dest, source, size, pe);
}

template <typename Word>
[[gnu::always_inline]] inline void put_word_remote(Name name, shmem_ctx_t ctx, void* dest,
                                                   Word value, int pe) {
  if (may_go_express(ctx, pe)) {
    if (express.is_after_quiet()) return put_word_after_quiet(dest, value, pe, name);
    if (express.expects_put()) return put_word_express(dest, value, pe, name);
  }
  put_word_unmapped(name, ctx, dest, value, pe);
}

template <typename Word>
[[gnu::always_inline]] inline Word get_word_remote(Name name, shmem_ctx_t ctx, const void* source,
                                                   int pe) {
  if (may_go_express(ctx, pe)) return get_word_express<Word>(source, pe, name);
  return get_word_unmapped<Word>(name, ctx, source, pe);
}

// A blocking atomic.
template <AtomicOp op, typename Result, typename Word>
[[gnu::noinline]] Result fetch_word_express(const void* dest, Word value, int pe, Word expected,
                                            Name name) noexcept {
  std::uint64_t old = 0;
  const auto fetch = [&]() __attribute__((always_inline)) {
    return express.fetch(dest, {op, sizeof value, value, expected}, pe, old);
  };
  if (reinterpret_cast<std::uintptr_t>(dest) % sizeof value == 0 && guarded(name, fetch))
    return std::bit_cast<Result>(static_cast<Word>(old));
  return std::bit_cast<Result>(static_cast<Word>(fetch_unmapped(
      name, SHMEM_CTX_DEFAULT, dest, {op, sizeof value, value, expected}, pe, nullptr)));
}

}  // namespace twill::api
