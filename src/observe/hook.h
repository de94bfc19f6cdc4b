// The one way by which the API shows its calls to the observers.
#pragma once

#include "observe/observers.h"

namespace twill::observe {

// Stands in for the router during one call, while there are observers.
class Hook {
 public:
  using Context = comm::Context;
  using Mode = comm::Mode;

  Hook(const comm::Router& router, Call call) : router_(router), call_(call) {}

  [[gnu::always_inline]] void put(Context& context, Location to, const void* from, std::size_t size,
                                  int pe, Mode mode) const {
    run([&]() __attribute__((always_inline)) {
      return Operation{Kind::put, call_, &context, pe, to, {size, 1, 0, 0}, const_cast<void*>(from),
                       mode};
    });
  }
  [[gnu::always_inline]] void get(Context& context, void* to, Location from, std::size_t size,
                                  int pe, Mode mode) const {
    run([&]() __attribute__((always_inline)) {
      return Operation{Kind::get, call_, &context, pe, from, {size, 1, 0, 0}, to, mode};
    });
  }
  [[gnu::always_inline]] void atomic(Context& context, Location at, const Atomic& atomic,
                                     void* result, int pe, Mode mode) const {
    run([&]() __attribute__((always_inline)) {
      return Operation{result == nullptr ? Kind::update : Kind::fetch,
                       call_,
                       &context,
                       pe,
                       at,
                       {atomic.size, 1, 0, 0},
                       result,
                       mode,
                       atomic};
    });
  }
  [[gnu::always_inline]] std::uint64_t fetch(Context& context, Location at, const Atomic& operation,
                                             int pe) const {
    std::uint64_t wide = 0;
    std::uint32_t narrow = 0;
    atomic(context, at, operation, operation.size == 8 ? static_cast<void*>(&wide) : &narrow, pe,
           Mode::blocking);
    return wide | narrow;
  }
  [[gnu::always_inline]] void put_signal(Context& context, Location to, const void* from,
                                         std::size_t size, Location flag, const Atomic& signal,
                                         int pe, Mode mode) const {
    run([&]() __attribute__((always_inline)) {
      return Operation{
          Kind::put, call_,  &context, pe, to, {size, 1, 0, 0}, const_cast<void*>(from),
          mode,      signal, flag};
    });
  }
  void put_blocks(Context& context, Location to, const void* from, comm::Blocks blocks,
                  int pe) const {
    run([&] {
      return Operation{Kind::put, call_, &context, pe, to, blocks, const_cast<void*>(from)};
    });
  }
  void get_blocks(Context& context, void* to, Location from, comm::Blocks blocks, int pe) const {
    run([&] { return Operation{Kind::get, call_, &context, pe, from, blocks, to}; });
  }
  void fence(Context& context) const {
    run([&]() __attribute__((always_inline)) { return Operation{Kind::fence, call_, &context}; });
  }
  void quiet(Context& context) const { quiet_pes(context, {}); }
  void quiet_pes(Context& context, std::span<const int> pes) const {
    run([&]() __attribute__((always_inline)) {
      return Operation{.kind = Kind::quiet, .call = call_, .context = &context, .pes = pes};
    });
  }

 private:
  // A mere count is inline, so that its description stays in registers.
  template <typename Describe>
  [[gnu::always_inline]] void run(const Describe& describe) const {
    Observers& observers = Observers::current();
    const Operation operation = describe();
    ThreadLog& log = ThreadLog::of_this_thread();
    Site& site = log.site_of(operation);
    if (!observers.only_count() || site.deserves_exact_time()) [[unlikely]]
      return observers.run(describe());
    log.begin(site, operation, router_.node(), coarse_time.load(std::memory_order_relaxed));
    perform(router_, operation);
    log.end(site, coarse_time.load(std::memory_order_relaxed));
  }

  const comm::Router& router_;
  Call call_;
};

// For the calls that the router does not perform. Nothing is described unless there are observers.
template <typename Describe>
[[gnu::always_inline]] inline std::optional<Observation> begin(const Describe& describe) {
  if (Observers::are_on()) [[unlikely]]
    return std::optional<Observation>(std::in_place, describe());
  return std::nullopt;
}

}  // namespace twill::observe
