// Ordering, completion, progress and batching.
#include <cstdlib>

#include "base/expected_race.h"
#include "harness.h"

namespace api_test {
namespace {

// The writer tells the reader by another path than the data took, so only quiet orders the two.
void expect_third_pe_sees_puts(Place place, const std::function<void(int target)>& complete,
                               shmem_ctx_t context) {
  const int writer = 0;
  const int target = n_pes() - 1;
  const int reader = n_pes() / 2;
  for (const std::size_t count : {1, 30, 20'000}) {
    const Longs data(count, place);
    const Longs flags(2, place);
    for (long round = 1; round <= repeats(count == 1 ? 60 : 10); ++round) {
      const Numbers values(count, round);
      if (me() == writer) {
        shmem_ctx_long_put(context, data.at(), values.data(), count, target);
        complete(target);
        shmem_long_atomic_set(flags.at(0), round, reader);
      }
      if (me() == reader) {
        shmem_long_wait_until(flags.at(0), SHMEM_CMP_EQ, round);
        EXPECT_EQ(shmem_long_g(data.at(count - 1), target), round);
        shmem_long_atomic_set(flags.at(1), round, writer);
      }
      if (me() == writer) shmem_long_wait_until(flags.at(1), SHMEM_CMP_EQ, round);
    }
  }
}

TEST(Ordering, AThirdPeSeesAPutAfterQuiet) {
  const Context context;
  shmem_ctx_t handle = context.handle();
  for_each_place([&](Place place) {
    expect_third_pe_sees_puts(
        place, [](int) { shmem_quiet(); }, SHMEM_CTX_DEFAULT);
  });
  expect_third_pe_sees_puts(
      Place::heap, [](int pe) { shmem_pe_quiet(&pe, 1); }, SHMEM_CTX_DEFAULT);
  expect_third_pe_sees_puts(
      Place::heap, [&](int) { shmem_ctx_quiet(handle); }, handle);
  expect_third_pe_sees_puts(
      Place::heap, [&](int pe) { shmem_ctx_pe_quiet(handle, &pe, 1); }, handle);
}

TEST(Ordering, PeQuietCompletesGetsAndCountsPesInTheTeam) {
  for_each_route([](const Route& route) {
    const Longs word(1, route.place);
    word.reset({me() + 1});
    shmem_ctx_t context = route.is_plain() ? SHMEM_CTX_DEFAULT : route.context;
    const int pe = route.pe(right_of(me()));
    Numbers fetched(40);
    for (long& each : fetched) shmem_ctx_long_get_nbi(context, &each, word.at(), 1, pe);
    shmem_ctx_pe_quiet(context, nullptr, 0);
    shmem_ctx_pe_quiet(context, &pe, 1);
    EXPECT_TRUE(same(fetched, Numbers(40, right_of(me()) + 1)));
    route.quiet();
  });
}

// Ways to store one value in a word, which travel differently.
struct Store {
  const char* name;
  void (*run)(long* word, long value, int pe);
};

constexpr std::size_t long_put = 6000;

const std::array<Store, 7> stores{{
    {"p", [](long* word, long value, int pe) { shmem_long_p(word, value, pe); }},
    {"atomic", [](long* word, long value, int pe) { shmem_long_atomic_set(word, value, pe); }},
    {"signal",
     [](long* word, long value, int pe) {
       shmem_signal_set(reinterpret_cast<std::uint64_t*>(word), static_cast<std::uint64_t>(value),
                        pe);
     }},
    {"long put",
     [](long* word, long value, int pe) {
       shmem_long_put(word + 1 - long_put, Numbers(long_put, value).data(), long_put, pe);
     }},
    {"burst of puts",
     [](long* word, long value, int pe) {
       for (int i = 40; i >= 0; --i) shmem_long_p(word - i, value, pe);
     }},
    {"burst of atomics",
     [](long* word, long value, int pe) {
       for (int i = 40; i >= 0; --i) shmem_long_atomic_set(word - i, value, pe);
     }},
    {"strided put",
     [](long* word, long value, int pe) {
       shmem_long_iput(word - 18, Numbers(10, value).data(), 2, 1, 10, pe);
     }},
}};

TEST(Ordering, FenceOrdersEveryKindOfStoreToOneWord) {
  for_each_place([](Place place) {
    const Longs array(long_put, place);
    long* word = array.at(long_put - 1);
    long value = 0;
    for (const Store& first : stores) {
      for (const Store& second : stores) {
        first.run(word, ++value, right_of(me()));
        shmem_fence();
        second.run(word, ++value, right_of(me()));
        shmem_quiet();
        EXPECT_EQ(shmem_long_g(word, right_of(me())), value) << first.name << ", " << second.name;
      }
    }
  });
}

TEST(Ordering, FenceOrdersEveryKindOfStoreBeforeAFlag) {
  for_each_place([](Place place) {
    const Longs data(long_put, place);
    const Longs flag(long_put, place);
    long value = 0;
    for (const Store& first : stores) {
      for (const Store& second : stores) {
        first.run(data.at(long_put - 1), ++value, right_of(me()));
        shmem_fence();
        second.run(flag.at(long_put - 1), value, right_of(me()));
        shmem_long_wait_until(flag.at(long_put - 1), SHMEM_CMP_EQ, value);
        EXPECT_EQ(data.value(long_put - 1), value) << first.name << ", " << second.name;
        shmem_barrier_all();
      }
    }
  });
}

TEST(Ordering, AtomicFencePutArriveInOrder) {
  const Context context;
  const Longs words(2);
  for (long round = 1; round <= repeats(300); ++round) {
    shmem_ctx_long_atomic_inc(context.handle(), words.at(0), right_of(me()));
    shmem_ctx_fence(context.handle());
    shmem_ctx_long_p(context.handle(), words.at(1), round, right_of(me()));
    shmem_ctx_fence(context.handle());
    shmem_long_wait_until(words.at(1), SHMEM_CMP_GE, round);
    EXPECT_GE(shmem_long_atomic_fetch(words.at(0), me()), round);
  }
  shmem_ctx_quiet(context.handle());
}

// A token goes round the PEs, each of which polls for it with the routine in question.
TEST(Progress, APeThatPollsItselfStillReceives) {
  using Poll = bool (*)(long*);
  const std::array<Poll, 6> polls{
      [](long* word) { return shmem_long_atomic_fetch(word, me()) == 1; },
      [](long* word) { return shmem_long_atomic_compare_swap(word, 1, 1, me()) == 1; },
      [](long* word) {
        const twill::ExpectedRace get_with_atomic{};
        return shmem_long_g(word, me()) == 1;
      },
      [](long* word) { return shmem_long_test(word, SHMEM_CMP_EQ, 1) == 1; },
      [](long* word) { return shmem_long_test_any(word, 1, nullptr, SHMEM_CMP_EQ, 1) == 0; },
      [](long* word) { return shmem_signal_fetch(reinterpret_cast<std::uint64_t*>(word)) == 1; }};
  for_each_place([&](Place place) {
    const Longs words(polls.size(), place);
    for (std::size_t i = 0; i < polls.size(); ++i) {
      if (me() == 0) shmem_long_atomic_inc(words.at(i), right_of(me()));
      while (!polls[i](words.at(i))) {
      }
      if (me() != 0) shmem_long_atomic_inc(words.at(i), right_of(me()));
    }
    EXPECT_TRUE(same(words.read(), Numbers(polls.size(), 1)));
  });
}

TEST(Progress, ATargetOutsideTheLibraryStillServes) {
  constexpr std::size_t element_count = 30'000;
  for_each_place([](Place place) {
    for (const bool sleeps : {true, false}) {
      const Longs data(element_count, place);
      const Longs words(2, place);
      const int target = n_pes() - 1;
      if (me() == 0) {
        sleep_ms(5);
        const Numbers sent = long_type.samples(element_count, 1);
        Numbers fetched(element_count);
        shmem_long_put(data.at(), sent.data(), element_count, target);
        shmem_quiet();
        shmem_long_get(fetched.data(), data.at(), element_count, target);
        EXPECT_TRUE(same(fetched, sent));
        for (long i = 0; i < 5; ++i) EXPECT_EQ(shmem_long_atomic_fetch_inc(words.at(0), target), i);
        shmem_long_atomic_set(words.at(1), 1, target);
        shmem_quiet();
      }
      const twill::ExpectedRace plain_polling{};
      while (me() == target && words.value(1) != 1) {
        if (sleeps) sleep_ms(10);
      }
    }
  });
}

TEST(Progress, ABurstArrivesThoughNeitherSideCallsAgain) {
  constexpr long burst = 50;
  for (const bool in_session : {false, true}) {
    const Longs words(3);
    if (in_session) shmem_ctx_session_start(SHMEM_CTX_DEFAULT, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
    for (long i = 0; i < burst; ++i) shmem_long_atomic_inc(words.at(0), right_of(me()));
    shmem_long_p(words.at(1), 1, right_of(me()));
    await_outside_library(words, 0, burst);
    await_outside_library(words, 1, 1);
    // A PE that returned to the library now would send its own burst, so it awaits an answer.
    shmem_long_p(words.at(2), 1, left_of(me()));
    await_outside_library(words, 2, 1);
    if (in_session) shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
    const twill::ExpectedRace ordered_by_plain_polling{};
    EXPECT_TRUE(same(words.read(), {burst, 1, 1}));
  }
}

// The progress thread has stored the word, so the first look finds it, with no lock taken before.
TEST(Progress, AWaitSeesAPutThatLandedWhileThePeWasAway) {
  const Longs words(2);
  for (const std::size_t way : {0U, 1U}) {
    if (me() == 0) {
      sleep_ms(20);
      shmem_long_p(words.at(way), 1, right_of(me()));
      shmem_quiet();
    }
    if (me() == right_of(0)) {
      await_outside_library(words, way, 1);
      if (way == 0) shmem_long_wait_until(words.at(way), SHMEM_CMP_EQ, 1);
      EXPECT_EQ(shmem_long_test(words.at(way), SHMEM_CMP_EQ, 1), 1);
    }
    shmem_barrier_all();
  }
}

TEST(Progress, EveryPeFloodsEveryOther) {
  constexpr std::size_t word_count = 64;
  constexpr long round_count = 20;
  const Longs words(word_count);
  for (long round = 0; round < round_count; ++round) {
    for (std::size_t i = 0; i < word_count; ++i) {
      for (int pe = 0; pe < n_pes(); ++pe) shmem_long_atomic_add(words.at(i), me() + 1, pe);
    }
  }
  shmem_barrier_all();
  EXPECT_TRUE(same(words.read(), Numbers(word_count, round_count * n_pes() * (n_pes() + 1) / 2)));
}

bool batching_is_on() {
  const char* setting = std::getenv("SHMEM_BATCH");
  return setting == nullptr || std::string(setting) != "0";
}

// Counts the messages that a stream of small operations to the right neighbour becomes.
void expect_packed(std::size_t operations, const std::function<void(int pe)>& stream) {
  const int pe = right_of(me());
  const std::uint64_t before = shmemx_messages_sent();
  stream(pe);
  shmem_quiet();
  const std::uint64_t messages = shmemx_messages_sent() - before;
  if (!layout().is_mapped(pe)) {
    EXPECT_GE(messages, batching_is_on() ? 1 : operations);
    EXPECT_LE(messages, batching_is_on() ? operations / 4 : SIZE_MAX);
  } else if (layout().provider.empty()) {
    EXPECT_EQ(messages, 0U);
  }
  shmem_barrier_all();
}

void expect_streams_packed() {
  const auto count = repeats<std::size_t>(2000);
  const Longs array(2 * count);
  Numbers fetched(count);
  expect_packed(count, [&](int pe) {
    for (std::size_t i = 0; i < count; ++i) shmem_long_p(array.at(2 * i), 1, pe);
  });
  expect_packed(count, [&](int pe) {
    for (std::size_t i = 0; i < count; ++i) shmem_long_atomic_add(array.at(2 * i), 2, pe);
  });
  expect_packed(count, [&](int pe) {
    for (std::size_t i = 0; i < count; ++i) {
      shmem_long_atomic_fetch_add_nbi(&fetched[i], array.at(2 * i), 4, pe);
    }
  });
  EXPECT_TRUE(same(fetched, Numbers(count, 3)));
  expect_packed(count, [&](int pe) {
    for (std::size_t i = 0; i < count; ++i) shmem_long_get_nbi(&fetched[i], array.at(2 * i), 1, pe);
  });
  EXPECT_TRUE(same(fetched, Numbers(count, 7)));
  expect_packed(count,
                [&](int pe) { shmem_long_iput(array.at(1), fetched.data(), 2, 1, count, pe); });
  EXPECT_TRUE(same(array.read(), Numbers(2 * count, 7)));
}

// The library tells a stream by its pace, which an emulated machine does not keep.
TEST(Batching, PacksPlainLoopsUnlessTurnedOff) { expect_streams_packed(); }

TEST(Batching, PacksSessionsUnlessTurnedOff) {
  shmem_ctx_session_start(SHMEM_CTX_DEFAULT, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
  expect_streams_packed();
  shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
}

TEST(Batching, AFloodOfOnePeTakesBoundedMemory) {
  const long count = batching_is_on() ? 2'000'000 : 5000;
  const Longs word;
  const auto flood = [&](long operations) {
    for (long i = 0; i < operations; ++i) shmem_long_atomic_inc(word.at(), 0);
    shmem_barrier_all();
  };
  flood(count / 10);
  const std::size_t before = resident_bytes();
  flood(count);
  EXPECT_LT(resident_bytes(), before + (std::size_t{24} << 20));
  EXPECT_EQ(word.value(), me() == 0 ? (count + count / 10) * n_pes() : 0);
}

}  // namespace
}  // namespace api_test
