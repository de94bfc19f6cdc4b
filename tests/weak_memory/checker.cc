#include "checker.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <sstream>

// Less relacy.hpp, whose macros replace new, delete and the memory orders.
// clang-format off
#include <relacy/base.hpp>
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/backoff.hpp>
#include <relacy/atomic_fence.hpp>
#include <relacy/atomic.hpp>
#include <relacy/var.hpp>
#include <relacy/test_suite.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/stdlib/event.hpp>
// clang-format on

// Relacy replaces only the older forms.
void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }

namespace checker {
namespace {

const Scenario* current_scenario = nullptr;
Weakening current_weakening = Weakening::none;
std::vector<std::vector<std::byte>> first_bytes;  // Of each range of atomics.

// A range may be a whole object, whose plain members a run changes in place.
void restore_first_bytes() {
  for (std::size_t index = 0; index < first_bytes.size(); ++index) {
    std::ranges::copy(first_bytes[index],
                      const_cast<std::byte*>(current_scenario->atomics[index].data()));
  }
}

bool lies_in(const std::vector<std::span<const std::byte>>& ranges, const void* address) {
  return std::any_of(ranges.begin(), ranges.end(), [address](std::span<const std::byte> range) {
    return address >= range.data() && address < range.data() + range.size();
  });
}

// Relacy's objects must exist before the threads do, so an address takes one at its first use.
template <typename Object, std::size_t capacity>
class Pool {
 public:
  Object& of(const void* address) {
    const auto place = std::find_if(addresses_.begin(), addresses_.end(), [&](const void* each) {
      return each == address || each == nullptr;
    });
    Object& object = objects.at(static_cast<std::size_t>(place - addresses_.begin()));
    *place = address;
    return object;
  }

  std::array<Object, capacity> objects;

 private:
  std::array<const void*, capacity> addresses_{};
};

// A cell holds its word xor what the memory holds, so that all start as 0.
struct Cells {
  Pool<rl::atomic<std::uint64_t>, 20> atomics;
  Pool<rl::var<std::uint64_t>, 12> data;
  Pool<rl::mutex, 1> mutexes;
};
Cells* cells = nullptr;

template <int thread_count>
struct Suite : rl::test_suite<Suite<thread_count>, thread_count> {
  void before() {
    restore_first_bytes();
    cells = &own_cells;
    for (auto& cell : cells->atomics.objects) cell.store(0, rl::mo_relaxed, $);
    for (auto& cell : cells->data.objects) cell($) = 0;
  }
  void thread(unsigned index) { current_scenario->threads[index](); }
  void after() { current_scenario->in_the_end(); }

