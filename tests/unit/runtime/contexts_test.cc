#include "runtime/contexts.h"

#include <gtest/gtest.h>

#include "../coll/thread_job.h"

namespace twill::runtime {
namespace {

class UserContexts : public testing::Test {
 protected:
  static constexpr std::size_t limit = 65536;

  static UserContext* create(Contexts& contexts, TeamHandle team = TeamHandle::world) {
    return contexts.create(team, {0, 1, 1}, false);
  }
  // How many are made and destroyed before a destroyed one's record comes back.
  static std::size_t wait_for_reuse(Contexts& contexts) {
    UserContext* const first = create(contexts);
    std::size_t others = 0;
    for (UserContext* next = first; others < 4 * limit; ++others) {
      contexts.destroy(*next);
      next = create(contexts);
      if (next == first) break;
    }
    return others;
  }

  coll::ThreadJob job_{1};
  const comm::Router& router_ = job_[0].router;
};

TEST_F(UserContexts, ATeamTakesOnlyItsOwnAlongAndStaleOnesHaveNoPes) {
  UserContext* survivor = nullptr;
  {
    Contexts contexts(router_, false);
    survivor = contexts.create(TeamHandle::world, {0, 1, 1}, true);
    UserContext* const doomed = create(contexts, TeamHandle::node);
    doomed->batch_session = true;
    contexts.destroy_those_of(TeamHandle::node);
    EXPECT_EQ(doomed->pes.size(), 0);
    EXPECT_EQ(doomed->team, TeamHandle::invalid);
    EXPECT_FALSE(doomed->in_session());
    EXPECT_EQ(survivor->pes.size(), 1);
    EXPECT_TRUE(survivor->is_private);
  }
  EXPECT_EQ(survivor->pes.size(), 0);
}

TEST_F(UserContexts, CheckingDelaysReuseButMemoryStaysBounded) {
  Contexts contexts(router_, true);
  const std::size_t others = wait_for_reuse(contexts);
  EXPECT_GE(others, limit);
  EXPECT_LT(others, 2 * limit);
}

TEST_F(UserContexts, TheOneOverTheLimitIsRefusedUntilAnotherGoes) {
  Contexts contexts(router_, false);
  UserContext* const first = create(contexts);
  std::size_t live = 1;
  while (live <= limit && create(contexts) != nullptr) ++live;
  EXPECT_EQ(live, limit);
  contexts.destroy(*first);
  EXPECT_NE(create(contexts), nullptr);
}

}  // namespace
}  // namespace twill::runtime
