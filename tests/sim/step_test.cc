// What a step costs: puts, a fence and a flag.
#include "job.h"

namespace sim {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::int64_t>;

constexpr std::size_t flag = 0;
constexpr std::size_t data = 8;

// PE 0 runs `test` over TCP, while PE 1 only serves.
class Steps : public testing::Test {
 protected:
  void run(const std::function<void()>& test) {
    job_.fabric().refuse_nothing();
    job_.fabric().watch(
        [&](int pe, const Packet& /*packet*/, auto /*targets*/) { ++posts_.at(pe); });
    const std::string failure = job_.run([&](Pe& pe) {
      pe.world().sync();
      if (pe.number() == 1) return void(pe.wait_until_not(flag + 1, 0));
      test();
      pe.router().put(pe.context(), word(flag + 1), words_.data(), 8, 1, Mode::blocking);
    });
    EXPECT_EQ(failure, "");
  }

  Pe& sender() { return job_.pe(0); }
  // These return what the sender has posted meanwhile.
  int put(std::size_t words, std::size_t at = data) {
    const int before = posts_[0];
    sender().router().put(sender().context(), word(at), words_.data(), 8 * words, 1,
                          Mode::nonblocking);
    return posts_[0] - before;
  }
  int raise_flag() {
    sender().router().fence(sender().context());
    return put(1, flag);
  }
  int steps(int count, std::size_t words = 32) {
    int posts = 0;
    for (int i = 0; i < count; ++i) {
      posts += put(words);
      posts += raise_flag();
      pause(200us);
    }
    return posts;
  }
  void pause(Duration time) {
    sender().compute(time);
    sender().workers().poll();
  }

  Job job_{profile_named("tcp"), 1, {.pes_on_nodes = {1, 1}, .heap_size = 2 << 20}};
  const Words words_ = Words(1 << 17, 7);
  std::array<int, 2> posts_{};
};

TEST_F(Steps, DataWaitsOnlyOnceAFlagHasFollowed) {
  run([&] {
    EXPECT_EQ(steps(1), 2);
    EXPECT_EQ(steps(20), 20);
  });
}

// Each PE's messages then acknowledge only the other's step before last.
TEST_F(Steps, ThoseOfFourMessagesEachWayNeedNoOther) {
  constexpr std::int64_t count = 40;
  job_.fabric().refuse_nothing();
  job_.fabric().lengthen(100us);
  const std::string failure = job_.run([&](Pe& pe) {
    pe.world().sync();
    const std::uint64_t before = pe.workers().count(twill::net::Counter::posts);
    for (std::int64_t step = 1; step <= count; ++step) {
      for (const std::size_t at : {data, data + 1, flag + 1, flag}) {
        if (at == flag + 1) pe.router().fence(pe.context());
        pe.router().put(pe.context(), word(at), &step, 8, 1 - pe.number(), Mode::blocking);
      }
      pe.wait_until_not(flag, step - 1);
    }
    EXPECT_LE(pe.workers().count(twill::net::Counter::posts) - before, 4 * count + 2);
  });
  EXPECT_EQ(failure, "");
}

TEST_F(Steps, ALargePutStartsAtOnceAndLandsWhileItsSenderComputes) {
  run([&] {
    for (const std::size_t words : {twill::net::least_bulk / 8, words_.size()}) {
      steps(5);
      for (int step = 0; step < 3; ++step) {
        std::int64_t& last = job_.pe(1).heap()[data + words - 1] = 0;
        EXPECT_GE(put(words), 1);
        sender().compute(1ms);
        EXPECT_EQ(last, 7);
        raise_flag();
        pause(200us);
      }
    }
  });
}

TEST_F(Steps, APutThatNoFlagFollowsArrivesAndTheNextLeavesAtOnce) {
  run([&] {
    steps(5);
    std::int64_t& last = job_.pe(1).heap()[data + 63];
    EXPECT_EQ(put(64), 0);
    sender().compute(5ms);
    EXPECT_EQ(last, 7);
    EXPECT_EQ(put(64), 1);
  });
}

TEST_F(Steps, AProgramThatMixesStepsWithPolledPutsIsDelayedOnce) {
  run([&] {
    int delayed = 0;
    for (int round = 0; round < 20; ++round) {
      steps(10);
      delayed += put(64) == 0 ? 1 : 0;
      sender().compute(5ms);
    }
    EXPECT_EQ(delayed, 1);
  });
}

TEST_F(Steps, ShortOnesWithNoPauseAreStillAStream) {
  run([&] {
    int posts = 0;
    for (int i = 0; i < 1000; ++i) {
      posts += put(4);
      posts += raise_flag();
    }
    EXPECT_LT(posts, 20);
  });
}

TEST_F(Steps, AStreamGoesOnAfterItsTailIsSentEarly) {
  run([&] {
    for (int i = 0; i < 6; ++i) put(32);
    ASSERT_EQ(put(32), 0);
    const int before = posts_[0];
    twill::comm::with_lock(sender().workers()[0], std::mem_fn(&twill::net::Worker::send_tails));
    EXPECT_EQ(posts_[0], before + 1);
    EXPECT_EQ(put(32), 0);
  });
}

TEST(Exchanges, NeedNoMessageToAcknowledge) {
  for (const std::size_t words : {32, 20000}) {
    Job job(profile_named("tcp"), 1, {.pes_on_nodes = {1, 1}});
    job.fabric().lengthen(50us);
    const Words sent(words, 7);
    const std::string failure = job.run([&](Pe& pe) {
      std::uint64_t before = 0;
      for (std::int64_t step = 1; step <= 25; ++step) {
        if (step == 6) before = pe.workers().count(twill::net::Counter::messages_received);
        const int other = 1 - pe.number();
        pe.router().put(pe.context(), word(data), sent.data(), 8 * words, other, Mode::nonblocking);
        pe.router().fence(pe.context());
        pe.router().put(pe.context(), word(flag), &step, 8, other, Mode::blocking);
        pe.wait_until_not(flag, step - 1);
      }
      EXPECT_LE(pe.workers().count(twill::net::Counter::messages_received) - before, 25U) << words;
    });
    EXPECT_EQ(failure, "");
  }
}

}  // namespace
}  // namespace sim
