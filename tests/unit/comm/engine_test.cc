// Two engines in one process, joined by TCP on loopback, so that sanitizers see both ends.
#include "comm/engine.h"

#include <gtest/gtest.h>

#include <functional>
#include <numeric>
#include <thread>

namespace twill::comm {
namespace {

constexpr std::size_t words = 4096;

struct Pe {
  Pe(int number, bool many_threads) {
    segments.set(SegmentId::heap, std::as_writable_bytes(std::span(heap)));
    segments.set(SegmentId::status, std::as_writable_bytes(std::span(status)));
    Options options;
    options.ofi_provider = "tcp;ofi_rxm";
    const std::vector offers(2, fabric::survey_host(options));
    fabric::Placement placement;
    placement.size = 2;
    placement.fabric_peers = 1;
    engine = std::make_unique<Engine>(fabric::choose(options, offers, placement), segments,
                                      Engine::Settings{number, 2, many_threads, true, Seconds(60)});
  }

  std::vector<std::uint64_t> heap = std::vector<std::uint64_t>(words);
  std::vector<std::uint64_t> status = std::vector<std::uint64_t>(StatusLayout::size / 8);
  Segments segments;
  std::unique_ptr<Engine> engine;
};

// PE 1 is served by its helper alone. The parameter says whether PE 0 has many threads.
class Engines : public testing::TestWithParam<bool> {
 protected:
  Engines() {
    std::vector<fabric::Address> addresses;
    for (const SegmentId segment : {SegmentId::heap, SegmentId::status}) {
      const std::vector regions{pes_[0].engine->expose(segment), pes_[1].engine->expose(segment)};
      for (Pe& pe : pes_) pe.engine->set_remote_regions(segment, regions);
    }
    addresses.reserve(pes_.size());
    for (Pe& pe : pes_)
      addresses.push_back(pe.engine->with_endpoint(std::mem_fn(&fabric::Endpoint::address)));
    for (Pe& pe : pes_) {
      pe.engine->with_endpoint([&](fabric::Endpoint& endpoint) { endpoint.add_peers(addresses); });
      pe.engine->start_helper();
    }
  }
  ~Engines() override {
    origin().drain();
    for (Pe& pe : pes_) pe.engine->expect_departures();
  }

  Engine& origin() { return *pes_[0].engine; }
  static Location word(std::size_t index) { return {SegmentId::heap, 8 * index}; }

  template <typename Work>
  void on_all_threads(const Work& work) {
    std::vector<std::thread> running;
    for (std::size_t thread = 0; thread < threads_; ++thread) running.emplace_back(work, thread);
    for (std::thread& thread : running) thread.join();
  }

