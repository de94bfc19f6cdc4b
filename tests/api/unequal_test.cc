// Blocks of unequal size, and teams of any PEs.
#include <numeric>

#include "group.h"

namespace api_test {
namespace {

using Sizes = std::vector<std::size_t>;

// In longs, on both sides of each limit.
std::size_t count_between(int from, int to, std::size_t round) {
  constexpr std::array<std::size_t, 7> counts{0, 1, 3, 32, 300, 5000, 40'001};
  return counts[(as_size(3 * from + 5 * to) + round) % (round == 0 ? 3 : counts.size())];
}

struct Traffic {
  Traffic(const Group& group, std::size_t round) {
    const auto add = [&](int from, int to, Numbers& words, Sizes& sizes) {
      const Numbers block =
          long_type.samples(count_between(from, to, round), as_size(99 * from + to));
      words.insert(words.end(), block.begin(), block.end());
      sizes.push_back(block.size() * sizeof(long));
    };
    for (const int pe : group.members) {
      add(me(), pe, sent, sent_sizes);
      add(pe, me(), received, received_sizes);
    }
  }

  Numbers sent;
  Numbers received;
  Sizes sent_sizes;
  Sizes received_sizes;
};

const std::size_t most_per_pe = 40'002;

TEST(CollectiveUnequalBlocks, ArriveFromAnyMemoryOnEveryTeam) {
  const std::size_t room = most_per_pe * as_size(n_pes());
  const Longs array(2 * room);
  for_each_team([&](const Group& group) {
    for (std::size_t round = 0; round < 5 && group.includes_me(); ++round) {
      const Traffic traffic(group, round);
      const std::vector<long> in_private(traffic.sent.begin(), traffic.sent.end());
      const std::size_t place = round == 4 ? 1 : room + as_size(me());  // The first overlaps.
      array.write(traffic.sent, place);
      const bool is_private = round == 2 || (round == 3 && group.rank() == 0);
      Sizes sizes(group.members.size(), 77);
      EXPECT_EQ(shmemx_alltoallvmem(group.team, array.at(), traffic.received.size() * sizeof(long),
                                    sizes.data(), is_private ? in_private.data() : array.at(place),
                                    traffic.sent_sizes.data()),
                0);
      EXPECT_EQ(sizes, traffic.received_sizes);
      EXPECT_TRUE(same(array.read(0, traffic.received.size()), traffic.received)) << round;
    }
  });
}

TEST(CollectiveUnequalBlocks, LandWhereverEachReceiverSays) {
  const Longs array(most_per_pe * as_size(n_pes()) + as_size(n_pes()));
  const Group world = group_of(SHMEM_TEAM_WORLD);
  const Traffic traffic(world, 1);
  const std::vector<long> source(traffic.sent.begin(), traffic.sent.end());
  for (const int private_dests : {0, 1, n_pes()}) {
    std::vector<long> dest(traffic.received.size());
    const bool is_private = me() < private_dests;
    array.write(Numbers(dest.size()), as_size(me()));
    Sizes sizes(world.members.size());
    EXPECT_EQ(shmemx_alltoallvmem(world.team, is_private ? dest.data() : array.at(as_size(me())),
                                  dest.size() * sizeof(long), sizes.data(), source.data(),
                                  traffic.sent_sizes.data()),
              0);
    EXPECT_TRUE(same(
        is_private ? Numbers(dest.begin(), dest.end()) : array.read(as_size(me()), dest.size()),
        traffic.received))
        << private_dests;
  }
}

TEST(CollectiveUnequalBlocks, NothingIsWrittenIfOnePeLacksRoom) {
  const auto pes = as_size(n_pes());
  const Sizes sent_sizes(pes, as_size(me()) + 3);
  const std::vector source(pes * sent_sizes.front(), static_cast<char>('a' + me()));
  Sizes needed(pes);
  std::iota(needed.begin(), needed.end(), 3);
  std::string expected;
  for (std::size_t pe = 0; pe < pes; ++pe) expected.append(needed[pe], static_cast<char>('a' + pe));
  std::string dest(expected.size() + 1, '.');
  Sizes sizes(pes);
  const auto exchange = [&](std::size_t capacity) {
    return shmemx_alltoallvmem(SHMEM_TEAM_WORLD, dest.data(), capacity, sizes.data(), source.data(),
                               sent_sizes.data());
  };
  EXPECT_NE(exchange(expected.size() - (me() == n_pes() - 1 ? 1 : 0)), 0);
  EXPECT_EQ(sizes, needed);
  EXPECT_EQ(dest, std::string(dest.size(), '.'));
  EXPECT_EQ(exchange(SIZE_MAX), 0);
  EXPECT_EQ(dest, expected + '.');
}

TEST(CollectiveUnequalBlocks, CraysFormPlacesThemAtOffsets) {
  const Longs source(most_per_pe * as_size(n_pes()));
  const Longs dest(most_per_pe * as_size(n_pes()));
  for_each_active_set([&](const Group& set, long* sync) {
    const Traffic traffic(set, 1);
    const std::size_t members = set.members.size();
    Sizes source_offsets(members);
    std::exclusive_scan(traffic.sent_sizes.begin(), traffic.sent_sizes.end(),
                        source_offsets.begin(), std::size_t{0});
    Sizes dest_offsets;
    for (std::size_t left = members; left-- > 0;)
      dest_offsets.push_back(left * most_per_pe * sizeof(long));
    source.write(traffic.sent);
    Sizes sizes(members);
    shmemx_alltoallv(dest.at(), dest_offsets.data(), sizes.data(), source.at(),
                     source_offsets.data(), traffic.sent_sizes.data(), set.start, set.log_stride,
                     set.size(), sync);
    EXPECT_EQ(sizes, traffic.received_sizes);
    Numbers received;
    for (std::size_t rank = 0; rank < members; ++rank) {
      const Numbers block =
          dest.read(dest_offsets[rank] / sizeof(long), traffic.received_sizes[rank] / sizeof(long));
      received.insert(received.end(), block.begin(), block.end());
    }
    EXPECT_TRUE(same(received, traffic.received));
  });
}

TEST(Teams, ASplitByColorOrdersByKeyAndThenByRank) {
  const auto color_of = [](int pe) { return pe % 4 == 2 ? -5 : pe % 4 == 1 ? INT_MAX : 0; };
  const auto key_of = [](int pe) { return -(pe / 2 * 5 % 3); };
  shmem_team_t team = SHMEM_TEAM_WORLD;
  EXPECT_EQ(shmemx_team_split_color(SHMEM_TEAM_WORLD, color_of(me()), key_of(me()), &team), 0);
  std::vector<int> members;
  for (int key = -2; key <= 0 && color_of(me()) >= 0; ++key) {
    for (int pe = 0; pe < n_pes(); ++pe) {
      if (color_of(pe) == color_of(me()) && key_of(pe) == key) members.push_back(pe);
    }
  }
  const Group group = group_of(team);
  EXPECT_EQ(group.members, members);
  EXPECT_EQ(team == SHMEM_TEAM_INVALID, members.empty());
  const Longs word;
  if (group.includes_me()) {
    const int next = static_cast<int>(group.rank() + 1) % group.size();
    const int previous = (static_cast<int>(group.rank()) + group.size() - 1) % group.size();
    const Context context(0, team);
    shmem_ctx_long_p(context.handle(), word.at(), me() + 1, next);
    shmem_ctx_quiet(context.handle());
    std::vector<int> heard;
    const twill::mailbox<int> box(team, [&](int pe, int sender) { heard = {pe, sender}; });
    box.send(me(), next);
    box.drain();
    EXPECT_EQ(heard, (std::vector{members[as_size(previous)], previous}));
    EXPECT_EQ(word.value(), members[as_size(previous)] + 1);
    const Team backwards(team, group.size() - 1, -1, group.size());
    EXPECT_EQ(group_of(backwards.handle()).members, std::vector(members.rbegin(), members.rend()));
  }
  shmem_team_destroy(team);
}

}  // namespace
}  // namespace api_test
