#include "api/access.h"

namespace twill::api {
namespace {

using comm::Access;
using runtime::Runtime;

// Runs `body` with the runtime, the router, the context and the job's number for the PE.
template <typename Body>
[[gnu::always_inline]] inline auto with_target(Call call, shmem_ctx_t ctx, int pe,
                                               const Body& body) {
  return with_router(
      call, [=](Runtime & runtime, const auto& router) __attribute__((always_inline)) {
        comm::Context& context = context_of(runtime, ctx);
        return body(runtime, router, context, checked_pe(context, pe));
      });
}

[[gnu::always_inline]] inline void put(Name name, shmem_ctx_t ctx, void* dest, const void* source,
                                       std::size_t size, int pe, Mode mode) {
  with_target(
      name, ctx, pe,
      [=](Runtime & runtime, const auto& router, comm::Context& context, int target)
          __attribute__((always_inline)) {
            if (size == 0) return;
            const Location to = runtime.bounds().locate(dest, size, Access::write);
            require_pointer(source, "source");
            router.put(context, to, source, size, target, mode);
          });
}

[[gnu::always_inline]] inline void get(Name name, shmem_ctx_t ctx, void* dest, const void* source,
                                       std::size_t size, int pe, Mode mode) {
  with_target(
      name, ctx, pe,
      [=](Runtime & runtime, const auto& router, comm::Context& context, int target)
          __attribute__((always_inline)) {
            if (size == 0) return;
            const Location from = runtime.bounds().locate(source, size, Access::read);
            require_pointer(dest, "dest");
            if (mode == Mode::blocking && runtime.router().node().is_mapped(target))
              poll_if_due(runtime);
            router.get(context, dest, from, size, target, mode);
          });
}

}  // namespace

void poll_if_due(const Runtime& runtime) {
  if (!is_poll_due()) return;
  runtime::reads_until_poll = 256;
  runtime.router().poll_or_yield();
}

template <Mode mode>
void put_unmapped(Name name, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                  int pe) noexcept {
  put(name, ctx, dest, source, size, pe, mode);
}

template <Mode mode>
void get_unmapped(Name name, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                  int pe) noexcept {
  get(name, ctx, dest, source, size, pe, mode);
}

template <typename Word>
void put_word_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word value, int pe) noexcept {
  put(name, ctx, dest, &value, sizeof value, pe, Mode::blocking);
}

template <typename Word>
Word get_word_unmapped(Name name, shmem_ctx_t ctx, const void* source, int pe) noexcept {
  Word value = 0;
  get_unmapped<Mode::blocking>(name, ctx, &value, source, sizeof value, pe);
  return value;
}

template <typename Word>
void update_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word operand, int pe,
                     AtomicOp op) noexcept {
  with_target(
      name, ctx, pe,
      [=](Runtime & runtime, const auto& router, comm::Context& context, int target)
          __attribute__((always_inline)) {
            const Location at = runtime.bounds().locate_word(dest, sizeof operand, Access::write);
            router.atomic(context, at, {op, sizeof operand, operand}, nullptr, target,
                          Mode::nonblocking);
          });
}

std::uint64_t fetch_unmapped(Call call, shmem_ctx_t ctx, const void* dest, const Atomic& atomic,
                             int pe, void* result) noexcept {
  return with_target(
      call, ctx, pe,
      [ =, &atomic ](Runtime & runtime, const auto& router, comm::Context& context, int target)
          __attribute__((always_inline)) {
            const Access access = atomic.op == AtomicOp::fetch ? Access::read : Access::write;
            const Location at = runtime.bounds().locate_word(dest, atomic.size, access);
            if (runtime.router().node().is_mapped(target)) poll_if_due(runtime);
            if (result == nullptr) return router.fetch(context, at, atomic, target);
            router.atomic(context, at, atomic, result, target, Mode::nonblocking);
            return std::uint64_t{0};
          });
}

