#include "runtime/teams.h"

#include <gtest/gtest.h>

#include <climits>
#include <set>

#include "../coll/thread_job.h"

namespace twill::runtime {
namespace {

using coll::ThreadJob;
using coll::ThreadPe;

std::vector<int> listed(const comm::PeSet& pes) {
  std::vector<int> list(static_cast<std::size_t>(pes.size()));
  for (int rank = 0; int& pe : list) pe = pes[rank++];
  return list;
}

Team* split(Teams& teams, Team& parent, Triplet ranks) {
  const std::optional<TeamHandle> handle = teams.split(parent, ranks, 0);
  EXPECT_TRUE(handle);
  return teams.find(handle.value_or(TeamHandle::invalid));
}

TEST(Triplets, FitIfTheyNameDistinctRanksOfTheParent) {
  constexpr int parent_size = 5;
  for (int start = -2; start <= 6; ++start) {
    for (int stride = -6; stride <= 6; ++stride) {
      for (int size = -1; size <= 6; ++size) {
        std::set<int> ranks;
        for (int i = 0, rank = start; i < size; ++i, rank += stride) {
          if (rank >= 0 && rank < parent_size) ranks.insert(rank);
        }
        EXPECT_EQ((Triplet{start, stride, size}.fits_in(parent_size)),
                  size > 0 && std::ssize(ranks) == size);
      }
    }
  }
  EXPECT_FALSE((Triplet{0, 1 << 16, (1 << 16) + 1}.fits_in(parent_size)));
  EXPECT_FALSE((Triplet{1, INT_MIN, INT_MIN}.fits_in(parent_size)));
}

TEST(TeamTables, ANestedSplitCountsInItsParentAndOutlivesIt) {
  ThreadJob(5).run([](ThreadPe& pe) {
    Teams teams(pe.site, listed(pe.everyone));
    Team* const even = split(teams, teams.world(), {4, -2, 3});
    ASSERT_EQ(even != nullptr, pe.number % 2 == 0);
    if (even == nullptr) return;
    EXPECT_EQ(listed(even->group.members()), (std::vector{4, 2, 0}));
    Team* const low = split(teams, *even, {1, 1, 2});
    teams.destroy(*even);
    ASSERT_EQ(low != nullptr, pe.number != 4);
    if (low == nullptr) return;
    EXPECT_EQ(listed(low->group.members()), (std::vector{2, 0}));
    EXPECT_TRUE(low->group.any_member(pe.number == 0, {}));
  });
}

TEST(TeamTables, ATwoDimensionalSplitMayHaveAShortLastRow) {
  ThreadJob(5).run([](ThreadPe& pe) {
    Teams teams(pe.site, listed(pe.everyone));
    EXPECT_FALSE(teams.split_2d(teams.world(), 0, {}));
    for (const int width : {1, 2, 3, 5, INT_MAX}) {
      const auto axes =
          teams.split_2d(teams.world(), width, {3, 4}).value_or(std::array<TeamHandle, 2>{});
      std::vector<int> row = listed(pe.everyone);
      std::vector<int> column = row;
      std::erase_if(row, [&](int other) { return other / width != pe.number / width; });
      std::erase_if(column, [&](int other) { return other % width != pe.number % width; });
      EXPECT_EQ(listed(teams.find(axes[0])->group.members()), row);
      EXPECT_EQ(listed(teams.find(axes[1])->group.members()), column);
      EXPECT_EQ(teams.find(axes[1])->num_contexts, 4);
      for (const TeamHandle axis : axes) teams.find(axis)->group.sync();
    }
  });
}

TEST(TeamTables, OneFullTableRefusesASplitOnAllPes) {
  ThreadJob(2).run([](ThreadPe& pe) {
    Teams teams(pe.site, listed(pe.everyone));
    Team* const alone = split(teams, teams.world(), {0, 1, 1});
    if (alone != nullptr) {
      int made = 1;
      while (teams.split(*alone, {0, 1, 1}, 0)) ++made;
      EXPECT_EQ(made, 8188);
    }
    EXPECT_FALSE(teams.split(teams.world(), {0, 1, 2}, 0));
    if (alone != nullptr) teams.destroy(*alone);
    split(teams, teams.world(), {0, 1, 2})->group.sync();
  });
}

TEST(TeamTables, AHandleStaysStaleWhenItsPlaceIsUsedAgain) {
  ThreadJob job(1);
  Teams teams(job[0].site, {0});
  Team* const first = split(teams, teams.world(), {0, 1, 1});
  const TeamHandle stale = first->handle;
  const std::uint64_t old_key = first->group.key();
  teams.destroy(*first);
  EXPECT_NE(split(teams, teams.world(), {0, 1, 1})->group.key(), old_key);
  EXPECT_EXIT(teams.find(stale), testing::ExitedWithCode(1), "the team was destroyed");
  EXPECT_EXIT(teams.destroy(teams.world()), testing::ExitedWithCode(1), "a predefined team");
}

TEST(TeamTables, TheSharedTeamHoldsOnlyThePesOfTheHostThatAreMapped) {
  const shm::Node node(1, 4, ThreadPe::heap_size, 0, false, {});
  const std::vector node_of{0, 1, 2, 3};
  const ThreadPe pe(1, node, node_of);
  const Teams teams(pe.site, {1, 3});
  EXPECT_EQ(listed(teams.find(TeamHandle::world)->group.members()), node_of);
  EXPECT_EQ(listed(teams.find(TeamHandle::node)->group.members()), (std::vector{1, 3}));
  EXPECT_EQ(listed(teams.find(TeamHandle::shared)->group.members()), std::vector{1});
}

}  // namespace
}  // namespace twill::runtime
