// Teams, contexts and sessions.
#include <climits>
#include <deque>

#include "group.h"

namespace api_test {
namespace {

// Checks a team's numbering by asking, and by collecting its members' world numbers over it.
void expect_members(shmem_team_t team, const std::vector<int>& members) {
  const Longs source;
  const Longs collected(as_size(n_pes()));
  const auto mine = std::ranges::find(members, me());
  if (mine == members.end()) {
    EXPECT_EQ(team, SHMEM_TEAM_INVALID);
    return;
  }
  EXPECT_EQ(shmem_team_my_pe(team), mine - members.begin());
  EXPECT_EQ(group_of(team).members, members);
  for (int pe = 0; pe < n_pes(); ++pe) {
    const auto found = std::ranges::find(members, pe);
    EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team),
              found == members.end() ? -1 : found - members.begin());
  }
  source.write({me()});
  shmem_long_fcollect(team, collected.at(), source.at(), 1);
  EXPECT_TRUE(same(collected.read(0, members.size()), Numbers(members.begin(), members.end())));
}

std::vector<int> pes_where(const std::function<bool(int)>& condition) {
  std::vector<int> pes;
  for (int pe = 0; pe < n_pes(); ++pe) {
    if (condition(pe)) pes.push_back(pe);
  }
  return pes;
}

TEST(CollectiveTeams, Predefined) {
  static const std::array in_static_initialiser{SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED};
  expect_members(in_static_initialiser[0], pes_where([](int) { return true; }));
  expect_members(in_static_initialiser[1],
                 pes_where([](int pe) { return layout().is_mapped(pe); }));
  expect_members(SHMEMX_TEAM_NODE, pes_where([](int pe) { return layout().on_my_node(pe); }));
}

TEST(CollectiveTeams, StridedSplits) {
  for (const int start : {0, n_pes() / 2, n_pes() - 1}) {
    for (const int stride : {1, 2, 3, 0, -1, -2}) {
      SCOPED_TRACE("start " + std::to_string(start) + ", stride " + std::to_string(stride));
      std::vector<int> members{start};
      for (int pe = start + stride; stride != 0 && pe >= 0 && pe < n_pes(); pe += stride) {
        members.push_back(pe);
      }
      const Team team(SHMEM_TEAM_WORLD, start, stride, static_cast<int>(members.size()));
      expect_members(team.handle(), members);
    }
  }
}

TEST(CollectiveTeams, NestedSplitsOutliveTheirParents) {
  std::vector<int> members = pes_where([](int) { return true; });
  shmem_team_t parent = SHMEM_TEAM_WORLD;
  for (const std::size_t step : {1, 2, 1, 2}) {
    std::vector<int> chosen;
    for (std::size_t i = 0; i < members.size(); i += step) chosen.push_back(members.rbegin()[i]);
    shmem_team_t child = SHMEM_TEAM_INVALID;
    const int status = shmem_team_split_strided(
        parent, static_cast<int>(members.size()) - 1, -static_cast<int>(step),
        static_cast<int>(chosen.size()), nullptr, 0, &child);
    EXPECT_EQ(status == 0, parent != SHMEM_TEAM_INVALID);
    if (parent != SHMEM_TEAM_WORLD) shmem_team_destroy(parent);
    expect_members(child, chosen);
    parent = child;
    members = chosen;
  }
  shmem_team_destroy(parent);
}

TEST(CollectiveTeams, TwoDimensionalSplits) {
  for (const int width : {1, 2, 3, n_pes(), n_pes() + 5}) {
    SCOPED_TRACE(width);
    shmem_team_t row = SHMEM_TEAM_INVALID;
    shmem_team_t column = SHMEM_TEAM_INVALID;
    EXPECT_EQ(shmem_team_split_2d(SHMEM_TEAM_WORLD, width, nullptr, 0, &row, nullptr, 0, &column),
              0);
    expect_members(row, pes_where([&](int pe) { return pe / width == me() / width; }));
    expect_members(column, pes_where([&](int pe) { return pe % width == me() % width; }));
    EXPECT_EQ(shmem_team_translate_pe(row, shmem_team_my_pe(row), column), me() / width);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
  }
}

TEST(Teams, BadTripletsAreRefusedOnAllPes) {
  const int n = n_pes();
  for (const auto& [start, stride, size] :
       {std::array{0, 1, n + 1}, {n, 1, 1}, {-1, 1, 1}, {0, 1, 0}, {0, -1, 2}, {0, INT_MAX, 3}}) {
    shmem_team_t team = SHMEM_TEAM_WORLD;
    EXPECT_NE(shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, nullptr, 0, &team), 0)
        << start << ", " << stride << ", " << size;
    EXPECT_EQ(team, SHMEM_TEAM_INVALID);
  }
}