void put_signal(Call call, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                std::uint64_t* flag, std::uint64_t signal, int operation, int pe,
                Mode mode) noexcept {
  with_target(
      call, ctx, pe,
      [=](Runtime & runtime, const auto& router, comm::Context& context, int target)
          __attribute__((always_inline)) {
            if (operation != SHMEM_SIGNAL_SET && operation != SHMEM_SIGNAL_ADD) {
              comm::fail("the signal operation ", operation,
                         " is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD");
            }
            const Location to =
                size == 0 ? Location{} : runtime.bounds().locate(dest, size, Access::write);
            if (size != 0) require_pointer(source, "source");
            const Atomic update{operation == SHMEM_SIGNAL_SET ? AtomicOp::swap : AtomicOp::add,
                                sizeof signal, signal};
            router.put_signal(context, to, source, size,
                              runtime.bounds().locate_word(flag, sizeof signal, Access::write),
                              update, target, mode);
          });
}

comm::Blocks Strides::in_bytes() const {
  comm::Blocks blocks{comm::byte_count(block, element_size), count, 0, 0};
  if (count > 1 && (__builtin_mul_overflow(dest, element_size, &blocks.dest_stride) ||
                    __builtin_mul_overflow(source, element_size, &blocks.source_stride))) {
    comm::fail("the strides ", dest, " and ", source, " reach beyond any memory");
  }
  return blocks;
}

void put_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides,
                 int pe) noexcept {
  with_target(
      call, ctx, pe,
      [=, &strides](Runtime& runtime, const auto& router, comm::Context& context, int target) {
        const comm::Blocks blocks = strides.in_bytes();
        if (blocks.size == 0 || blocks.count == 0) return;
        const Location to = runtime.bounds().locate_blocks(dest, blocks.size, blocks.count,
                                                           blocks.dest_stride, Access::write);
        require_pointer(source, "source");
        router.put_blocks(context, to, source, blocks, target);
      });
}

void get_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides,
                 int pe) noexcept {
  with_target(
      call, ctx, pe,
      [=, &strides](Runtime& runtime, const auto& router, comm::Context& context, int target) {
        const comm::Blocks blocks = strides.in_bytes();
        if (blocks.size == 0 || blocks.count == 0) return;
        const Location from = runtime.bounds().locate_blocks(source, blocks.size, blocks.count,
                                                             blocks.source_stride, Access::read);
        require_pointer(dest, "dest");
        poll_if_due(runtime);
        router.get_blocks(context, dest, from, blocks, target);
      });
}

template decltype(put_unmapped<Mode::blocking>) put_unmapped<Mode::blocking>;
template decltype(put_unmapped<Mode::blocking>) put_unmapped<Mode::nonblocking>;
template decltype(get_unmapped<Mode::blocking>) get_unmapped<Mode::blocking>;
template decltype(get_unmapped<Mode::blocking>) get_unmapped<Mode::nonblocking>;
template void put_word_unmapped(Name, shmem_ctx_t, void*, std::uint8_t, int) noexcept;
template void put_word_unmapped(Name, shmem_ctx_t, void*, std::uint16_t, int) noexcept;
template void put_word_unmapped(Name, shmem_ctx_t, void*, std::uint32_t, int) noexcept;
template void put_word_unmapped(Name, shmem_ctx_t, void*, std::uint64_t, int) noexcept;
template std::uint8_t get_word_unmapped(Name, shmem_ctx_t, const void*, int) noexcept;
template std::uint16_t get_word_unmapped(Name, shmem_ctx_t, const void*, int) noexcept;
template std::uint32_t get_word_unmapped(Name, shmem_ctx_t, const void*, int) noexcept;
template std::uint64_t get_word_unmapped(Name, shmem_ctx_t, const void*, int) noexcept;
template void update_unmapped(Name, shmem_ctx_t, void*, std::uint32_t, int, AtomicOp) noexcept;
template void update_unmapped(Name, shmem_ctx_t, void*, std::uint64_t, int, AtomicOp) noexcept;

}  // namespace twill::api
