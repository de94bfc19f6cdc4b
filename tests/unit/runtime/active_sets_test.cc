#include "runtime/active_sets.h"

#include <gtest/gtest.h>

#include <set>

#include "../coll/thread_job.h"

namespace twill::runtime {
namespace {

using coll::Group;
using coll::ThreadJob;
using coll::ThreadPe;

struct Use {
  std::uint64_t key;
  bool is_kept;
};

Use use(ActiveSets& sets, Triplet pes, const void* sync_array) {
  std::unique_ptr<Group> owner;
  Group& group = sets.group_for(pes, sync_array, owner);
  EXPECT_EQ(group.members()[0], pes.start);
  EXPECT_TRUE(group.any_member(group.rank() == pes.size - 1, {}));
  return {group.key(), owner == nullptr};
}

TEST(ActiveSetGroups, OneLastsForACallUntilItsSetHasBeenUsedOften) {
  ThreadJob(3).run([](ThreadPe& pe) {
    Group world(pe.site, pe.everyone, 1);
    ActiveSets sets(world, false);
    EXPECT_EQ(use(sets, {0, 1, 3}, nullptr).key, world.key());
    if (pe.number == 1) return;
    std::set<std::uint64_t> keys;
    for (std::size_t call = 1; call <= 10; ++call) {
      const Use each = use(sets, {0, 2, 2}, &pe.heap()[call]);
      EXPECT_EQ(each.is_kept, call >= 4);
      keys.insert(each.key);
    }
    EXPECT_EQ(keys.size(), 4U);
  });
}

TEST(ActiveSetGroups, WithThreadsEachSyncArrayHasItsOwn) {
  ThreadJob(2).run([](ThreadPe& pe) {
    Group world(pe.site, pe.everyone, 1);
    ActiveSets sets(world, true);
    std::set keys{world.key()};
    for (std::size_t array = 0; array < 3; ++array)
      keys.insert(use(sets, {0, 1, 2}, &pe.heap()[array]).key);
    EXPECT_EQ(keys.size(), 4U);
  });
}

TEST(ActiveSetGroups, NoMemberKeepsOneIfAnyHasKeptTooMany) {
  ThreadJob(2).run([](ThreadPe& pe) {
    Group world(pe.site, pe.everyone, 1);
    ActiveSets sets(world, true);
    const auto is_ever_kept = [&](Triplet pes, std::size_t array) {
      for (int call = 0; call < 8; ++call) use(sets, pes, &pe.heap()[array]);
      return use(sets, pes, &pe.heap()[array]).is_kept;
    };
    if (pe.number == 0) {
      std::size_t kept = 0;
      while (kept < 2000 && is_ever_kept({0, 1, 1}, kept)) ++kept;
      EXPECT_EQ(kept, 1024U);
    }
    EXPECT_FALSE(is_ever_kept({0, 1, 2}, 0));
  });
}

}  // namespace
}  // namespace twill::runtime