  Cells own_cells;
};

std::uint64_t in_memory(const void* word, std::size_t size) {
  std::uint64_t value = 0;
  std::memcpy(&value, word, size);
  return value;
}

rl::memory_order weakened(std::memory_order order, bool loads, bool stores) {
  const bool is_full = order == std::memory_order_seq_cst || order == std::memory_order_acq_rel;
  const bool acquires = loads && (is_full || order == std::memory_order_acquire) &&
                        current_weakening != Weakening::no_acquire;
  const bool releases = stores && (is_full || order == std::memory_order_release) &&
                        current_weakening != Weakening::no_release;
  if (order == std::memory_order_seq_cst && acquires == loads && releases == stores) {
    return rl::mo_seq_cst;
  }
  if (acquires) return releases ? rl::mo_acq_rel : rl::mo_acquire;
  return releases ? rl::mo_release : rl::mo_relaxed;
}

}  // namespace

std::optional<std::string> find_fault(const Scenario& scenario, Weakening weakening) {
  current_scenario = &scenario;
  current_weakening = weakening;
  first_bytes.clear();
  for (const auto range : scenario.atomics) first_bytes.emplace_back(range.begin(), range.end());
  // Every run with up to two pre-emptions, and then random ones with any number and older values.
  for (const rl::scheduler_type_e search : {rl::sched_bound, rl::sched_random}) {
    if (search == rl::sched_bound && scenario.is_too_long_to_exhaust) continue;
    rl::ostringstream history;
    rl::ostringstream progress;
    rl::test_params parameters;
    parameters.search_type = search;
    parameters.context_bound = 2;
    parameters.iteration_count = 50'000;
    parameters.output_stream = &history;
    parameters.progress_stream = &progress;
    const bool holds = scenario.threads.size() == 2 ? rl::simulate<Suite<2>>(parameters)
                                                    : rl::simulate<Suite<3>>(parameters);
    restore_first_bytes();
    if (!holds) return history.str().c_str();
  }
  return std::nullopt;
}

void require(bool condition) { RL_ASSERT(condition); }

void yield() { rl::yield(1, $); }

const void* thread_pointer() {
  return rl::is_ctx() && rl::thread_index() != 0 ? &current_scenario->threads[rl::thread_index()]
                                                 : nullptr;
}

bool is_modelled(const void* address) {
  return rl::is_ctx() && lies_in(current_scenario->atomics, address);
}

std::uint64_t load(const void* word, std::size_t size, std::memory_order order) {
  return cells->atomics.of(word).load(weakened(order, true, false), $) ^ in_memory(word, size);
}

void store(void* word, std::size_t size, std::uint64_t value, std::memory_order order) {
  cells->atomics.of(word).store(value ^ in_memory(word, size), weakened(order, false, true), $);
}

std::uint64_t change(void* word, std::size_t size, Change how, std::uint64_t operand,
                     std::memory_order order) {
  rl::atomic<std::uint64_t>& cell = cells->atomics.of(word);
  const std::uint64_t first = in_memory(word, size);
  const rl::memory_order weak = weakened(order, true, true);
  switch (how) {
    case Change::swap:
      return cell.exchange(operand ^ first, weak, $) ^ first;
    case Change::bit_xor:
      return cell.fetch_xor(operand, weak, $) ^ first;
    case Change::add:
      require(first == 0);
      return cell.fetch_add(operand, weak, $);
    case Change::bit_and:
      require((first & ~operand) == 0);
      return cell.fetch_and(operand, weak, $) ^ first;
    case Change::bit_or:
      break;
  }
  require((first & operand) == 0);
  return cell.fetch_or(operand, weak, $) ^ first;
}

std::uint64_t compare_swap(void* word, std::size_t size, std::uint64_t expected,
                           std::uint64_t value) {
  const std::uint64_t first = in_memory(word, size);
  std::uint64_t old = expected ^ first;
  cells->atomics.of(word).compare_exchange_strong(
      old, value ^ first, weakened(std::memory_order_seq_cst, true, true), $);
  return old ^ first;
}

void copy(void* to, const void* from, std::size_t size) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  const auto is_data = [](const void* address) {
    return rl::is_ctx() && lies_in(current_scenario->data, address);
  };
  if (!is_data(to) && !is_data(from) && !is_modelled(to) && !is_modelled(from)) {
    std::memmove(to, from, size);
    return;
  }
  require(size % word == 0);
  for (std::size_t offset = 0; offset < size; offset += word) {
    const void* const source = static_cast<const std::byte*>(from) + offset;
    void* const dest = static_cast<std::byte*>(to) + offset;
    std::uint64_t value = in_memory(source, word);
    if (is_data(source)) value ^= cells->data.of(source)($).load();
    if (is_modelled(source)) value = load(source, word, std::memory_order_relaxed);
    if (is_data(dest)) {
      cells->data.of(dest)($) = value ^ in_memory(dest, word);
    } else if (is_modelled(dest)) {
      store(dest, word, value, std::memory_order_relaxed);
    } else {
      std::memcpy(dest, &value, word);
    }
  }
}

void fence(std::memory_order order) {
  const rl::memory_order weak = weakened(order, true, true);
  if (weak != rl::mo_relaxed) rl::atomic_thread_fence(weak, $);
}

void membarrier() {
  if (current_weakening != Weakening::no_membarrier) rl::systemwide_fence($);
}

void lock(const void* mutex) { cells->mutexes.of(mutex).lock($); }
bool try_lock(const void* mutex) { return cells->mutexes.of(mutex).try_lock($); }
void unlock(const void* mutex) { cells->mutexes.of(mutex).unlock($); }

}  // namespace checker