  std::array<Pe, 2> pes_{Pe(0, GetParam()), Pe(1, false)};
  std::size_t threads_ = GetParam() ? 3 : 1;
  Context context_;
};

// The pauses let the helper take the engine over, with a batch open.
TEST_P(Engines, UpdatesAddUpAcrossThreadsAndTheHelper) {
  constexpr std::uint64_t updates = 30000;
  on_all_threads([&](std::size_t /*thread*/) {
    for (std::uint64_t i = 0; i < updates; ++i) {
      origin().atomic(context_, word(0), {AtomicOp::add, 8, 1}, nullptr, 1, Mode::nonblocking);
      if (i % 3000 == 7) std::this_thread::sleep_for(std::chrono::milliseconds(4));
      if (i % 5000 == 0) origin().quiet(context_);
    }
  });
  std::uint64_t total = 0;
  origin().get(context_, &total, word(0), 8, 1, Mode::blocking);
  EXPECT_EQ(total, updates * threads_);
}

TEST_P(Engines, QuietOnASharedContextCompletesEachThreadsGets) {
  on_all_threads([&](std::size_t thread) {
    std::vector<std::uint64_t> sent(words / 4);
    std::vector<std::uint64_t> read(sent.size());
    const Location mine = word(thread * sent.size());
    for (std::uint64_t round = 0; round < 10; ++round) {
      std::iota(sent.begin(), sent.end(), round << 32);
      origin().put(context_, mine, sent.data(), 8 * sent.size(), 1, Mode::blocking);
      for (std::size_t i = 0; i < read.size(); ++i) {
        origin().get(context_, &read[i], mine + 8 * i, 8, 1, Mode::nonblocking);
      }
      origin().quiet(context_);
      ASSERT_EQ(read, sent);
    }
  });
}

// The put waits for the atomic, and at that moment nothing is outstanding to the peer.
TEST_P(Engines, AnotherThreadsQuietDoesNotLoseAPutThatIsAboutToLeave) {
  std::atomic<bool> done = false;
  on_all_threads([&](std::size_t thread) {
    while (thread != 0 && !done) origin().quiet(context_);
    for (std::uint64_t round = 1; round <= 100 && !done; ++round) {
      const std::vector<std::uint64_t> sent(words - 1, round);
      origin().atomic(context_, word(0), {AtomicOp::add, 8, 1}, nullptr, 1, Mode::nonblocking);
      origin().fence(context_);
      origin().put(context_, word(1), sent.data(), 8 * sent.size(), 1, Mode::nonblocking);
      origin().quiet(context_);
      EXPECT_EQ(pes_[1].engine->with_endpoint([&](auto&) { return pes_[1].heap.back(); }), round);
    }
    done = true;
  });
}

// The first rounds go in messages, which tell of the rings and ask for annexes.
TEST_P(Engines, ALongLetterBecomesOneOperation) {
  std::vector<std::byte> body(Mailroom::annex_size);
  const Heading heading{};
  const auto posted = [&] {
    return origin().with_endpoint(std::mem_fn(&fabric::Endpoint::operations_posted));
  };
  const auto receive = [&](int pe, std::size_t size) {
    std::vector<std::byte> all;
    for (Letter letter; all.size() < size;) {
      if (pes_[static_cast<std::size_t>(pe)].engine->take_mail(1 - pe, 7, letter))
        all.insert(all.end(), letter.body.begin(), letter.body.end());
    }
    return all;
  };
  std::vector<std::uint64_t> operations;
  for (std::size_t round = 0; round < 12; ++round) {
    for (std::size_t i = 0; i < body.size(); ++i) body[i] = static_cast<std::byte>(i / 7 + round);
    const std::uint64_t before = posted();
    origin().send_mail(1, {7, heading, body});
    operations.push_back(posted() - before);
    ASSERT_EQ(receive(1, body.size()), body);
    pes_[1].engine->send_mail(0, {7, heading, std::span(body).first(1)});
    receive(0, 1);
  }
  EXPECT_GT(operations.front(), 8U);
  EXPECT_EQ(*std::min_element(operations.begin(), operations.end()), 1U);
}

TEST_P(Engines, QuietForAPeThatWasNeverUsedLeavesNothingToClose) {
  const int pe = 1;
  origin().quiet_pes(context_, std::span(&pe, 1));
  EXPECT_TRUE(origin().known_pes().empty());
}

// Another thread may start or stop a session on the context at any time.
TEST_P(Engines, AStridedPutLeavesTheSessionAlone) {
  std::atomic<bool> done = false;
  std::thread watcher([&] {
    while (!done) ASSERT_FALSE(context_.batch_session);
  });
  const std::vector<std::uint64_t> sent(words / 2, 7);
  for (int round = 0; round < 50; ++round) {
    origin().put_blocks(context_, word(0), std::as_bytes(std::span(sent)).data(),
                        {8, sent.size(), 16, 8}, 1);
  }
  origin().quiet(context_);
  done = true;
  watcher.join();
  EXPECT_EQ(pes_[1].engine->with_endpoint([&](auto&) { return pes_[1].heap[words - 2]; }), 7U);
}

INSTANTIATE_TEST_SUITE_P(Threads, Engines, testing::Bool());

}  // namespace
}  // namespace twill::comm
