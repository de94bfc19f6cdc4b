// Puts, gets and atomics: inline on mapped memory, and otherwise one call to access.cc.
#pragma once

#include <bit>
#include <type_traits>

#include "api/entry.h"
#include "runtime/fast_path.h"

namespace twill::api {

using comm::Mode;
using runtime::fast_path;

// The slow ways take no more arguments than fit in registers, so that reaching one is a jump.
// Words are bit patterns of the given type.
template <Mode mode>
void put_unmapped(Name name, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                  int pe) noexcept;
template <Mode mode>
void get_unmapped(Name name, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                  int pe) noexcept;
template <typename Word>
void put_word_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word value, int pe) noexcept;
template <typename Word>
Word get_word_unmapped(Name name, shmem_ctx_t ctx, const void* source, int pe) noexcept;
template <typename Word>
void update_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word operand, int pe,
                     AtomicOp op) noexcept;
// With a null `result` it blocks, and returns the old value.
std::uint64_t fetch_unmapped(Call call, shmem_ctx_t ctx, const void* dest, const Atomic& atomic,
                             int pe, void* result) noexcept;

struct SignalledPut {
  void* dest;
  const void* source;
  std::size_t size;
  std::uint64_t* flag;
  std::uint64_t signal;
  int operation;
  Mode mode;
};
void put_signal(Call call, shmem_ctx_t ctx, const SignalledPut& put, int pe) noexcept;

constexpr bool is_signal_operation(int operation) {
  return operation == SHMEM_SIGNAL_SET || operation == SHMEM_SIGNAL_ADD;
}

[[gnu::always_inline]] inline void raise_signal(std::uint64_t* word, std::uint64_t signal,
                                                int operation) {
  if (operation == SHMEM_SIGNAL_SET)
    return std::atomic_ref(*word).store(signal, std::memory_order_release);
  std::atomic_ref(*word).fetch_add(signal);
}

// Strides are in elements.
struct Strides {
  std::size_t element_size;
  std::ptrdiff_t dest;
  std::ptrdiff_t source;
  std::size_t block;
  std::size_t count;

  std::size_t bytes() const { return element_size * block * count; }
  comm::Blocks in_bytes() const;
};
void put_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides,
                 int pe) noexcept;
void get_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides,
                 int pe) noexcept;

// Polls the fabric or yields, if it is time to.
void poll_if_due(const runtime::Runtime& runtime);

template <typename T>
using WordOf = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

// How a slow way returns a T: in the register in which its entry point must, which can thus jump.
template <typename T>
using ResultOf = std::conditional_t<std::is_floating_point_v<T>, T, WordOf<T>>;

// The job's number for the PE, or one that is out of range.
[[gnu::always_inline]] inline int job_pe(shmem_ctx_t ctx, int pe) {
  if (ctx == SHMEM_CTX_DEFAULT) return pe;
  const auto* const context = reinterpret_cast<const runtime::UserContext*>(ctx);
  return context != nullptr && context->pes.has_rank(pe) ? context->pes[pe] : -1;
}

[[gnu::always_inline]] inline bool is_poll_due() {
  return __builtin_expect(fast_path.reads_poll, 0) && --runtime::reads_until_poll < 0;
}

template <typename T>
[[gnu::always_inline]] inline std::byte* mapped_element(shmem_ctx_t ctx, const T* address, int pe) {
  return fast_path.find(address, sizeof(T), job_pe(ctx, pe), fast_path.pes);
}

// Null also if the word is misaligned.
template <typename T>
[[gnu::always_inline]] inline WordOf<T>* mapped_word(shmem_ctx_t ctx, const T* address, int pe) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(T) != 0) [[unlikely]]
    return nullptr;
  return reinterpret_cast<WordOf<T>*>(mapped_element(ctx, address, pe));
}

[[gnu::always_inline]] inline std::byte* mapped_bytes(shmem_ctx_t ctx, const void* address,
                                                      std::size_t size, int pe) {
  return fast_path.find(address, size, job_pe(ctx, pe),
                        fast_path.pes_for_buffers.load(std::memory_order_relaxed));
}

}  // namespace twill::api
