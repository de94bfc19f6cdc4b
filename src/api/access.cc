#include "api/access.h"

#include "api/tallies.h"

namespace twill::api {
namespace {

using comm::Access;
using observe::OnNode;
using observe::Tally;
using runtime::Runtime;

struct Target {
  comm::Context& context;
  int pe;  // The job's number.
};

[[gnu::always_inline]] inline Target target_of(Runtime& runtime, shmem_ctx_t ctx, int pe) {
  comm::Context& context = context_of(runtime, ctx);
  return {context, checked_pe(context, pe)};
}

// Runs the body with the router, whoever observes.
template <typename Body, typename... Arguments>
[[gnu::noinline]] auto routed(Name name, Arguments... arguments) noexcept {
  return with_runtime(
      name, [&](Runtime & runtime) __attribute__((always_inline)) {
        return Body{}(runtime, runtime.router(), arguments...);
      });
}

// For a body that knows its `side`.
template <typename Body, typename Caller, typename... Arguments>
[[gnu::noinline]] auto observed(Caller caller, Arguments... arguments) noexcept {
  const Side side = Body::side(arguments...);
  if (static_cast<unsigned>(side.pe) < tally_path.pes && side.size != 0) [[likely]] {
    const bool by_fabric = fast_path.heap.by_pe[side.pe] == nullptr;
    if (const Tally tally{caller, side.pe, side.size, by_fabric}) [[likely]]
      return routed<Body>(Call(caller).name, arguments...);
  }
  return with_hook<Body>(caller, arguments...);
}

template <typename Body, typename Caller, typename... Arguments>
[[gnu::always_inline]] inline auto routed_or_observed(Caller caller, Arguments... arguments) {
  Runtime* const runtime = runtime::unobserved;
  if (runtime == nullptr) [[unlikely]]
    return observed<Body>(caller, arguments...);
  return guarded(
      Call(caller).name, [&]() __attribute__((always_inline)) {
        return Body{}(*runtime, runtime->router(), arguments...);
      });
}

template <Mode mode>
struct Put {
  [[gnu::always_inline]] void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx,
                                         void* dest, const void* source, std::size_t size,
                                         int pe) const {
    const auto [context, target] = target_of(runtime, ctx, pe);
    if (size == 0) return;
    const Location to = runtime.bounds().locate(dest, size, Access::write);
    require_pointer(source, "source");
    router.put(context, to, source, size, target, mode);
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, void* dest, const void*,
                                          std::size_t size, int pe) {
    return {dest, size, tallied_pe(ctx, pe)};
  }
};

template <Mode mode>
struct Get {
  [[gnu::always_inline]] void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx,
                                         void* dest, const void* source, std::size_t size,
                                         int pe) const {
    const auto [context, target] = target_of(runtime, ctx, pe);
    if (size == 0) return;
    const Location from = runtime.bounds().locate(source, size, Access::read);
    require_pointer(dest, "dest");
    if (mode == Mode::blocking && runtime.router().node().is_mapped(target)) poll_if_due(runtime);
    router.get(context, dest, from, size, target, mode);
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, void*, const void* source,
                                          std::size_t size, int pe) {
    return {source, size, tallied_pe(ctx, pe)};
  }
};

struct PutWord {
  [[gnu::always_inline]] void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx,
                                         void* dest, auto value, int pe) const {
    Put<Mode::blocking>{}(runtime, router, ctx, dest, &value, sizeof value, pe);
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, void* dest, auto value, int pe) {
    return {dest, sizeof value, tallied_pe(ctx, pe)};
  }
};

template <typename Word>
struct GetWord {
  [[gnu::always_inline]] Word operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx,
                                         const void* source, int pe) const {
    Word value = 0;
    Get<Mode::blocking>{}(runtime, router, ctx, &value, source, sizeof value, pe);
    return value;
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, const void* source, int pe) {
    return {source, sizeof(Word), tallied_pe(ctx, pe)};
  }
};

