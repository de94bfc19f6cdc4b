// Collectives whose source is no symmetric array of its own, at lengths that take each algorithm.
#include "group.h"

namespace api_test {
namespace {

enum class Source : std::uint8_t { private_memory, private_on_one_pe, overlapping_dest };

// In longs: the short algorithms, the leaders' alltoall, and the medium and long algorithms.
constexpr std::array<std::size_t, 4> lengths{5, 150, 2100, 33'001};

// Small enough to add up.
Numbers given_by(int pe, std::size_t count) {
  Numbers values = long_type.samples(count, as_size(pe));
  for (Number& value : values) value /= 64;
  return values;
}

Numbers part_of(const Numbers& all, std::size_t index, std::size_t count) {
  const auto part = std::span(all).subspan(index * count, count);
  return {part.begin(), part.end()};
}

void expect_collectives(const Group& group, Source kind, std::size_t count) {
  SCOPED_TRACE(count);
  const std::size_t members = group.members.size();
  const Longs array(2 * as_size(n_pes()) * count + 1);
  if (!group.includes_me()) return;
  const auto expect = [&](const char* name, std::size_t length, const Numbers& expected,
                          const std::function<void(const long*)>& call) {
    const Numbers mine = given_by(me(), length);
    const std::vector<long> in_private(mine.begin(), mine.end());
    const std::size_t place = kind == Source::overlapping_dest ? 1 : as_size(n_pes()) * count;
    array.write(mine, place);
    const bool is_private =
        kind == Source::private_memory || (kind == Source::private_on_one_pe && group.rank() == 0);
    call(is_private ? in_private.data() : array.at(place));
    EXPECT_TRUE(same(array.read(0, expected.size()), expected)) << name;
  };

  Numbers sum(count);
  Numbers before_me;
  Numbers up_to_me;
  Numbers collected;
  Numbers dealt;
  for (const int pe : group.members) {
    const Numbers block = given_by(pe, count);
    if (pe == me()) before_me = sum;
    for (std::size_t i = 0; i < count; ++i) sum[i] += block[i];
    if (pe == me()) up_to_me = sum;
    std::ranges::copy(block, std::back_inserter(collected));
    std::ranges::copy(part_of(given_by(pe, members * count), group.rank(), count),
                      std::back_inserter(dealt));
  }
  long* const dest = array.at();
  shmem_team_t team = group.team;
  expect("sum", count, sum, [&](auto from) { shmem_long_sum_reduce(team, dest, from, count); });
  expect("inscan", count, up_to_me,
         [&](auto from) { shmem_long_sum_inscan(team, dest, from, count); });
  expect("exscan", count, before_me,
         [&](auto from) { shmem_long_sum_exscan(team, dest, from, count); });
  for (const int root : {0, group.size() - 1}) {
    expect("broadcast", count, part_of(collected, as_size(root), count),
           [&](auto from) { shmem_long_broadcast(team, dest, from, count, root); });
  }
  expect("collect", count, collected,
         [&](auto from) { shmem_long_collect(team, dest, from, count); });
  expect("alltoall", members * count, dealt,
         [&](auto from) { shmem_long_alltoall(team, dest, from, count); });

  shmemx_req_h request = SHMEMX_REQ_INVALID;
  const auto wait = [&](int status) { EXPECT_EQ(status | shmemx_req_wait(&request), 0); };
  expect("sum_nb", count, sum,
         [&](auto from) { wait(shmemx_sum_reduce_nb(team, dest, from, count, &request)); });
  expect("broadcast_nb", count, part_of(collected, members - 1, count), [&](auto from) {
    wait(shmemx_broadcast_nb(team, dest, from, count, group.size() - 1, &request));
  });
  expect("fcollect_nb", count, collected,
         [&](auto from) { wait(shmemx_fcollect_nb(team, dest, from, count, &request)); });
  expect("alltoall_nb", members * count, dealt,
         [&](auto from) { wait(shmemx_alltoall_nb(team, dest, from, count, &request)); });
}

void expect_on_world_both_ways(Source kind) {
  const Team reversed = Team::reversed_world();
  for (shmem_team_t team : {SHMEM_TEAM_WORLD, reversed.handle()}) {
    for (const std::size_t count : lengths) expect_collectives(group_of(team), kind, count);
  }
}

TEST(CollectiveSources, InPrivateMemory) { expect_on_world_both_ways(Source::private_memory); }

TEST(CollectiveSources, PrivateOnOnePe) { expect_on_world_both_ways(Source::private_on_one_pe); }

TEST(CollectiveSources, OverlappingDest) { expect_on_world_both_ways(Source::overlapping_dest); }

// The heap may be on a GPU, and the globals never are.
TEST(CollectiveSources, InAnotherKindOfMemoryThanDest) {
  const std::size_t count = lengths.back();
  const Longs on_heap(count, Place::heap);
  const Longs global(count, Place::globals);
  Numbers sum(count);
  for (int pe = 0; pe < n_pes(); ++pe)
    std::ranges::transform(sum, given_by(pe, count), sum.begin(), std::plus());
  for (const auto& [dest, source] : {std::pair(&global, &on_heap), std::pair(&on_heap, &global)}) {
    source->reset(given_by(me(), count));
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest->at(), source->at(), count);
    EXPECT_TRUE(same(dest->read(), sum));
  }
}

TEST(CollectiveSources, BlocksThatCrossTheFabricInPieces) {
  const Team ends(SHMEM_TEAM_WORLD, 0, std::max(n_pes() - 1, 1), std::min(n_pes(), 2));
  expect_collectives(group_of(ends.handle()), Source::private_memory, 140'001);
}

}  // namespace
}  // namespace api_test
