#include "comm/pe_set.h"

#include <gtest/gtest.h>

namespace twill::comm {
namespace {

TEST(PeSets, SubsetsOfSubsetsKeepTheirOrder) {
  const PeSet backwards = PeSet::of({2, 3, 4, 9, 11}).subset(4, -1, 5).subset(0, 2, 3);
  EXPECT_EQ(backwards.describe(), "PEs 11, 4, 2");
  EXPECT_EQ(backwards.rank_of(4), 1);
  EXPECT_EQ(backwards.rank_of(9), -1);
  EXPECT_EQ(backwards.rank_of(5), -1);
  EXPECT_EQ(PeSet(4, 1, 3).describe(), "PEs 4-6");
}

}  // namespace
}  // namespace twill::comm