TEST(Teams, TheInvalidTeamHasItsAnswers) {
  const Longs word;
  shmem_team_config_t config{};
  shmem_team_t row = SHMEM_TEAM_WORLD;
  shmem_team_t column = SHMEM_TEAM_WORLD;
  shmem_ctx_t context = SHMEM_CTX_DEFAULT;
  EXPECT_EQ(shmem_team_my_pe(SHMEM_TEAM_INVALID), -1);
  EXPECT_EQ(shmem_team_n_pes(SHMEM_TEAM_INVALID), -1);
  EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_INVALID, 0, SHMEM_TEAM_WORLD), -1);
  EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, SHMEM_TEAM_INVALID), -1);
  EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, n_pes(), SHMEM_TEAM_WORLD), -1);
  EXPECT_EQ(shmem_team_ptr(SHMEM_TEAM_INVALID, word.at(), 0), nullptr);
  EXPECT_NE(shmem_team_get_config(SHMEM_TEAM_INVALID, SHMEM_TEAM_NUM_CONTEXTS, &config), 0);
  EXPECT_NE(shmem_team_split_2d(SHMEM_TEAM_INVALID, 1, nullptr, 0, &row, nullptr, 0, &column), 0);
  EXPECT_TRUE(row == SHMEM_TEAM_INVALID && column == SHMEM_TEAM_INVALID);
  EXPECT_NE(shmem_team_create_ctx(SHMEM_TEAM_INVALID, 0, &context), 0);
  EXPECT_EQ(context, SHMEM_CTX_INVALID);
  shmem_team_destroy(SHMEM_TEAM_INVALID);
}

TEST(Teams, KeepTheirConfiguration) {
  const shmem_team_config_t three{3};
  shmem_team_t row = SHMEM_TEAM_INVALID;
  shmem_team_t column = SHMEM_TEAM_INVALID;
  shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, &three, SHMEM_TEAM_NUM_CONTEXTS, &row, &three, 0,
                      &column);
  for (const auto& [team, contexts] : {std::pair{row, 3}, {column, 0}}) {
    shmem_team_config_t config{-1};
    EXPECT_EQ(shmem_team_get_config(team, 0, nullptr), 0);
    EXPECT_EQ(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config), 0);
    EXPECT_EQ(config.num_contexts, contexts);
    shmem_team_destroy(team);
  }
}

TEST(Teams, PointersCountPesInTheTeam) {
  const Team reversed = Team::reversed_world();
  const Longs word;
  for (int pe = 0; pe < n_pes(); ++pe) {
    EXPECT_EQ(shmem_team_ptr(reversed.handle(), word.at(), n_pes() - 1 - pe),
              shmem_ptr(word.at(), pe));
  }
  for (int pe = 0; pe < shmem_team_n_pes(SHMEM_TEAM_SHARED); ++pe) {
    EXPECT_NE(shmem_team_ptr(SHMEM_TEAM_SHARED, word.at(), pe), nullptr);
  }
}

TEST(Capacity, MoreThanAThousandTeamsLiveAtOnce) {
  const Longs words(2);
  words.write({1});
  std::deque<Team> teams;
  for (int i = 0; i < 1030; ++i) teams.emplace_back(SHMEM_TEAM_WORLD, 0, 1, n_pes());
  for (const Team& team : teams) {
    shmem_long_sum_inscan(team.handle(), words.at(1), words.at(0), 1);
    EXPECT_EQ(words.value(1), me() + 1);
  }
}

// A new team may get the place of one in which some PEs had counted further than others.
TEST(CollectiveTeams, StartCleanAfterOthersWereDestroyed) {
  const Longs words(2);
  words.write({1});
  for (int round = 0; round < 40; ++round) {
    const int size = 1 + round % n_pes();
    const Team team(SHMEM_TEAM_WORLD, round % 3 == 0 ? 0 : n_pes() - size, 1, size);
    for (int i = 0; i < round % 5 && team.handle() != SHMEM_TEAM_INVALID; ++i) {
      shmem_long_sum_reduce(team.handle(), words.at(1), words.at(0), 1);
      EXPECT_EQ(words.value(1), size);
    }
  }
}

TEST(Churn, TenThousandTeamsAndContextsLeaveMemoryFlat) {
  const auto cycle = [](int times) {
    for (int i = 0; i < times; ++i) {
      const Team team = Team::reversed_world();
      const Context destroyed(0, team.handle());
      shmem_ctx_t left_to_the_team = SHMEM_CTX_INVALID;
      EXPECT_EQ(shmem_team_create_ctx(team.handle(), 0, &left_to_the_team), 0);
    }
  };
  cycle(100);
  const std::size_t before = resident_bytes();
  cycle(10'000);
  EXPECT_LT(resident_bytes(), before + (256 << 10));
}

// PE 0 alone is in these teams, yet its refusal must reach all PEs.
TEST(Churn, TheTeamOverTheLimitIsRefused) {
  std::vector<shmem_team_t> teams;
  shmem_team_t team = SHMEM_TEAM_INVALID;
  while (teams.size() < 10'000 &&
         shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, nullptr, 0, &team) == 0) {
    teams.push_back(team);
  }
  EXPECT_EQ(teams.size(), 8188U);
  EXPECT_EQ(team, SHMEM_TEAM_INVALID);
  for (shmem_team_t each : teams) shmem_team_destroy(each);
  EXPECT_NE(Team::reversed_world().handle(), SHMEM_TEAM_INVALID);
}

