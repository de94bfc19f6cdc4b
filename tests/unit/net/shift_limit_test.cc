#include "net/shift_limit.h"

#include <gtest/gtest.h>

#include <climits>
#include <vector>

namespace twill::net {
namespace {

// The waits that each shift lasts, if it begins so many waits after the one before.
std::vector<unsigned> shift_lengths(const std::vector<unsigned>& absences) {
  ShiftLimit limit;
  std::vector<unsigned> lengths;
  unsigned waits = UINT_MAX - 5;
  for (const unsigned absence : absences) {
    const unsigned start = waits += absence;
    for (limit.begin_shift(waits); !limit.try_end_shift(waits);) ++waits;
    lengths.push_back(waits - start);
  }
  return lengths;
}

TEST(ShiftLimit, AThreadThatIsSoonNeededAgainStaysLonger) {
  EXPECT_EQ(shift_lengths({0, 1, 1, 1, 500, 500}), (std::vector<unsigned>{2, 3, 5, 9, 2, 2}));
  EXPECT_EQ(shift_lengths(std::vector(40, 1U)).back(), 1025U);
}

TEST(ShiftLimit, AThreadThatRepliesStays) {
  ShiftLimit limit;
  limit.begin_shift(0);
  for (unsigned waits = 1; waits < 100; ++waits) {
    EXPECT_FALSE(limit.try_end_shift(waits));
    limit.note_reply(waits);
  }
}

TEST(ShiftLimit, AProgramThatWaitsIsGivenTimeUnlessThereAreFetches) {
  ShiftLimit limit;
  const auto is_patient_after = [&](unsigned waits, unsigned fetches) {
    limit.note_look(waits, fetches);
    return limit.is_patient();
  };
  EXPECT_FALSE(is_patient_after(0, 0));
  for (int look = 0; look < 4; ++look) EXPECT_TRUE(is_patient_after(1, 0));
  EXPECT_FALSE(is_patient_after(1, 0));
  EXPECT_TRUE(is_patient_after(2, 0));
  EXPECT_FALSE(is_patient_after(3, 1));
  EXPECT_TRUE(is_patient_after(4, 1));
}

}  // namespace
}  // namespace twill::net
