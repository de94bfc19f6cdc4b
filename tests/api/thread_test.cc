// SHMEM_THREAD_MULTIPLE. These run only with --thread-multiple.
#include <deque>
#include <thread>

#include "base/expected_race.h"
#include "harness.h"
#include "model.h"

namespace api_test {
namespace {

constexpr std::size_t thread_count = 3;

void in_threads(const std::function<void(std::size_t thread)>& work) {
  std::vector<std::thread> threads;
  for (std::size_t thread = 0; thread < thread_count; ++thread) threads.emplace_back(work, thread);
  for (std::thread& thread : threads) thread.join();
}

TEST(Threads, RunRandomProgramsOnSharedAndPrivateContexts) {
  for (const bool share : {true, false}) {
    std::deque<ModelCheck> checks;
    for (std::size_t thread = 0; thread < thread_count; ++thread) checks.emplace_back(Place::heap);
    in_threads([&](std::size_t thread) {
      const Context own(SHMEM_CTX_PRIVATE);
      checks[thread].run(share ? SHMEM_CTX_DEFAULT : own.handle(), 100 * layout().seed + thread,
                         repeats<std::size_t>(800));
    });
    shmem_barrier_all();
    for (const ModelCheck& check : checks) check.expect_memory();
  }
}

TEST(Threads, ABarrierCompletesWhatOtherThreadsIssued) {
  const Longs word;
  in_threads([&](std::size_t) {
    for (int i = 0; i < 2000; ++i) shmem_long_atomic_inc(word.at(), i % n_pes());
    for (int i = 2000; i % n_pes() != 0; ++i) shmem_long_atomic_inc(word.at(), i % n_pes());
  });
  shmem_barrier_all();
  EXPECT_EQ(word.value(), static_cast<long>(thread_count) * ((1999 / n_pes() + 1) * n_pes()));
}

TEST(Threads, AWaitWakesOnAnotherThreadsPlainStore) {
  for_each_place([](Place place) {
    const Longs word(1, place);
    std::thread storer([&] {
      sleep_ms(20);
      const twill::ExpectedRace plain_store{};
      word.write({1});
    });
    shmem_long_wait_until(word.at(), SHMEM_CMP_EQ, 1);
    EXPECT_EQ(word.value(), 1);
    storer.join();
  });
}

// On PE 0 three threads block, and are released only by what a fourth makes the last PE do.
TEST(Threads, BlockedOnesHoldUpNoOther) {
  const Longs words(3);
  const Longs lock;
  const int last = n_pes() - 1;
  const bool holds_lock = me() == last && last != 0;
  if (holds_lock) shmem_set_lock(lock.at());
  shmem_barrier_all();
  std::vector<std::thread> blocked;
  if (me() == 0) {
    blocked.emplace_back([&] { shmem_long_wait_until(words.at(0), SHMEM_CMP_EQ, 1); });
    blocked.emplace_back(shmem_barrier_all);
    blocked.emplace_back([&] {
      shmem_set_lock(lock.at());
      shmem_clear_lock(lock.at());
    });
    sleep_ms(20);
    const Context context;
    for (long i = 0; i < 20; ++i) {
      EXPECT_EQ(shmem_ctx_long_atomic_fetch_inc(context.handle(), words.at(2), last), i);
    }
    shmem_long_p(words.at(1), 1, last);
    shmem_quiet();
  }
  if (me() == last) {
    shmem_long_wait_until(words.at(1), SHMEM_CMP_EQ, 1);
    shmem_long_atomic_set(words.at(0), 1, 0);
    if (holds_lock) shmem_clear_lock(lock.at());
  }
  if (me() != 0) shmem_barrier_all();
  for (std::thread& thread : blocked) thread.join();
}

TEST(Threads, SplitAndReduceOverDifferentParentsAtOnce) {
  std::deque<Team> parents;
  for (std::size_t i = 0; i < thread_count; ++i)
    parents.emplace_back(SHMEM_TEAM_WORLD, 0, 1, n_pes());
  constexpr std::size_t longest = 3000;
  const Longs sources(thread_count * longest);
  const Longs sums(thread_count * longest);
  in_threads([&](std::size_t thread) {
    const std::size_t first = thread * longest;
    for (std::size_t round = 0; round < 20; ++round) {
      const Team team(parents[thread].handle(), n_pes() - 1, -1, n_pes());
      const std::size_t count = round % 5 == 0 ? longest : 1;
      const auto value = static_cast<long>(100 * thread + round);
      sources.write(Numbers(count, value), first);
      shmem_long_sum_reduce(team.handle(), sums.at(first), sources.at(first), count);
      EXPECT_TRUE(same(sums.read(first, count), Numbers(count, value * n_pes())));
    }
  });
}

}  // namespace
}  // namespace api_test