TEST(Churn, TheContextOverTheLimitIsRefused) {
  std::vector<shmem_ctx_t> contexts;
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  while (contexts.size() < 100'000 && shmem_ctx_create(0, &context) == 0) {
    contexts.push_back(context);
  }
  EXPECT_EQ(contexts.size(), 65'536U);
  EXPECT_EQ(context, SHMEM_CTX_INVALID);
  for (shmem_ctx_t each : contexts) shmem_ctx_destroy(each);
  EXPECT_NE(Context().handle(), SHMEM_CTX_INVALID);
}

TEST(Contexts, WorkWithEveryOption) {
  const Longs word;
  for (long options = 0; options < 8; ++options) {
    static_assert((SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE) == 7);
    shmem_ctx_t context = SHMEM_CTX_INVALID;
    EXPECT_EQ(shmem_ctx_create(options, &context), 0);
    for (int i = 0; i < 10; ++i) shmem_ctx_long_atomic_inc(context, word.at(), right_of(me()));
    shmem_ctx_destroy(context);  // This completes them.
    EXPECT_EQ(shmem_long_atomic_fetch(word.at(), right_of(me())), 10 * (options + 1));
  }
}

TEST(Contexts, KnowTheirTeam) {
  const Team reversed = Team::reversed_world();
  const Context of_world;
  const Context of_reversed(0, reversed.handle());
  for (const auto& [context, expected] : {std::pair{SHMEM_CTX_DEFAULT, SHMEM_TEAM_WORLD},
                                          {of_world.handle(), SHMEM_TEAM_WORLD},
                                          {of_reversed.handle(), reversed.handle()},
                                          {SHMEM_CTX_INVALID, SHMEM_TEAM_INVALID}}) {
    shmem_team_t team = SHMEM_TEAM_SHARED;
    EXPECT_EQ(shmem_ctx_get_team(context, &team) == 0, context != SHMEM_CTX_INVALID);
    EXPECT_EQ(team, expected);
  }
  // The standard has these do nothing.
  shmem_ctx_fence(SHMEM_CTX_INVALID);
  shmem_ctx_quiet(SHMEM_CTX_INVALID);
  shmem_ctx_session_start(SHMEM_CTX_INVALID, 0, nullptr, 0);
  shmem_ctx_session_stop(SHMEM_CTX_INVALID);
  shmem_ctx_destroy(SHMEM_CTX_INVALID);
}

TEST(Contexts, HundredsStayCheap) {
  constexpr long context_count = 500;
  const Longs word;
  shmem_long_atomic_fetch(word.at(), right_of(me()));  // The connection is not the contexts' cost.
  const std::size_t before = resident_bytes();
  std::deque<Context> contexts(context_count);
  for (const Context& context : contexts) {
    for (int i = 0; i < 4; ++i)
      shmem_ctx_long_atomic_inc(context.handle(), word.at(), right_of(me()));
  }
  for (const Context& context : contexts) shmem_ctx_quiet(context.handle());
  EXPECT_LT(resident_bytes(), before + (std::size_t{32} << 20));
  shmem_barrier_all();
  EXPECT_EQ(word.value(), 4 * context_count);
}

TEST(Contexts, SessionsChangeNoResult) {
  const Context context;
  shmem_ctx_t handle = context.handle();
  const Longs words(2);
  const shmem_ctx_session_config_t config{100};
  for (long round = 1; round <= 3; ++round) {
    shmem_ctx_session_start(handle, 0, nullptr, 0);
    shmem_ctx_session_start(handle, SHMEM_CTX_SESSION_BATCH, &config, SHMEM_CTX_SESSION_TOTAL_OPS);
    for (int i = 0; i < 300; ++i) shmem_ctx_long_atomic_inc(handle, words.at(0), right_of(me()));
    shmem_ctx_fence(handle);
    EXPECT_EQ(shmem_ctx_long_atomic_fetch(handle, words.at(0), right_of(me())), 300 * round);
    shmem_ctx_long_p(handle, words.at(1), round, right_of(me()));
    shmem_ctx_session_stop(handle);
    shmem_ctx_session_stop(handle);
    shmem_ctx_quiet(handle);
    EXPECT_EQ(shmem_long_g(words.at(1), right_of(me())), round);
  }
}

}  // namespace
}  // namespace api_test
