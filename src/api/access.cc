#include "api/access.h"

#include <climits>

#include "observe/tally_path.h"

namespace twill::api {
namespace {

using comm::Access;
using observe::tally_path;
using runtime::Runtime;

struct Target {
  comm::Context& context;
  int pe;  // The job's number.
};

[[gnu::always_inline]] inline Target target_of(Runtime& runtime, shmem_ctx_t ctx, int pe) {
  comm::Context& context = context_of(runtime, ctx);
  return {context, checked_pe(context, pe)};
}

// The symmetric side of a transfer, as a profile counts it.
struct Side {
  shmem_ctx_t ctx;
  const void* address;
  std::size_t size;
  int rank;

  [[gnu::always_inline]] int pe() const { return job_pe(ctx, rank); }
};

bool is_host_buffer(const void* local) {
  return local != nullptr && tally_path.runtime->router().device() == nullptr;
}

bool is_aligned(const void* word, std::size_t size) {
  return (reinterpret_cast<std::uintptr_t>(word) & (size - 1)) == 0;
}

template <typename Body, typename Caller, typename... Arguments>
[[gnu::noinline]] auto tally_over_fabric(Caller caller, Arguments... arguments) noexcept {
  const Side side = Body::side(arguments...);
  if (side.size != 0) [[likely]] {
    if (const observe::Tally tally{caller, side.pe(), side.size, true}) [[likely]] {
      Runtime& runtime = *tally_path.runtime;
      return guarded(
          Call(caller).name, [&]() __attribute__((always_inline)) {
            return Body{}(runtime, runtime.router(), arguments...);
          });
    }
  }
  return with_hook<Body>(caller, arguments...);
}

template <typename Body, typename Caller, typename... Arguments>
[[gnu::noinline]] auto tally_on_node(Caller caller, Arguments... arguments) noexcept {
  const Side side = Body::side(arguments...);
  std::byte* const mapped = fast_path.find(side.address, side.size, side.pe(), UINT_MAX);
  if (mapped != nullptr && Body::suits_node(arguments...)) [[likely]] {
    if (const observe::Tally tally{caller, side.pe(), side.size, false}) [[likely]]
      return Body::on_node(mapped, arguments...);
  }
  return with_hook<Body>(caller, arguments...);
}

// For a body that also knows its `side`, and whether it `suits_node`: then it can act `on_node`.
// A profile counts such a call without the hook.
template <typename Caller, typename Body, typename... Arguments>
[[gnu::always_inline]] inline auto with_router_or_tally(Caller caller, Body body,
                                                        Arguments... arguments) noexcept {
  if (runtime::unobserved == nullptr) [[unlikely]] {
    const auto pe = static_cast<unsigned>(Body::side(arguments...).pe());
    if (pe >= tally_path.pes) return with_hook<Body>(caller, arguments...);
    if (tally_path.heaps[pe] == nullptr) return tally_over_fabric<Body>(caller, arguments...);
    return tally_on_node<Body>(caller, arguments...);
  }
  return with_router(caller, body, arguments...);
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
    return {ctx, dest, size, pe};
  }
  [[gnu::always_inline]] static bool suits_node(shmem_ctx_t, void*, const void* source,
                                                std::size_t size, int) {
    return size != 0 && is_host_buffer(source);
  }
  [[gnu::always_inline]] static void on_node(std::byte* mapped, shmem_ctx_t, void*,
                                             const void* source, std::size_t size, int) {
    shm::copy(mapped, source, size);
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
    return {ctx, source, size, pe};
  }
  [[gnu::always_inline]] static bool suits_node(shmem_ctx_t, void* dest, const void*,
                                                std::size_t size, int) {
    return size != 0 && is_host_buffer(dest) && (mode != Mode::blocking || !is_poll_due());
  }
  [[gnu::always_inline]] static void on_node(const std::byte* mapped, shmem_ctx_t, void* dest,
                                             const void*, std::size_t size, int) {
    shm::copy(dest, mapped, size);
    shm::order_loads();
  }
};

struct PutWord {
  [[gnu::always_inline]] void operator()(Runtime& runtime, const auto& router, shmem_ctx_t ctx,
                                         void* dest, auto value, int pe) const {
    Put<Mode::blocking>{}(runtime, router, ctx, dest, &value, sizeof value, pe);
  }
  [[gnu::always_inline]] static Side side(shmem_ctx_t ctx, void* dest, auto value, int pe) {
    return {ctx, dest, sizeof value, pe};
  }
  [[gnu::always_inline]] static bool suits_node(auto...) { return true; }
  [[gnu::always_inline]] static void on_node(std::byte* mapped, shmem_ctx_t, void*, auto value,
                                             int) {
    std::memcpy(mapped, &value, sizeof value);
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
    return {ctx, source, sizeof(Word), pe};
  }
  [[gnu::always_inline]] static bool suits_node(auto...) { return !is_poll_due(); }
  [[gnu::always_inline]] static Word on_node(const std::byte* mapped, shmem_ctx_t, const void*,
                                             int) {
    Word value;
    std::memcpy(&value, mapped, sizeof value);
    shm::order_loads();
    return value;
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
    return {ctx, dest, sizeof operand, pe};
  }
  [[gnu::always_inline]] static bool suits_node(shmem_ctx_t, void* dest, auto operand, int,
                                                AtomicOp) {
    return is_aligned(dest, sizeof operand);
  }
  [[gnu::always_inline]] static void on_node(std::byte* mapped, shmem_ctx_t, void*, auto operand,
                                             int, AtomicOp op) {
    execute({op, sizeof operand, operand}, mapped);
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
    return {ctx, dest, atomic->size, pe};
  }
  [[gnu::always_inline]] static bool suits_node(shmem_ctx_t, const void* dest, const Atomic* atomic,
                                                int, void* result) {
    return is_aligned(dest, atomic->size) && (result == nullptr || is_host_buffer(result)) &&
           !is_poll_due();
  }
  [[gnu::always_inline]] static std::uint64_t on_node(std::byte* mapped, shmem_ctx_t, const void*,
                                                      const Atomic* atomic, int, void* result) {
    const std::uint64_t old = execute(*atomic, mapped);
    if (result != nullptr) store_word(result, old, atomic->size);
    return old;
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
    return {ctx, put->dest, put->size, pe};
  }
  [[gnu::always_inline]] static bool suits_node(shmem_ctx_t ctx, const SignalledPut* put, int pe) {
    return is_signal_operation(put->operation) && is_aligned(put->flag, sizeof *put->flag) &&
           is_host_buffer(put->source) && flag_of(ctx, put, pe) != nullptr;
  }
  [[gnu::always_inline]] static void on_node(std::byte* mapped, shmem_ctx_t ctx,
                                             const SignalledPut* put, int pe) {
    std::uint64_t* const flag = flag_of(ctx, put, pe);
    shm::copy(mapped, put->source, put->size);
    raise_signal(flag, put->signal, put->operation);
  }
  [[gnu::always_inline]] static std::uint64_t* flag_of(shmem_ctx_t ctx, const SignalledPut* put,
                                                       int pe) {
    return reinterpret_cast<std::uint64_t*>(
        fast_path.find(put->flag, sizeof *put->flag, job_pe(ctx, pe), UINT_MAX));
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
  with_router_or_tally(name, Put<mode>{}, ctx, dest, source, size, pe);
}

template <Mode mode>
void get_unmapped(Name name, shmem_ctx_t ctx, void* dest, const void* source, std::size_t size,
                  int pe) noexcept {
  with_router_or_tally(name, Get<mode>{}, ctx, dest, source, size, pe);
}

template <typename Word>
void put_word_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word value, int pe) noexcept {
  with_router_or_tally(name, PutWord{}, ctx, dest, value, pe);
}

template <typename Word>
Word get_word_unmapped(Name name, shmem_ctx_t ctx, const void* source, int pe) noexcept {
  return with_router_or_tally(name, GetWord<Word>{}, ctx, source, pe);
}

template <typename Word>
void update_unmapped(Name name, shmem_ctx_t ctx, void* dest, Word operand, int pe,
                     AtomicOp op) noexcept {
  with_router_or_tally(name, Update{}, ctx, dest, operand, pe, op);
}

std::uint64_t fetch_unmapped(Call call, shmem_ctx_t ctx, const void* dest, const Atomic& atomic,
                             int pe, void* result) noexcept {
  return with_router_or_tally(call, Fetch{}, ctx, dest, &atomic, pe, result);
}

void put_signal(Call call, shmem_ctx_t ctx, const SignalledPut& put, int pe) noexcept {
  with_router_or_tally(call, PutSignal{}, ctx, &put, pe);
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
  with_router(call, PutStrided{}, ctx, dest, source, &strides, pe);
}

void get_strided(Call call, shmem_ctx_t ctx, void* dest, const void* source, const Strides& strides,
                 int pe) noexcept {
  with_router(call, GetStrided{}, ctx, dest, source, &strides, pe);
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
