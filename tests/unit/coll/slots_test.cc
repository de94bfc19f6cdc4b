#include "coll/slots.h"

#include <gtest/gtest.h>

#include "thread_job.h"

namespace twill::coll {
namespace {

class PacketSlots : public testing::Test {
 protected:
  static Slots::Place found(const Slots& slots, int pe, std::uint64_t key) {
    return slots.find(pe, key).value_or(Slots::Place{});
  }

  ThreadJob job_{2};
  Slots& mine_ = job_[0].slots;
  Slots& theirs_ = job_[1].slots;
};

TEST_F(PacketSlots, APeerFindsOneByItsKeyEvenOnceItIsRetired) {
  EXPECT_FALSE(theirs_.find(0, 7));
  const Slots::Place place = mine_.take(7);
  place.slot->front().size = 77;
  mine_.take(8).slot->front().size = 88;
  mine_.retire(7, place, {});
  for (const std::uint64_t key : {7U, 8U}) {
    ASSERT_TRUE(theirs_.find(0, key));
    EXPECT_EQ(found(theirs_, 0, key).slot->front().size, 11 * key);
  }
  EXPECT_FALSE(theirs_.find(1, 7));
}

TEST_F(PacketSlots, OneIsUsedAgainOnlyAfterItsReadersHaveRetiredAndStartsClean) {
  const Slots::Place first = mine_.take(7);
  const Slots::Place reader = theirs_.take(7);
  for (Packet& packet : *first.slot) packet.epoch = 5;
  mine_.retire(7, first, {found(mine_, 1, 7)});
  EXPECT_NE(mine_.take(8).slot, first.slot);

  theirs_.retire(7, reader, {});
  EXPECT_EQ(mine_.take(9).slot, first.slot);
  for (const Packet& packet : *first.slot) EXPECT_EQ(packet.epoch, 0U);
  EXPECT_FALSE(theirs_.find(0, 7));
}

TEST_F(PacketSlots, ARowIsKeptApartAndUsedAgainAsOne) {
  const Slots::Place row = mine_.take(7, 8);
  EXPECT_EQ(mine_.take(8).slot, row.slot + 8);
  mine_.retire(7, row, {}, 8);
  EXPECT_EQ(mine_.take(9).slot, row.slot + 9);
  EXPECT_EQ(mine_.take(10, 8).slot, row.slot);
}

TEST_F(PacketSlots, EachIsFoundFromAnyStart) {
  std::vector<Slots::Place> starts;
  for (std::uint64_t key = 1; key <= 9; ++key) starts.push_back(theirs_.take(key));
  for (std::uint64_t key = 1; key <= 5; ++key) mine_.take(key).slot->front().epoch = key;
  for (const Slots::Place start : starts) {
    for (std::uint64_t key = 1; key <= 9; ++key) {
      const std::optional<Slots::Place> place = theirs_.find(0, key, start);
      EXPECT_EQ(place ? place->slot->front().epoch : 0, key <= 5 ? key : 0);
    }
  }
}

TEST_F(PacketSlots, RunningOutEndsTheJobWithAdvice) {
  for (std::uint64_t key = 1; key <= 16000; ++key) mine_.take(key);
  EXPECT_EXIT(mine_.take(0), testing::ExitedWithCode(1), "more than 16000 teams and active sets");
}

}  // namespace
}  // namespace twill::coll
