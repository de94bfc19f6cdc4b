// Every atomic, for every type, and atomics under contention.
#include <algorithm>
#include <bit>
#include <numeric>

#include "harness.h"

namespace api_test {
namespace {

using Update = RoutinePair<void(void*, Number, int)>;
using FetchingUpdate = RoutinePair<Number(void*, Number, int)>;
using NbiUpdate = RoutinePair<void(void*, void*, Number, int)>;

// The three forms of one operation.
struct UpdateRoutines {
  ElementType type;
  Number (*result)(Number old, Number operand);
  Update update;
  FetchingUpdate fetching;
  NbiUpdate nbi;
};

struct FetchRoutines {
  ElementType type;
  RoutinePair<Number(const void*, int)> fetch;
  RoutinePair<void(void*, const void*, int)> fetch_nbi;
  Routine<Number(const void*, int)> old_fetch;
  Routine<void(void*, Number, int)> old_set;
  Routine<Number(void*, Number, int)> old_swap;
};

struct CountingRoutines {
  ElementType type;
  RoutinePair<void(void*, int)> inc;
  RoutinePair<Number(void*, int)> fetch_inc;
  RoutinePair<void(void*, void*, int)> fetch_inc_nbi;
  Routine<void(void*, int)> old_inc;
  Routine<Number(void*, int)> old_finc;
  Routine<void(void*, Number, int)> old_add;
  Routine<Number(void*, Number, int)> old_fadd;
};

struct CompareRoutines {
  ElementType type;
  RoutinePair<Number(void*, Number, Number, int)> compare_swap;
  RoutinePair<void(void*, void*, Number, Number, int)> compare_swap_nbi;
  Routine<Number(void*, Number, Number, int)> old_cswap;
};

Number result_of_set(Number /*old*/, Number operand) { return operand; }
Number result_of_and(Number old, Number operand) { return old & operand; }
Number result_of_or(Number old, Number operand) { return old | operand; }
Number result_of_xor(Number old, Number operand) { return old ^ operand; }
Number result_of_add(Number old, Number operand) {
  return static_cast<Number>(static_cast<std::uint64_t>(old) + static_cast<std::uint64_t>(operand));
}

// clang-format off
#define UPDATE(name, T, op) \
  {type_of<T>(), result_of##op, ROUTINE_PAIR(_##name##_atomic##op), \
   ROUTINE_PAIR(_##name##_atomic_fetch##op), ROUTINE_PAIR(_##name##_atomic_fetch##op##_nbi)},
#define SWAP(name, T, ...) \
  {type_of<T>(), result_of_set, ROUTINE_PAIR(_##name##_atomic_set), \
   ROUTINE_PAIR(_##name##_atomic_swap), ROUTINE_PAIR(_##name##_atomic_swap_nbi)},
#define FETCH(name, T, ...) \
  {type_of<T>(), ROUTINE_PAIR(_##name##_atomic_fetch), ROUTINE_PAIR(_##name##_atomic_fetch_nbi), \
   ROUTINE(_##name##_fetch), ROUTINE(_##name##_set), ROUTINE(_##name##_swap)},
#define COUNTING(name, T, ...) \
  {type_of<T>(), ROUTINE_PAIR(_##name##_atomic_inc), ROUTINE_PAIR(_##name##_atomic_fetch_inc), \
   ROUTINE_PAIR(_##name##_atomic_fetch_inc_nbi), ROUTINE(_##name##_inc), ROUTINE(_##name##_finc), \
   ROUTINE(_##name##_add), ROUTINE(_##name##_fadd)},
#define COMPARE(name, T, ...) \
  {type_of<T>(), ROUTINE_PAIR(_##name##_atomic_compare_swap), \
   ROUTINE_PAIR(_##name##_atomic_compare_swap_nbi), ROUTINE(_##name##_cswap)},

const UpdateRoutines updates[] = {
    TWILL_EXTENDED_AMO_TYPES(SWAP, ~)
    TWILL_AMO_TYPES(UPDATE, _add)
    TWILL_BITWISE_AMO_TYPES(UPDATE, _and)
    TWILL_BITWISE_AMO_TYPES(UPDATE, _or)
    TWILL_BITWISE_AMO_TYPES(UPDATE, _xor)};
const FetchRoutines fetches[] = {TWILL_EXTENDED_AMO_TYPES(FETCH, ~)};
const CountingRoutines counting[] = {TWILL_AMO_TYPES(COUNTING, ~)};
const CompareRoutines compares[] = {TWILL_AMO_TYPES(COMPARE, ~)};
// clang-format on

// Follows one element on the right neighbour through a series of atomics. All PEs use the same
// operands, and the elements beside it must not change.
class Word {
 public:
  Word(const Route& route, ElementType type)
      : route_(route),
        type_(type),
        expected_(type.samples(3, 0)),
        array_(type, expected_, route.place),
        fetched_(type, expected_) {}

  void* address() const { return array_.address(1); }
  int pe() const { return route_.pe(right_of(me())); }
  Number value() const { return expected_[1]; }
  Number next_operand() { return type_.sample(++operands_); }
  void* fetch_buffer() { return static_cast<std::byte*>(fetched_.data()) + type_.size; }

  void expect_updated(const char* name, Number value) {
    expected_[1] = type_.wrap(value);
    route_.quiet();
    shmem_barrier_all();
    EXPECT_TRUE(same(array_.read(), expected_)) << name;
    shmem_barrier_all();
  }

  void expect_fetched(const char* name, Number fetched, Number new_value) {
    EXPECT_EQ(fetched, value()) << name;
    expect_updated(name, new_value);
  }

  void expect_fetched_later(const char* name, Number new_value) {
    route_.quiet();
    EXPECT_TRUE(same(fetched_.read(), expected_)) << name;
    fetched_ = Local(type_, {expected_[0], next_operand(), expected_[2]});
    expect_updated(name, new_value);
  }

 private:
  Route route_;
  ElementType type_;
  Numbers expected_;
  Symmetric array_;
  Local fetched_;
  std::uint64_t operands_ = 0;
};

TEST(TypedAtomics, SwapAddAndBitwise) {
  for_each_route([](const Route& route) {
    for (const UpdateRoutines& each : updates) {
      Word word(route, each.type);
      Number operand = word.next_operand();
      each.update(route, word.address(), operand, word.pe());
      word.expect_updated(each.update.name(), each.result(word.value(), operand));

      operand = word.next_operand();
      word.expect_fetched(each.fetching.name(),
                          each.fetching(route, word.address(), operand, word.pe()),
                          each.result(word.value(), operand));

      operand = word.next_operand();
      each.nbi(route, word.fetch_buffer(), word.address(), operand, word.pe());
      word.expect_fetched_later(each.nbi.name(), each.result(word.value(), operand));
    }
  });
}

TEST(TypedAtomics, FetchAndDeprecatedSwap) {
  for_each_route([](const Route& route) {
    for (const FetchRoutines& each : fetches) {
      Word word(route, each.type);
      word.expect_fetched(each.fetch.name(), each.fetch(route, word.address(), word.pe()),
                          word.value());
      if (route.is_plain()) {
        word.expect_fetched(each.old_fetch.name(), each.old_fetch(word.address(), word.pe()),
                            word.value());
        const Number first = word.next_operand();
        each.old_set(word.address(), first, word.pe());
        word.expect_updated(each.old_set.name(), first);
        const Number second = word.next_operand();
        word.expect_fetched(each.old_swap.name(), each.old_swap(word.address(), second, word.pe()),
                            second);
      }
      each.fetch_nbi(route, word.fetch_buffer(), word.address(), word.pe());
      word.expect_fetched_later(each.fetch_nbi.name(), word.value());
    }
  });
}

TEST(TypedAtomics, IncrementAndDeprecatedAdd) {
  for_each_route([](const Route& route) {
    for (const CountingRoutines& each : counting) {
      Word word(route, each.type);
      each.inc(route, word.address(), word.pe());
      word.expect_updated(each.inc.name(), word.value() + 1);
      word.expect_fetched(each.fetch_inc.name(), each.fetch_inc(route, word.address(), word.pe()),
                          word.value() + 1);
      each.fetch_inc_nbi(route, word.fetch_buffer(), word.address(), word.pe());
      word.expect_fetched_later(each.fetch_inc_nbi.name(), word.value() + 1);
      if (!route.is_plain()) continue;

      each.old_inc(word.address(), word.pe());
      word.expect_updated(each.old_inc.name(), word.value() + 1);
      word.expect_fetched(each.old_finc.name(), each.old_finc(word.address(), word.pe()),
                          word.value() + 1);
      const Number operand = word.next_operand();
      each.old_add(word.address(), operand, word.pe());
      word.expect_updated(each.old_add.name(), result_of_add(word.value(), operand));
      word.expect_fetched(each.old_fadd.name(), each.old_fadd(word.address(), operand, word.pe()),
                          result_of_add(word.value(), operand));
    }
  });
}

void expect_compare_swaps(const Route& route, const CompareRoutines& each, bool matches) {
  Word word(route, each.type);
  // A condition that differs in the top bit alone catches a comparison that is too narrow.
  const Number flip = matches ? 0 : Number{1} << (8 * each.type.size - 1);
  Number operand = word.next_operand();
  word.expect_fetched(
      each.compare_swap.name(),
      each.compare_swap(route, word.address(), word.value() ^ flip, operand, word.pe()),
      matches ? operand : word.value());

  operand = word.next_operand();
  each.compare_swap_nbi(route, word.fetch_buffer(), word.address(), word.value() ^ flip, operand,
                        word.pe());
  word.expect_fetched_later(each.compare_swap_nbi.name(), matches ? operand : word.value());
  if (!route.is_plain()) return;

  operand = word.next_operand();
  word.expect_fetched(each.old_cswap.name(),
                      each.old_cswap(word.address(), word.value() ^ flip, operand, word.pe()),
                      matches ? operand : word.value());
}

TEST(TypedAtomics, CompareAndSwap) {
  for_each_route([](const Route& route) {
    for (const CompareRoutines& each : compares) {
      expect_compare_swaps(route, each, true);
      expect_compare_swaps(route, each, false);
    }
  });
}

TEST(Atomics, FloatingPointBitsPassUnchanged) {
  const SymmetricOf<double> word;
  for (const std::uint64_t bits : {0x8000000000000000UL, 0x7ff8000000000123UL, 1UL}) {
    shmem_double_atomic_set(word.at(), std::bit_cast<double>(bits), right_of(me()));
    shmem_quiet();
    EXPECT_EQ(std::bit_cast<std::uint64_t>(shmem_double_atomic_fetch(word.at(), right_of(me()))),
              bits);
  }
}

// The owner and its neighbours keep adding for as long as remote PEs do, so the two kinds overlap.
TEST(Atomics, FromNearAndFarAddUpExactly) {
  for_each_place([](Place place) {
    const Longs sum(1, place);
    const Longs claimed(1, place);
    const Longs finished(1, place);
    long added = 0;
    const auto add_some = [&] {
      for (int i = 0; i < 20; ++i) shmem_long_atomic_add(sum.at(), 3, 0);
      shmem_long_atomic_fetch_inc(sum.at(), 0);
      added += 61;
    };
    for (int round = 0; round < repeats(100); ++round) add_some();
    shmem_long_atomic_inc(finished.at(), 0);
    while (shmem_long_atomic_fetch(finished.at(), 0) < n_pes()) add_some();
    shmem_long_atomic_add(claimed.at(), added, 0);
    shmem_barrier_all();
    EXPECT_EQ(sum.value(), claimed.value());
    EXPECT_GE(claimed.value(), me() == 0 ? 61 * repeats(100) * n_pes() : 0);
  });
}

TEST(Atomics, EveryTicketIsDrawnOnce) {
  for_each_place([](Place place) {
    const auto per_pe = repeats<std::size_t>(600);
    const Longs counter(1, place);
    const Longs all(per_pe * as_size(n_pes()), place);
    Numbers tickets(per_pe);
    for (std::size_t i = 0; i < per_pe; ++i) {
      if (i % 100 == 0) {
        long seen = -1;
        do {
          tickets[i] = seen;
          seen = shmem_long_atomic_compare_swap(counter.at(), seen, seen + 1, 0);
        } while (seen != tickets[i]);
      } else if (i % 100 < 10) {
        tickets[i] = shmem_long_atomic_fetch_add(counter.at(), 1, 0);
      } else {
        shmem_long_atomic_fetch_inc_nbi(&tickets[i], counter.at(), 0);
      }
    }
    shmem_quiet();
    shmem_long_put(all.at(per_pe * as_size(me())), tickets.data(), per_pe, 0);
    shmem_barrier_all();
    if (me() != 0) return;
    Numbers drawn = all.read();
    std::sort(drawn.begin(), drawn.end());
    Numbers expected(drawn.size());
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_TRUE(same(drawn, expected));
  });
}

}  // namespace
}  // namespace api_test
