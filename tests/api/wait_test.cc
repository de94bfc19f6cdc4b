// Every form of wait and test, signals, and locks.
#include <unistd.h>

#include <algorithm>
#include <set>

#include "harness.h"

namespace api_test {
namespace {

constexpr std::array comparisons{SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT,
                                 SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE};

bool holds(ElementType type, Number value, int comparison, Number wanted) {
  switch (comparison) {
    case SHMEM_CMP_EQ:
      return value == wanted;
    case SHMEM_CMP_NE:
      return value != wanted;
    case SHMEM_CMP_GT:
      return type.less(wanted, value);
    case SHMEM_CMP_GE:
      return !type.less(value, wanted);
    case SHMEM_CMP_LT:
      return type.less(value, wanted);
    default:
      return !type.less(wanted, value);
  }
}

// Wanted is a Number, or for the _vector forms an array.
template <typename Wanted>
struct SetRoutines {
  Routine<void(void*, std::size_t, const int*, int, Wanted)> wait_all;
  Routine<std::size_t(void*, std::size_t, const int*, int, Wanted)> wait_any;
  Routine<std::size_t(void*, std::size_t, std::size_t*, const int*, int, Wanted)> wait_some;
  Routine<int(void*, std::size_t, const int*, int, Wanted)> test_all;
  Routine<std::size_t(void*, std::size_t, const int*, int, Wanted)> test_any;
  Routine<std::size_t(void*, std::size_t, std::size_t*, const int*, int, Wanted)> test_some;
};

struct WaitRoutines {
  ElementType type;
  Routine<void(void*, int, Number)> wait_until;
  Routine<int(void*, int, Number)> test;
  Routine<void(void*, Number)> old_wait;
  SetRoutines<Number> scalar;
  SetRoutines<const void*> vector;
};

// clang-format off
#define SET_ROUTINES(wait, test, form) \
  {ROUTINE(wait##_all##form), ROUTINE(wait##_any##form), ROUTINE(wait##_some##form), \
   ROUTINE(test##_all##form), ROUTINE(test##_any##form), ROUTINE(test##_some##form)}
#define WAITS(name, T, ...) \
  {type_of<T>(), OVERLOADED_ROUTINE(_##name##_wait_until, void (*)(T*, int, T)), \
   OVERLOADED_ROUTINE(_##name##_test, int (*)(T*, int, T)), \
   OVERLOADED_ROUTINE(_##name##_wait, void (*)(T*, T)), \
   SET_ROUTINES(_##name##_wait_until, _##name##_test, ), \
   SET_ROUTINES(_##name##_wait_until, _##name##_test, _vector)},
const WaitRoutines waits[] = {TWILL_WAIT_TYPES(WAITS, ~)};
// clang-format on

// -1 is the largest value of an unsigned type, and the last differs from 5 in a high bit alone.
Numbers telling_values(ElementType type) {
  return {type.wrap(-1), 4, 5, 6, 5, 5 + (Number{1} << (8 * type.size - 2))};
}

TEST(TypedWaits, CompareOneElement) {
  for (const WaitRoutines& each : waits) {
    const Numbers values = telling_values(each.type);
    const Symmetric array(each.type, values, Place::heap);
    for (const int comparison : comparisons) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const bool expected = holds(each.type, values[i], comparison, 5);
        EXPECT_EQ(each.test(array.address(i), comparison, 5), expected ? 1 : 0)
            << each.test.name() << ": " << values[i] << ", comparison " << comparison;
        if (expected) each.wait_until(array.address(i), comparison, 5);
      }
    }
  }
}

using Indices = std::set<std::size_t>;

// Nothing changes meanwhile, so each routine's answer is known. A wait is called only if it ends.
template <typename Wanted>
void expect_answers(const SetRoutines<Wanted>& routines, void* array, std::size_t count,
                    const int* status, int comparison, Wanted wanted, const Indices& satisfied) {
  const auto included = static_cast<std::size_t>(
      status == nullptr ? static_cast<long>(count) : std::count(status, status + count, 0));
  const bool all = satisfied.size() == included;
  EXPECT_EQ(routines.test_all(array, count, status, comparison, wanted), all ? 1 : 0)
      << routines.test_all.name();
  if (all) routines.wait_all(array, count, status, comparison, wanted);

  const bool would_block = satisfied.empty() && included > 0;
  for (const auto* any : {&routines.test_any, &routines.wait_any}) {
    if (any == &routines.wait_any && would_block) continue;
    // A series of calls must come to every satisfied element.
    const Indices expected = satisfied.empty() ? Indices{SIZE_MAX} : satisfied;
    Indices seen;
    for (int call = 0; call < 1000 && seen != expected; ++call) {
      seen.insert((*any)(array, count, status, comparison, wanted));
    }
    EXPECT_TRUE(seen == expected) << any->name();
  }
  for (const auto* some : {&routines.test_some, &routines.wait_some}) {
    if (some == &routines.wait_some && would_block) continue;
    std::vector<std::size_t> indices(count);
    indices.resize((*some)(array, count, indices.data(), status, comparison, wanted));
    EXPECT_TRUE(indices.size() == satisfied.size() &&
                Indices(indices.begin(), indices.end()) == satisfied)
        << some->name();
  }
}

TEST(TypedWaits, CompareSets) {
  const std::vector<std::vector<int>> masks{
      {}, {0, 0, 0, 0, 0, 0}, {1, 1, 0, 2, 0, -1}, {0, 1, 1, 0, 1, 0}, {1, 1, 1, 1, 1, 1}};
  for (const WaitRoutines& each : waits) {
    const Numbers values = telling_values(each.type);
    const Numbers limits{3, 4, 6, 5, 5, 5};
    const Symmetric array(each.type, values, Place::heap);
    Local vector(each.type, limits);
    for (const int comparison : comparisons) {
      SCOPED_TRACE(comparison);
      for (const std::vector<int>& mask : masks) {
        Indices by_scalar;
        Indices by_vector;
        for (std::size_t i = 0; i < values.size(); ++i) {
          if (!mask.empty() && mask[i] != 0) continue;
          if (holds(each.type, values[i], comparison, 5)) by_scalar.insert(i);
          if (holds(each.type, values[i], comparison, limits[i])) by_vector.insert(i);
        }
        const int* status = mask.empty() ? nullptr : mask.data();
        expect_answers<Number>(each.scalar, array.address(), values.size(), status, comparison, 5,
                               by_scalar);
        expect_answers<const void*>(each.vector, array.address(), values.size(), status, comparison,
                                    vector.data(), by_vector);
      }
    }
    expect_answers<Number>(each.scalar, nullptr, 0, nullptr, SHMEM_CMP_EQ, 5, {});
    expect_answers<const void*>(each.vector, nullptr, 0, nullptr, SHMEM_CMP_EQ, nullptr, {});
  }
}

// PE 0 waits for both elements of {1, 0} to be 1. The last PE sets the second once told to.
void expect_blocks(const Symmetric& array, ElementType type, const char* name,
                   const std::function<void()>& wait) {
  static long told = 0;
  static long round = 0;
  ++round;
  array.reset({1, 0});
  const int last = n_pes() - 1;
  if (me() == 0) shmem_long_atomic_set(&told, round, last);
  if (me() == last) {
    shmem_long_wait_until(&told, SHMEM_CMP_EQ, round);
    usleep(200);
    shmem_putmem(array.address(1), Local(type, {1}).data(), type.size, 0);
    shmem_quiet();
  }
  if (me() == 0) {
    wait();
    EXPECT_EQ(array.value(1), 1) << name << " returned early";
  }
  shmem_barrier_all();
}

template <typename Wanted>
void expect_sets_block(const Symmetric& array, ElementType type,
                       const SetRoutines<Wanted>& routines, Wanted ones) {
  const std::array second_only{1, 0};
  std::array<std::size_t, 2> indices{};
  expect_blocks(array, type, routines.wait_all.name(),
                [&] { routines.wait_all(array.address(), 2, nullptr, SHMEM_CMP_EQ, ones); });
  expect_blocks(array, type, routines.wait_any.name(), [&] {
    EXPECT_EQ(routines.wait_any(array.address(), 2, second_only.data(), SHMEM_CMP_EQ, ones), 1U);
  });
  expect_blocks(array, type, routines.wait_some.name(), [&] {
    EXPECT_EQ(routines.wait_some(array.address(), 2, indices.data(), second_only.data(),
                                 SHMEM_CMP_EQ, ones),
              1U);
    EXPECT_EQ(indices[0], 1U);
  });
}

TEST(TypedWaits, BlockUntilAnotherPeWrites) {
  for_each_place([](Place place) {
    for (const WaitRoutines& each : waits) {
      const Symmetric array(each.type, 2, place);
      Local ones(each.type, {1, 1});
      expect_blocks(array, each.type, each.wait_until.name(),
                    [&] { each.wait_until(array.address(1), SHMEM_CMP_GT, 0); });
      expect_blocks(array, each.type, each.old_wait.name(),
                    [&] { each.old_wait(array.address(1), 0); });
      expect_sets_block<Number>(array, each.type, each.scalar, 1);
      expect_sets_block<const void*>(array, each.type, each.vector, ones.data());
    }
    const Longs array(2, place);
    expect_blocks(array, long_type, "shmem_wait", [&] { shmem_wait(array.at(1), 0L); });
    expect_blocks(array, long_type, "shmem_wait_until",
                  [&] { shmem_wait_until(array.at(1), SHMEM_CMP_EQ, 1L); });
  });
}

// The put starts and ends inside words, which a plain memmove would write in two parts.
TEST(Waits, AWordInARaggedPutChangesAtOnce) {
  constexpr std::size_t rounds = 200000;
  const Longs words(4);
  if (me() == 0 && layout().is_mapped(right_of(me())) && !heap_is_on_device()) {
    for (std::size_t round = 0; round < repeats(rounds); ++round) {
      std::array<char, 15> bytes{};
      bytes.fill(static_cast<char>(round));
      shmem_putmem(static_cast<char*>(words.address()) + 1, bytes.data(), bytes.size(),
                   right_of(me()));
    }
  }
  if (me() == 0) shmem_long_atomic_set(words.at(3), 1, right_of(me()));
  while (me() == right_of(0) && !shmem_long_test(words.at(3), SHMEM_CMP_EQ, 1)) {
    const std::uint64_t seen =
        shmem_signal_wait_until(reinterpret_cast<std::uint64_t*>(words.at(1)), SHMEM_CMP_GE, 0);
    EXPECT_EQ(seen, (seen & 0xff) * 0x0101010101010101);
  }
  shmem_barrier_all();
}

TEST(Signals, SetAddFetchAndWait) {
  static constexpr std::uint64_t high = std::uint64_t{1} << 63;
  for_each_route([](const Route& route) {
    const Signals signal(1, route.place);
    const int pe = route.pe(right_of(me()));
    signal.reset({5});
    route.is_plain() ? shmem_signal_set(signal.at(), high, pe)
                     : shmem_ctx_signal_set(route.context, signal.at(), high, pe);
    EXPECT_EQ(shmem_signal_wait_until(signal.at(), SHMEM_CMP_GT, 5), high);
    shmem_barrier_all();
    for (int target = 0; target < n_pes(); ++target) {
      route.is_plain() ? shmem_signal_add(signal.at(), 2, target)
                       : shmem_ctx_signal_add(route.context, signal.at(), 2, target);
    }
    const std::uint64_t total = high + 2 * as_size(n_pes());
    EXPECT_EQ(shmem_signal_wait_until(signal.at(), SHMEM_CMP_GE, total), total);
    EXPECT_EQ(shmem_signal_fetch(signal.at()), total);
  });
}

TEST(Signals, ArriveAfterTheirData) {
  for_each_place([](Place place) {
    for (const std::size_t count : {1, 20, 600, 3000, 100'000}) {
      const Longs data(count, place);
      const Signals signal(1, place);
      for (std::uint64_t round = 1; round <= 4 * repeats(2U); ++round) {
        const Numbers sent = long_type.samples(count, round);
        const bool adds = round % 4 < 2;
        (round % 2 == 0 ? shmem_long_put_signal : shmem_long_put_signal_nbi)(
            data.at(), sent.data(), count, signal.at(), adds ? 1 : round,
            adds ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET, right_of(me()));
        shmem_signal_wait_until(signal.at(), SHMEM_CMP_EQ, round);
        EXPECT_EQ(data.value(count - 1), sent.back());
        EXPECT_TRUE(same(data.read(), sent));
        shmem_barrier_all();
      }
    }
  });
}

TEST(Signals, FromAllPesAddUpExactly) {
  constexpr std::size_t count_each = 300;
  const Longs data(count_each * as_size(n_pes()));
  const Signals signal;
  const long one = 1;
  for (std::size_t i = 0; i < count_each; ++i) {
    shmem_long_put_signal(data.at(count_each * as_size(me()) + i), &one, 1, signal.at(), 1,
                          SHMEM_SIGNAL_ADD, 0);
    shmem_signal_add(signal.at(), 1, 0);
  }
  if (me() != 0) return;
  shmem_signal_wait_until(signal.at(), SHMEM_CMP_EQ, 2 * count_each * as_size(n_pes()));
  EXPECT_TRUE(same(data.read(), Numbers(count_each * as_size(n_pes()), 1)));
}

// The update is a get and a put with no quiet: clearing the lock must complete it.
TEST(Locks, ExcludeOthersAndCompleteTheHoldersPuts) {
  constexpr int round_count = 30;
  for_each_place([](Place place) {
    const Longs locks(2, place);
    const Longs counters(2, place);
    const int last = n_pes() - 1;
    for (int round = 0; round < round_count; ++round) {
      const auto which = as_size(round + me()) % 2;
      if (round % 3 != 0 || shmem_test_lock(locks.at(which)) != 0) shmem_set_lock(locks.at(which));
      shmem_long_p(counters.at(which), shmem_long_g(counters.at(which), last) + 1, last);
      shmem_clear_lock(locks.at(which));
    }
    shmem_barrier_all();
    EXPECT_TRUE(same(counters.read(), Numbers(2, me() == last ? round_count / 2 * n_pes() : 0)));
  });
}

TEST(Locks, TestingNeverWaitsOrQueues) {
  for_each_place([](Place place) {
    const Longs lock(1, place);
    for (int holder = 0; holder < n_pes(); ++holder) {
      if (me() == holder) {
        EXPECT_EQ(shmem_test_lock(lock.at()), 0);
      }
      shmem_barrier_all();
      if (me() != holder) {
        EXPECT_EQ(shmem_test_lock(lock.at()), 1);
      }
      shmem_barrier_all();
      if (me() == holder) shmem_clear_lock(lock.at());
      shmem_barrier_all();
    }
  });
}

// PE 0 takes the lock again and again, and stops only when each other PE has had its turn.
TEST(Locks, StarveNobody) {
  for_each_place([](Place place) {
    const Longs lock(1, place);
    const Longs served(1, place);
    if (me() == 0) shmem_set_lock(lock.at());
    shmem_barrier_all();
    if (me() != 0) {
      shmem_set_lock(lock.at());
      shmem_long_atomic_inc(served.at(), 0);
    }
    int turns = 0;
    for (; me() == 0 && shmem_long_atomic_fetch(served.at(), 0) < n_pes() - 1; ++turns) {
      sleep_ms(10 << std::min(turns, 6));  // Time for the others to join the queue.
      shmem_clear_lock(lock.at());
      shmem_set_lock(lock.at());
    }
    shmem_clear_lock(lock.at());
    EXPECT_LE(turns, 12);
  });
}

}  // namespace
}  // namespace api_test
