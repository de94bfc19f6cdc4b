// Barriers, and the collectives that move data.
#include "group.h"

namespace api_test {
namespace {

using Plain = Routine<int(shmem_team_t, void*, const void*, std::size_t)>;

struct ExchangeRoutines {
  ElementType type;
  Routine<int(shmem_team_t, void*, const void*, std::size_t, int)> broadcast;
  Plain collect, fcollect, alltoall;
  Routine<int(shmem_team_t, void*, const void*, std::ptrdiff_t, std::ptrdiff_t, std::size_t)>
      alltoalls;
};

using OldPlain = Routine<void(void*, const void*, std::size_t, int, int, int, long*)>;

struct ActiveSetRoutines {
  ElementType type;
  Routine<void(void*, const void*, std::size_t, int, int, int, int, long*)> broadcast;
  OldPlain collect, fcollect, alltoall;
  Routine<void(void*, const void*, std::ptrdiff_t, std::ptrdiff_t, std::size_t, int, int, int,
               long*)>
      alltoalls;
};

// clang-format off
#define EXCHANGES(type, prefix, suffix) \
  {type, ROUTINE(prefix##broadcast##suffix), ROUTINE(prefix##collect##suffix), \
   ROUTINE(prefix##fcollect##suffix), ROUTINE(prefix##alltoall##suffix), \
   ROUTINE(prefix##alltoalls##suffix)}
#define TYPED(name, T, ...) EXCHANGES(type_of<T>(), _##name##_, ),
const ExchangeRoutines all_exchanges[] = {TWILL_RMA_TYPES(TYPED, ~) EXCHANGES(untyped(1), _, mem)};
const ExchangeRoutines long_exchanges = EXCHANGES(long_type, _long_, );
const ActiveSetRoutines active_sets[] = {EXCHANGES(untyped(4), _, 32), EXCHANGES(untyped(8), _, 64)};
// clang-format on

// Checks collectives of `count` elements a PE. They follow each other with no barrier, each into
// its own part of one array, and the source is spoilt as soon as a call returns.
class Exchanges {
 public:
  using Call = std::function<void(void* dest, const void* source, std::size_t count)>;

  static constexpr std::size_t spread_dest_stride = 2;
  static constexpr std::size_t spread_source_stride = 3;

  Exchanges(const Group& group, ElementType type, std::size_t count, Place place)
      : group_(group),
        type_(type),
        count_(count),
        part_(as_size(n_pes()) * count + 1),
        source_(type, spread_source_stride * part_, place),
        dest_(type, Numbers(7 * part_, untouched), place) {}

  void expect_broadcast(const char* name, int root, bool updates_root, const Call& call) {
    if (!group_.includes_me()) return;
    const int root_pe = group_.members[as_size(root)];
    run(name, count_, count_, call,
        updates_root || root_pe != me() ? sent_by(root_pe, count_) : Numbers{});
  }

  // With `uneven`, PEs give different amounts, some of them nothing.
  void expect_collect(const char* name, bool uneven, const Call& call) {
    const auto share = [&](int pe) { return uneven ? count_ * as_size((pe + 2) % 3) / 2 : count_; };
    Numbers expected;
    for (const int pe : group_.members) {
      const Numbers piece = sent_by(pe, share(pe));
      expected.insert(expected.end(), piece.begin(), piece.end());
    }
    run(name, share(me()), share(me()), call, expected);
  }

  void expect_alltoall(const char* name, bool strided, const Call& call) {
    const std::size_t dest_stride = strided ? spread_dest_stride : 1;
    const std::size_t source_stride = strided ? spread_source_stride : 1;
    const std::size_t total = group_.members.size() * count_;
    Numbers expected(total * dest_stride, untouched);
    for (std::size_t rank = 0; rank < group_.members.size(); ++rank) {
      const Numbers sent = sent_by(group_.members[rank], total * source_stride);
      for (std::size_t i = 0; i < count_; ++i) {
        expected[(rank * count_ + i) * dest_stride] =
            sent[(group_.rank() * count_ + i) * source_stride];
      }
    }
    run(name, total * source_stride, count_, call, expected, dest_stride);
  }

 private:
  static constexpr Number untouched = 99;

  Numbers sent_by(int pe, std::size_t count) const {
    return type_.samples(count, 1000 * parts_used_ + as_size(pe));
  }

  void run(const char* name, std::size_t source_length, std::size_t count, const Call& call,
           Numbers expected, std::size_t parts = 1) {
    if (!group_.includes_me()) return;
    source_.write(sent_by(me(), source_length));
    call(dest_.address(parts_used_ * part_), source_.address(), count);
    source_.write(Numbers(source_length));
    expected.resize(parts * part_, untouched);
    EXPECT_TRUE(same(dest_.read(parts_used_ * part_, parts * part_), expected))
        << name << " of " << count_;
    parts_used_ += parts;
  }

  const Group& group_;
  ElementType type_;
  std::size_t count_;
  std::size_t part_;
  Symmetric source_;
  Symmetric dest_;
  std::size_t parts_used_ = 0;
};

void expect_team_exchanges(const ExchangeRoutines& routines, const Group& group, std::size_t count,
                           Place place) {
  Exchanges exchanges(group, routines.type, count, place);
  const auto plain = [&](const Plain& routine) -> Exchanges::Call {
    return [&](void* dest, const void* source, std::size_t n) {
      EXPECT_EQ(routine(group.team, dest, source, n), 0);
    };
  };
  for (const int root : {0, group.size() - 1}) {
    exchanges.expect_broadcast(
        routines.broadcast.name(), root, true, [&](void* dest, const void* source, std::size_t n) {
          EXPECT_EQ(routines.broadcast(group.team, dest, source, n, root), 0);
        });
  }
  exchanges.expect_collect(routines.collect.name(), true, plain(routines.collect));
  exchanges.expect_collect(routines.fcollect.name(), false, plain(routines.fcollect));
  exchanges.expect_alltoall(routines.alltoall.name(), false, plain(routines.alltoall));
  exchanges.expect_alltoall(
      routines.alltoalls.name(), true, [&](void* dest, const void* source, std::size_t n) {
        EXPECT_EQ(routines.alltoalls(group.team, dest, source, Exchanges::spread_dest_stride,
                                     Exchanges::spread_source_stride, n),
                  0);
      });
}

void expect_active_set_exchanges(const ActiveSetRoutines& routines, const Group& set, long* sync,
                                 std::size_t count) {
  Exchanges exchanges(set, routines.type, count, Place::heap);
  // The standard wants a pSync at rest on all PEs before it is used again.
  const auto plain = [&](const OldPlain& routine) -> Exchanges::Call {
    return [&](void* dest, const void* source, std::size_t n) {
      shmem_sync_all();
      routine(dest, source, n, set.start, set.log_stride, set.size(), sync);
    };
  };
  for (const int root : {0, set.size() - 1}) {
    exchanges.expect_broadcast(
        routines.broadcast.name(), root, false, [&](void* dest, const void* source, std::size_t n) {
          shmem_sync_all();
          routines.broadcast(dest, source, n, root, set.start, set.log_stride, set.size(), sync);
        });
  }
  exchanges.expect_collect(routines.collect.name(), true, plain(routines.collect));
  exchanges.expect_collect(routines.fcollect.name(), false, plain(routines.fcollect));
  exchanges.expect_alltoall(routines.alltoall.name(), false, plain(routines.alltoall));
  exchanges.expect_alltoall(routines.alltoalls.name(), true,
                            [&](void* dest, const void* source, std::size_t n) {
                              shmem_sync_all();
                              routines.alltoalls(dest, source, Exchanges::spread_dest_stride,
                                                 Exchanges::spread_source_stride, n, set.start,
                                                 set.log_stride, set.size(), sync);
                            });
}

TEST(CollectiveExchanges, EveryType) {
  const Group world = group_of(SHMEM_TEAM_WORLD);
  for (const ExchangeRoutines& each : all_exchanges)
    expect_team_exchanges(each, world, 3, Place::heap);
}

TEST(CollectiveExchanges, ShortOnEveryTeam) {
  for_each_team([](const Group& group) {
    for (const std::size_t count : {0, 1, 33}) {
      expect_team_exchanges(long_exchanges, group, count, Place::globals);
    }
  });
}

TEST(CollectiveExchanges, EveryLengthOnEveryTeam) {
  for_each_team([](const Group& group) {
    for (const std::size_t count : collective_lengths) {
      expect_team_exchanges(long_exchanges, group, count, Place::heap);
    }
  });
  expect_team_exchanges(long_exchanges, group_of(SHMEM_TEAM_WORLD), 5000, Place::globals);
}

TEST(CollectiveExchanges, ActiveSets) {
  for_each_active_set([](const Group& set, long* sync) {
    for (const ActiveSetRoutines& each : active_sets) {
      for (const std::size_t count : {0, 3, 4099})
        expect_active_set_exchanges(each, set, sync, count);
    }
  });
}

TEST(CollectiveExchanges, BroadcastInPlaceFromEveryRoot) {
  for_each_team([](const Group& group) {
    for (const std::size_t count : {1, 300, 70'001}) {
      const Longs array(count);
      for (int root = 0; root < group.size(); ++root) {
        const Numbers sent = long_type.samples(count, as_size(root));
        if (group.rank() == as_size(root)) array.write(sent);
        EXPECT_EQ(shmem_team_sync(group.team), 0);
        EXPECT_EQ(shmem_long_broadcast(group.team, array.at(), array.at(), count, root), 0);
        EXPECT_TRUE(same(array.read(), sent)) << "root " << root;
      }
    }
  });
}

TEST(CollectiveExchanges, NothingToMoveNeedsNoBuffers) {
  EXPECT_EQ(shmem_broadcastmem(SHMEM_TEAM_WORLD, nullptr, nullptr, 0, 0), 0);
  EXPECT_EQ(shmem_collectmem(SHMEM_TEAM_WORLD, nullptr, nullptr, 0), 0);
  EXPECT_EQ(shmem_fcollectmem(SHMEM_TEAM_WORLD, nullptr, nullptr, 0), 0);
  EXPECT_EQ(shmem_alltoallmem(SHMEM_TEAM_WORLD, nullptr, nullptr, 0), 0);
  EXPECT_EQ(shmem_alltoallsmem(SHMEM_TEAM_WORLD, nullptr, nullptr, 1, 1, 0), 0);
  EXPECT_EQ(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, nullptr, nullptr, 0), 0);
  EXPECT_EQ(shmem_long_sum_exscan(SHMEM_TEAM_WORLD, nullptr, nullptr, 0), 0);
}

TEST(CollectiveExchanges, ARootMayRunFarAheadOfALatePe) {
  constexpr std::size_t round_count = 300;
  const Longs source;
  const Longs dest(round_count);
  const Numbers sent = long_type.samples(round_count, 0);
  if (me() == n_pes() - 1) sleep_ms(20);
  for (std::size_t round = 0; round < round_count; ++round) {
    source.write({me() == 0 ? sent[round] : 0});
    shmem_long_broadcast(SHMEM_TEAM_WORLD, dest.at(round), source.at(), 1, 0);
  }
  EXPECT_TRUE(same(dest.read(), sent));
}

// Each member counts itself in at all others, one of them late. Nobody may leave before that.
void expect_holds_back(const Group& group, bool completes, const std::function<void()>& barrier) {
  const Longs arrivals;
  for (int round = 1; round <= 4 * repeats(5) && group.includes_me(); ++round) {
    if (round % 4 == 0 && group.rank() == as_size(round / 4 % group.size())) sleep_ms(1);
    for (const int pe : group.members) shmem_long_atomic_inc(arrivals.at(), pe);
    if (!completes) shmem_quiet();
    barrier();
    EXPECT_GE(shmem_long_atomic_fetch(arrivals.at(), me()), round * group.size());
  }
}

TEST(CollectiveBarriers, AllPes) {
  expect_holds_back(group_of(SHMEM_TEAM_WORLD), true, shmem_barrier_all);
  expect_holds_back(group_of(SHMEM_TEAM_WORLD), false, shmem_sync_all);
}

TEST(CollectiveBarriers, Teams) {
  for_each_team([](const Group& group) {
    expect_holds_back(group, false, [&] { EXPECT_EQ(shmem_team_sync(group.team), 0); });
  });
}

// These two alone may reuse their pSync at once.
TEST(CollectiveBarriers, ActiveSets) {
  for_each_active_set([](const Group& set, long* sync) {
    expect_holds_back(set, true,
                      [&] { shmem_barrier(set.start, set.log_stride, set.size(), sync); });
    expect_holds_back(set, false, [&] { shmem_sync(set.start, set.log_stride, set.size(), sync); });
  });
}

}  // namespace
}  // namespace api_test
