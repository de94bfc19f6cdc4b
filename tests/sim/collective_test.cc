// Collectives of every length, back to back, on PEs that arrive late.
#include <numeric>

#include "base/hash.h"
#include "coll/collectives.h"
#include "coll/requests.h"
#include "job.h"

namespace sim {
namespace {

using namespace std::chrono_literals;
namespace coll = twill::coll;

constexpr std::size_t longest = 40000;

class Rounds {
 public:
  Rounds(Job& job, Pe& pe)
      : job_(job),
        pe_(pe),
        pes_(static_cast<std::size_t>(job.size())),
        me_(static_cast<std::size_t>(pe.number())),
        source_(pe.heap()),
        dest_(pe.heap() + longest * pes_) {}

  void run(std::size_t round, std::uint64_t kind, std::size_t count) {
    const auto term = [round](std::size_t pe, std::size_t i) {
      return static_cast<std::int64_t>(round * 1000003 + pe * 7919 + i);
    };
    const auto sum = [&](std::size_t pes, std::size_t i) {
      std::int64_t total = 0;
      for (std::size_t pe = 0; pe < pes; ++pe) total += term(pe, i);
      return total;
    };
    for (std::size_t i = 0; i < count * pes_; ++i) source_[i] = term(me_, i);
    coll::Group& world = pe_.world();
    const coll::Fold add = coll::fold_for(coll::ReduceOp::sum, coll::scalar_of<std::int64_t>());
    const std::size_t root = round % pes_;
    switch (kind) {
      case 0:
        run_now(world, coll::reduce, dest_, source_, 8 * count, add);
        return expect("sum", count, [&](std::size_t i) { return sum(pes_, i); });
      case 1:
        coll::scan(world, dest_, source_, 8 * count, add, coll::Scan::inclusive);
        return expect("scan", count, [&](std::size_t i) { return sum(me_ + 1, i); });
      case 2:
        run_now(world, coll::broadcast, dest_, source_, 8 * count, static_cast<int>(root),
                coll::RootDest::written);
        return expect("broadcast", count, [&](std::size_t i) { return term(root, i); });
      case 3:
        run_now(world, coll::fcollect, dest_, source_, 8 * count);
        return expect("fcollect", count * pes_,
                      [&](std::size_t i) { return term(i / count, i % count); });
      default:
        run_now(world, coll::alltoall, dest_, source_, {8, count, 8, 8});
        return expect("alltoall", count * pes_,
                      [&](std::size_t i) { return term(i / count, me_ * count + i % count); });
    }
  }

 private:
  template <typename Expected>
  void expect(const char* name, std::size_t count, const Expected& expected) {
    for (std::size_t i = 0; i < count; ++i)
      job_.check(dest_[i] == expected(i), "PE ", me_, " has a wrong element ", i, " of ", count,
                 " in a ", name);
    pe_.world().sync();
  }

