// Puts and gets of all types and sizes.
#include "api/express.h"

namespace twill::api {
namespace {

using comm::byte_count;

template <typename T>
[[gnu::always_inline]] inline void put_value(Name name, shmem_ctx_t ctx, T* dest, T value, int pe) {
  if (std::byte* const mapped = mapped_element(ctx, dest, pe)) [[likely]] {
    std::memcpy(mapped, &value, sizeof value);
  } else if constexpr (sizeof(T) == sizeof(WordOf<T>)) {
    put_word_remote(name, ctx, dest, std::bit_cast<WordOf<T>>(value), pe);
  } else {
    put_unmapped<Mode::blocking>(name, ctx, dest, &value, sizeof value, pe);
  }
}

template <typename T>
[[gnu::always_inline]] inline T get_value(Name name, shmem_ctx_t ctx, const T* source, int pe) {
  T value;
  const std::byte* const mapped = mapped_element(ctx, source, pe);
  if (mapped != nullptr && !is_poll_due()) [[likely]] {
    std::memcpy(&value, mapped, sizeof value);
    shm::order_loads();
  } else if constexpr (sizeof(T) == sizeof(WordOf<T>)) {
    return std::bit_cast<T>(get_word_remote<ResultOf<T>>(name, ctx, source, pe));
  } else {
    get_unmapped<Mode::blocking>(name, ctx, &value, source, sizeof value, pe);
  }
  return value;
}

template <Mode mode>
[[gnu::always_inline]] inline void put_bytes(Name name, shmem_ctx_t ctx, void* dest,
                                             const void* source, std::size_t size, int pe) {
  std::byte* const mapped = mapped_bytes(ctx, dest, size, pe);
  if (mapped != nullptr && source != nullptr) [[likely]]
    return shm::copy(mapped, source, size);
  put_remote<mode>(name, ctx, dest, source, size, pe);
}

template <Mode mode>
[[gnu::always_inline]] inline void get_bytes(Name name, shmem_ctx_t ctx, void* dest,
                                             const void* source, std::size_t size, int pe) {
  const std::byte* const mapped = mapped_bytes(ctx, source, size, pe);
  if (mapped == nullptr || dest == nullptr || (mode == Mode::blocking && is_poll_due()))
      [[unlikely]] {
    return get_remote<mode>(name, ctx, dest, source, size, pe);
  }
  shm::copy(dest, mapped, size);
  shm::order_loads();
}

// A single element has a way of its own, on which the size is a constant.
template <std::size_t element, auto transfer>
[[gnu::always_inline]] inline void contiguous(Name name, shmem_ctx_t ctx, void* dest,
                                              const void* source, std::size_t count, int pe) {
  if (element >= 4 && count == 1) [[likely]]
    return transfer(name, ctx, dest, source, element, pe);
  transfer(name, ctx, dest, source, byte_count(count, element), pe);
}

template <std::size_t element, Mode mode>
[[gnu::always_inline]] inline void put_with_signal(Name name, shmem_ctx_t ctx, void* dest,
                                                   const void* source, std::size_t count,
                                                   std::uint64_t* flag, std::uint64_t signal,
                                                   int operation, int pe) {
  const std::size_t size = byte_count(count, element);
  std::byte* const mapped = mapped_bytes(ctx, dest, size, pe);
  auto* const word = mapped_word(ctx, flag, pe);
  if (mapped == nullptr || word == nullptr || source == nullptr || !is_signal_operation(operation))
      [[unlikely]] {
    return put_signal(name, ctx, {dest, source, size, flag, signal, operation, mode}, pe);
  }
  shm::copy(mapped, source, size);
  raise_signal(word, signal, operation);
}

template <std::size_t element, auto transfer>
void blocks(Call call, shmem_ctx_t ctx, void* dest, const void* source, std::ptrdiff_t dest_stride,
            std::ptrdiff_t source_stride, std::size_t block, std::size_t count, int pe) {
  transfer(call, ctx, dest, source, {element, dest_stride, source_stride, block, count}, pe);
}

template <std::size_t element, auto transfer>
void strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, std::ptrdiff_t dest_stride,
             std::ptrdiff_t source_stride, std::size_t count, int pe) {
  transfer(call, ctx, dest, source, {element, dest_stride, source_stride, 1, count}, pe);
}

}  // namespace
}  // namespace twill::api

using namespace twill::api;

#define DEFINE TWILL_FORWARD_WITH_CTX

#define CONTIGUOUS(T, bytes, put_name, get_name)                                                 \
  TWILL_SHAPE_COPY(DEFINE, T, put_name, (contiguous<bytes, put_bytes<Mode::blocking>>))          \
  TWILL_SHAPE_COPY(DEFINE, T, get_name, (contiguous<bytes, get_bytes<Mode::blocking>>))          \
  TWILL_SHAPE_COPY(DEFINE, T, put_name##_nbi, (contiguous<bytes, put_bytes<Mode::nonblocking>>)) \
  TWILL_SHAPE_COPY(DEFINE, T, get_name##_nbi, (contiguous<bytes, get_bytes<Mode::nonblocking>>)) \
  TWILL_SHAPE_SIGNAL(DEFINE, T, put_name##_signal, (put_with_signal<bytes, Mode::blocking>))     \
  TWILL_SHAPE_SIGNAL(DEFINE, T, put_name##_signal_nbi, (put_with_signal<bytes, Mode::nonblocking>))

#define STRIDED(T, bytes, prefix, suffix)                                              \
  TWILL_SHAPE_STRIDED(DEFINE, T, prefix##_iput##suffix, (strided<bytes, put_strided>)) \
  TWILL_SHAPE_STRIDED(DEFINE, T, prefix##_iget##suffix, (strided<bytes, get_strided>)) \
  TWILL_SHAPE_BLOCKS(DEFINE, T, prefix##_ibput##suffix, (blocks<bytes, put_strided>))  \
  TWILL_SHAPE_BLOCKS(DEFINE, T, prefix##_ibget##suffix, (blocks<bytes, get_strided>))

#define TYPED(name, T, unused)                                \
  TWILL_SHAPE_UPDATE(DEFINE, T, void, _##name##_p, put_value) \
  TWILL_SHAPE_READ(DEFINE, T, _##name##_g, get_value)         \
  CONTIGUOUS(T, sizeof(T), _##name##_put, _##name##_get)      \
  STRIDED(T, sizeof(T), _##name, )
#define SIZED_CONTIGUOUS(suffix, bytes, unused) CONTIGUOUS(void, bytes, _put##suffix, _get##suffix)
#define SIZED_STRIDED(suffix, bytes, unused) STRIDED(void, bytes, , suffix)

TWILL_RMA_TYPES(TYPED, _)
TWILL_CONTIGUOUS_SIZES(SIZED_CONTIGUOUS, _)
TWILL_STRIDED_SIZES(SIZED_STRIDED, _)