struct Update {
  [[gnu::always_inline]] void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx,
                                         void* dest, auto operand, int pe, AtomicOp op) const {
    const auto [context, target] = target_of(runtime, ctx, pe);
    const Location at = runtime.bounds().locate_word(dest, sizeof operand, Access::write);
    router.atomic(context, at, {op, sizeof operand, operand}, nullptr, target, Mode::nonblocking);
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, void* dest, auto operand, int pe,
                                          AtomicOp) {
    return {dest, sizeof operand, tallied_pe(ctx, pe)};
  }
};

struct Fetch {
  [[gnu::always_inline]] std::uint64_t operator()(Runtime& runtime, const auto& router,
                                                  shmem_ctx_t ctx, const void* dest,
                                                  const Atomic* atomic, int pe,
                                                  void* result) const {
    const auto [context, target] = target_of(runtime, ctx, pe);
    const Access access = atomic->op == AtomicOp::fetch ? Access::read : Access::write;
    const Location at = runtime.bounds().locate_word(dest, atomic->size, access);
    if (runtime.router().node().is_mapped(target)) poll_if_due(runtime);
    if (result == nullptr) return router.fetch(context, at, *atomic, target);
    router.atomic(context, at, *atomic, result, target, Mode::nonblocking);
    return 0;
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, const void* dest, const Atomic* atomic,
                                          int pe, void*) {
    return {dest, atomic->size, tallied_pe(ctx, pe)};
  }
};

struct PutSignal {
  [[gnu::always_inline]] void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx,
                                         const SignalledPut* put, int pe) const {
    const auto& [dest, source, size, flag, signal, operation, mode] = *put;
    const auto [context, target] = target_of(runtime, ctx, pe);
    if (!is_signal_operation(operation)) {
      comm::fail("the signal operation ", operation,
                 " is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD");
    }
    const Location to = size == 0 ? Location{} : runtime.bounds().locate(dest, size, Access::write);
    if (size != 0) require_pointer(source, "source");
    const Atomic update{operation == SHMEM_SIGNAL_SET ? AtomicOp::swap : AtomicOp::add,
                        sizeof signal, signal};
    router.put_signal(context, to, source, size,
                      runtime.bounds().locate_word(flag, sizeof signal, Access::write), update,
                      target, mode);
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, const SignalledPut* put, int pe) {
    return {put->dest, put->size, tallied_pe(ctx, pe)};
  }
};

struct PutStrided {
  void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx, void* dest,
                  const void* source, const Strides* strides, int pe) const {
    const auto [context, target] = target_of(runtime, ctx, pe);
    const comm::Blocks blocks = strides->in_bytes();
    if (blocks.size == 0 || blocks.count == 0) return;
    const Location to = runtime.bounds().locate_blocks(dest, blocks.size, blocks.count,
                                                       blocks.dest_stride, Access::write);
    require_pointer(source, "source");
    router.put_blocks(context, to, source, blocks, target);
  }
  static Side side(shmem_ctx_t ctx, void* dest, const void*, const Strides* strides, int pe) {
    return {dest, strides->bytes(), tallied_pe(ctx, pe)};
  }
};

struct GetStrided {
  void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx, void* dest,
                  const void* source, const Strides* strides, int pe) const {
    const auto [context, target] = target_of(runtime, ctx, pe);
    const comm::Blocks blocks = strides->in_bytes();
    if (blocks.size == 0 || blocks.count == 0) return;
    const Location from = runtime.bounds().locate_blocks(source, blocks.size, blocks.count,
                                                         blocks.source_stride, Access::read);
    require_pointer(dest, "dest");
    poll_if_due(runtime);
    router.get_blocks(context, dest, from, blocks, target);
  }
  static Side side(shmem_ctx_t ctx, void*, const void* source, const Strides* strides, int pe) {
    return {source, strides->bytes(), tallied_pe(ctx, pe)};
  }
};

}  // namespace

void poll_if_due(const Runtime& runtime) {
  if (!is_poll_due()) return;
  runtime::reads_until_poll = 256;
  runtime.router().poll_or_yield();
}

template <Mode mode>
void put_unmapped(Name name, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                  int pe) noexcept {
  if (runtime::unobserved != nullptr) return routed<Put<mode>>(name, ctx, dest, source, size, pe);
  const Side side{dest, size, tallied_pe(ctx, pe)};
  if (std::byte* const mapped = tallied_memory(side, source); mapped != nullptr && size != 0) {
    if (const Tally tally{name, side.pe, size, false}) [[likely]]
      return shm::copy(mapped, source, size);
  }
  observed<Put<mode>>(name, ctx, dest, source, size, pe);
}