  Job& job_;
  Pe& pe_;
  std::size_t pes_;
  std::size_t me_;
  std::int64_t* source_;
  std::int64_t* dest_;
};

using Collectives = Simulated;

TEST_P(Collectives, GiveTheirResultsAtEveryLength) {
  for_each_seed([](std::uint64_t seed) {
    Shape shape = shape_for(seed);
    shape.heap_size = 2 * 6 * 8 * longest;
    Job job(GetParam(), seed, shape);
    return job.run([&](Pe& pe) {
      Rounds rounds(job, pe);
      std::mt19937_64 same_on_all(seed);
      for (std::size_t round = 0; round < 10; ++round) {
        constexpr std::array<std::size_t, 4> limits{8, 300, 4000, longest};
        const std::size_t limit = limits[same_on_all() % limits.size()];
        if (job.chance().one_in(8)) pe.compute(3ms);
        rounds.run(round, round % 5, 1 + same_on_all() % limit);
      }
    });
  });
}

// Several pieces in each of several rounds, whose halves differ in length.
TEST_P(Collectives, LongSumsSwapTheirHalvesAsTheTableSays) {
  constexpr std::size_t count = 4 * coll::fabric_piece / 8 + 3;
  const std::array<std::vector<int>, 3> layouts{{{1, 1}, {1, 1, 1, 1}, {1, 1, 2, 1}}};
  for (std::size_t seed = 0; seed < layouts.size(); ++seed) {
    Job job(GetParam(), seed, {.pes_on_nodes = layouts[seed], .heap_size = 8 << 20});
    const std::string failure = job.run([&](Pe& pe) {
      const auto pes = static_cast<std::int64_t>(job.size());
      std::int64_t* const source = pe.heap();
      for (std::int64_t* const dest : {source + count, source}) {
        std::iota(source, source + count, pe.number());
        if (job.chance().one_in(2)) pe.compute(3ms);
        run_now(pe.world(), coll::reduce, dest, source, 8 * count,
                coll::fold_for(coll::ReduceOp::sum, coll::Scalar::int64));
        std::size_t right = 0;
        for (std::int64_t sum = pes * (pes - 1) / 2; right < count && dest[right] == sum;
             sum += pes)
          ++right;
        job.check(right == count, "PE ", pe.number(), " has a wrong element ", right);
      }
      const bool puts = pe.workers().network().protocols().choose(twill::net::Use::swap) ==
                        twill::net::Protocol::pushed_data;
      const bool has_read = pe.workers().count(twill::net::Counter::reads) != 0;
      job.check(!pe.world().layout().leads() || has_read != puts, "it took the other protocol");
    });
    EXPECT_EQ(failure, "") << "layout " << seed;
  }
}

// Two teams have requests of every kind open at once, which a second thread advances too.
TEST_P(Collectives, RequestsFinishInTheBackground) {
  constexpr std::size_t open = 8;
  for_each_seed([](std::uint64_t seed) {
    Shape shape = shape_for(seed);
    shape.heap_size = (open + 1) * 6 * 8 * longest;
    Job job(GetParam(), seed, shape);
    return job.run([&](Pe& pe) {
      const auto pes = static_cast<std::size_t>(job.size());
      const auto me = static_cast<std::size_t>(pe.number());
      coll::Group second(pe.site(), pe.context().pes, 2);
      coll::Requests requests(pe.router(), false);
      int helpers = 1;
      bool is_over = false;
      job.spawn_thread([&] {
        for (; !is_over; pe.compute(job.chance().about(100us))) requests.advance_in_background();
        --helpers;
      });
      std::mt19937_64 same_on_all(seed);
      std::vector<coll::Requests::Handle> handles;
      std::vector<std::size_t> counts;
      const auto dest_of = [&](std::size_t index) {
        return pe.heap() + (index + 1) * pes * longest;
      };
      const auto term = [](std::size_t from, std::size_t i) {
        return static_cast<std::int64_t>(from * 1000003 + i);
      };
      std::int64_t* const source = pe.heap();
      for (std::size_t i = 0; i < pes * longest; ++i) source[i] = term(me, i);
      for (std::size_t index = 0; index < open; ++index) {
        constexpr std::array<std::size_t, 4> limits{8, 300, 4000, longest};
        const std::size_t limit = limits[same_on_all() % limits.size()];
        const std::size_t count = counts.emplace_back(1 + same_on_all() % limit);
        const auto algorithm = [=, dest = dest_of(index)](coll::Schedule& schedule) {
          if (index % 4 == 0) {
            coll::reduce(schedule, dest, source, 8 * count,
                         coll::fold_for(coll::ReduceOp::max, coll::Scalar::int64));
          }
          if (index % 4 == 1)
            coll::broadcast(schedule, dest, source, 8 * count, 1, coll::RootDest::written);
          if (index % 4 == 2) coll::fcollect(schedule, dest, source, 8 * count);
          if (index % 4 == 3) coll::alltoall(schedule, dest, source, {8, count, 8, 8});
        };
        if (job.chance().one_in(8)) pe.compute(1ms);
        handles.push_back(
            requests.start(same_on_all() % 2 == 0 ? pe.world() : second, {}, algorithm));
      }
      while (me % 2 == 0 && !requests.are_finished()) pe.compute(100us);
      for (std::size_t index = open; index-- > 0;) {
        while (!requests.test(handles[index])) pe.compute(5us);
        const std::size_t count = counts[index];
        for (std::size_t i = 0; i < (index % 4 < 2 ? count : count * pes); ++i) {
          const std::array expected{term(pes - 1, i), term(1, i), term(i / count, i % count),
                                    term(i / count, me * count + i % count)};
          job.check(dest_of(index)[i] == expected.at(index % 4), "request ", index, " went wrong");
        }
      }
      for (is_over = true; helpers != 0;) pe.compute(100us);
    });
  });
}

TEST_P(Collectives, UnequalBlocksAndScatteredSumsArrive) {
  for_each_seed([](std::uint64_t seed) {
    Shape shape = shape_for(seed);
    shape.heap_size = 2 * 6 * 8 * longest;
    Job job(GetParam(), seed, shape);
    return job.run([&](Pe& pe) {
      const auto pes = static_cast<std::size_t>(job.size());
      const auto me = static_cast<std::size_t>(pe.number());
      const auto words_between = [&](std::size_t from, std::size_t to) {
        constexpr std::array<std::size_t, 5> counts{0, 1, 300, 4001, longest};
        return counts[twill::mix(seed, 8 * from + to) % counts.size()];
      };
      std::vector<std::int64_t> sent;
      std::vector<std::int64_t> expected;
      std::vector<std::size_t> sizes;
      for (std::size_t other = 0; other < pes; ++other) {
        sent.insert(sent.end(), words_between(me, other),
                    static_cast<std::int64_t>(8 * me + other));
        expected.insert(expected.end(), words_between(other, me),
                        static_cast<std::int64_t>(8 * other + me));
        sizes.push_back(8 * words_between(me, other));
      }
      std::ranges::copy(sent, pe.heap());
      std::vector<std::int64_t> dest(expected.size());
      std::vector<std::size_t> dest_sizes(pes);
      if (job.chance().one_in(4)) pe.compute(3ms);
      const std::int64_t* const source = job.chance().one_in(2) ? pe.heap() : sent.data();
      const bool is_symmetric = seed % 2 == 0 || job.chance().one_in(2);
      std::int64_t* const to = is_symmetric ? pe.heap() + pes * longest : dest.data();
      coll::alltoallv(pe.world(), {reinterpret_cast<std::byte*>(to), dest_sizes.data()},
                      8 * dest.size(), {reinterpret_cast<const std::byte*>(source), sizes.data()});
      job.check(std::equal(expected.begin(), expected.end(), to), "an alltoallv went wrong");

      const std::size_t share = words_between(7, 7);
      for (std::size_t i = 0; i < pes * share; ++i)
        pe.heap()[i] = static_cast<std::int64_t>(i + me);
      dest.resize(share);
      coll::reduce_scatter(pe.world(), dest.data(), pe.heap(), 8 * share,
                           coll::fold_for(coll::ReduceOp::sum, coll::Scalar::int64));
      for (std::size_t i = 0; i < share; ++i) {
        job.check(static_cast<std::size_t>(dest[i]) == pes * (me * share + i) + pes * (pes - 1) / 2,
                  "a reduce-scatter went wrong");
      }
    });
  });
}

// Every PE's longest block goes to the one that may be a byte short.
TEST_P(Collectives, AllLearnThatOnePeLacksRoom) {
  for_each_seed([](std::uint64_t seed) {
    Job job(GetParam(), seed, shape_for(seed));
    return job.run([&](Pe& pe) {
      const auto pes = static_cast<std::size_t>(job.size());
      const std::vector<std::byte> source(8 * pes);
      std::vector<std::byte> dest(8 * pes);
      std::vector<std::size_t> got(pes);
      for (std::size_t round = 0; round < 2 * pes; ++round) {
        const std::size_t lack = round % 2;
        std::vector<std::size_t> sizes(pes, 1);
        sizes[round / 2] = 8;
        const bool is_fullest = static_cast<std::size_t>(pe.number()) == round / 2;
        const bool has_room =
            coll::alltoallv(pe.world(), {dest.data(), got.data()},
                            dest.size() - (is_fullest ? lack : 0), {source.data(), sizes.data()});
        job.check(has_room == (lack == 0), "a PE was wrong about the others' room");
      }
    });
  });
}

TEST_P(Collectives, ShortUnequalBlocksTakeOneRoundIfRoomIsCertain) {
  constexpr std::uint64_t calls = 20;
  Job job(GetParam(), 1, {.pes_on_nodes = {1, 1}});
  const std::string failure = job.run([&](Pe& pe) {
    const std::array<std::size_t, 2> sizes{8, 8};
    const std::array<std::byte, 16> source{};
    std::array<std::byte, 16> dest{};
    std::array<std::size_t, 2> got{};
    pe.world().sync();
    const std::uint64_t before = pe.workers().count(twill::net::Counter::messages_received);
    for (std::uint64_t call = 0; call < calls; ++call)
      coll::alltoallv(pe.world(), {dest.data(), got.data()}, 16, {source.data(), sizes.data()});
    EXPECT_LT(pe.workers().count(twill::net::Counter::messages_received) - before, calls * 3 / 2);
  });
  EXPECT_EQ(failure, "");
}

// Nothing but the broadcasts themselves keeps the PEs together.
TEST_P(Collectives, BroadcastsFollowEachOtherFromAnyRoots) {
  for_each_seed([](std::uint64_t seed) {
    Job job(GetParam(), seed, shape_for(seed));
    return job.run([&](Pe& pe) {
      std::mt19937_64 same_on_all(seed);
      std::int64_t* const dest = pe.heap() + longest;
      for (std::int64_t round = 1; round <= 40; ++round) {
        constexpr std::array<std::size_t, 8> limits{8, 8, 8, 8, 300, 300, 4000, 4000};
        const std::size_t count =
            round == 30 ? longest : 1 + same_on_all() % limits[same_on_all() % limits.size()];
        const auto root = static_cast<int>(same_on_all() % static_cast<unsigned>(job.size()));
        if (job.chance().one_in(16)) pe.compute(5ms);
        std::fill_n(pe.heap(), count, pe.number() == root ? round : 0);
        run_now(pe.world(), coll::broadcast, dest, pe.heap(), 8 * count, root,
                coll::RootDest::written);
        job.check(static_cast<std::size_t>(std::count(dest, dest + count, round)) == count,
                  "a broadcast went wrong");
        if (round % 19 == 0) run_now(pe.world(), coll::alltoall, dest, pe.heap(), {8, 2000, 8, 8});
      }
    });
  });
}

// With an odd number of nodes, the last is a leaf in a place where others pass pieces on.
TEST_P(Collectives, LongBroadcastsComeWholeToLeavesAndInnerNodes) {
  constexpr std::size_t count = 2 * coll::fabric_piece / 8 + 3;
  const std::array<std::vector<int>, 3> layouts{{{1, 1}, {1, 2, 1}, {2, 1, 1, 1, 1}}};
  for (std::size_t seed = 0; seed < layouts.size(); ++seed) {
    Job job(GetParam(), seed, {.pes_on_nodes = layouts[seed], .heap_size = 4 << 20});
    const std::string failure = job.run([&](Pe& pe) {
      std::int64_t* const dest = pe.heap() + count;
      for (const int root : {1, job.size() - 1, 0}) {
        std::fill_n(pe.heap(), count, pe.number() + 1);
        std::fill_n(dest, count, 0);
        if (job.chance().one_in(2)) pe.compute(3ms);
        run_now(pe.world(), coll::broadcast, dest, pe.heap(), 8 * count, root,
                coll::RootDest::written);
        job.check(static_cast<std::size_t>(std::count(dest, dest + count, root + 1)) == count,
                  "PE ", pe.number(), " lacks some of root ", root, "'s data");
      }
    });
    EXPECT_EQ(failure, "") << "layout " << seed;
  }
}

TEST(LongBroadcasts, TellALeafOnlyOfTheLastPiece) {
  const auto messages_to_leaf = [](std::size_t pieces) {
    Job job(profile_named("verbs"), 1, {.pes_on_nodes = {1, 1}, .heap_size = 4 << 20});
    std::uint64_t messages = 0;
    const std::string failure = job.run([&](Pe& pe) {
      run_now(pe.world(), coll::broadcast, pe.heap(), pe.heap(), pieces * coll::fabric_piece, 0,
              coll::RootDest::written);
      if (pe.number() == 1) messages = pe.workers().count(twill::net::Counter::messages_received);
      job.meet();
    });
    EXPECT_EQ(failure, "");
    return messages;
  };
  EXPECT_EQ(messages_to_leaf(6), messages_to_leaf(1));
}

TEST_P(Collectives, ARootRunsAheadOnlySoFarAndOthersSendNothing) {
  Job job(GetParam(), 1, {.pes_on_nodes = {1, 1}});
  std::size_t completed_by_root = 0;
  const std::string failure = job.run([&](Pe& pe) {
    pe.world().sync();
    if (pe.number() == 1) {
      pe.compute(20ms);
      EXPECT_EQ(completed_by_root, coll::most_relays);
    }
    const std::uint64_t before = pe.workers().count(twill::net::Counter::posts);
    for (std::size_t i = 1; i <= 2 * coll::most_relays; ++i) {
      if (pe.number() == 1 && i == coll::most_relays) {
        EXPECT_EQ(pe.workers().count(twill::net::Counter::posts), before);
      }
      run_now(pe.world(), coll::broadcast, pe.heap() + 1, pe.heap(), 8, 0, coll::RootDest::written);
      if (pe.number() == 0) completed_by_root = i;
    }
  });
  EXPECT_EQ(failure, "");
}

TWILL_ON_ALL_PROFILES(Collectives);

}  // namespace
}  // namespace sim