template <Mode mode>
void get_unmapped(Name name, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                  int pe) noexcept {
  if (runtime::unobserved != nullptr) return routed<Get<mode>>(name, ctx, dest, source, size, pe);
  const Side side{source, size, tallied_pe(ctx, pe)};
  const std::byte* const mapped = tallied_memory(side, dest);
  if (mapped != nullptr && size != 0 && (mode != Mode::blocking || !is_poll_due())) [[likely]] {
    if (const Tally tally{name, side.pe, size, false}) [[likely]] {
      shm::copy(dest, mapped, size);
      return shm::order_loads();
    }
  }
  observed<Get<mode>>(name, ctx, dest, source, size, pe);
}

template <typename Word>
void put_word_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word value, int pe) noexcept {
  if (runtime::unobserved != nullptr) return routed<PutWord>(name, ctx, dest, value, pe);
  const Side side{dest, sizeof value, tallied_pe(ctx, pe)};
  if (std::byte* const mapped = tallied_memory(side)) [[likely]] {
    if (const Tally tally{name, OnNode<Word>{side.pe}}) [[likely]]
      return shm::copy_word<Word>(mapped, &value);
  }
  observed<PutWord>(name, ctx, dest, value, pe);
}

template <typename Word>
Word get_word_unmapped(Name name, shmem_ctx_t ctx, const void* source, int pe) noexcept {
  if (runtime::unobserved != nullptr) return routed<GetWord<Word>>(name, ctx, source, pe);
  const Side side{source, sizeof(Word), tallied_pe(ctx, pe)};
  const std::byte* const mapped = tallied_memory(side);
  if (mapped != nullptr && !is_poll_due()) [[likely]] {
    if (const Tally tally{name, OnNode<Word>{side.pe}}) [[likely]] {
      Word value;
      shm::copy_word<Word>(&value, mapped);
      shm::order_loads();
      return value;
    }
  }
  return observed<GetWord<Word>>(name, ctx, source, pe);
}

template <typename Word>
void update_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word operand, int pe,
                     AtomicOp op) noexcept {
  routed_or_observed<Update>(name, ctx, dest, operand, pe, op);
}

std::uint64_t fetch_unmapped(Call call, shmem_ctx_t ctx, const void* dest, const Atomic& atomic,
                             int pe, void* result) noexcept {
  return routed_or_observed<Fetch>(call, ctx, dest, &atomic, pe, result);
}

void put_signal(Call call, shmem_ctx_t ctx, const SignalledPut& put, int pe) noexcept {
  if (runtime::unobserved != nullptr) return routed<PutSignal>(call.name, ctx, &put, pe);
  const int target = tallied_pe(ctx, pe);
  std::byte* const mapped = tallied_memory({put.dest, put.size, target}, put.source);
  auto* const flag =
      as_aligned<std::uint64_t>(tallied_memory({put.flag, sizeof *put.flag, target}));
  if (mapped != nullptr && flag != nullptr && is_signal_operation(put.operation)) [[likely]] {
    if (const Tally tally{call, target, put.size, false}) [[likely]] {
      shm::copy(mapped, put.source, put.size);
      return raise_signal(flag, put.signal, put.operation);
    }
  }
  observed<PutSignal>(call, ctx, &put, pe);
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
  routed_or_observed<PutStrided>(call, ctx, dest, source, &strides, pe);
}

void get_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides,
                 int pe) noexcept {
  routed_or_observed<GetStrided>(call, ctx, dest, source, &strides, pe);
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
template float get_word_unmapped(Name, shmem_ctx_t, const void*, int) noexcept;
template double get_word_unmapped(Name, shmem_ctx_t, const void*, int) noexcept;
template void update_unmapped(Name, shmem_ctx_t, void*, std::uint32_t, int, AtomicOp) noexcept;
template void update_unmapped(Name, shmem_ctx_t, void*, std::uint64_t, int, AtomicOp) noexcept;

}  // namespace twill::api
