#include "base/text.h"

#include <gtest/gtest.h>

namespace twill {
namespace {

constexpr std::uint64_t gibibyte = 1 << 30;

std::string both(std::uint64_t first, std::uint64_t second) {
  const ComparedSizes text{first, second};
  return text(first) + ", " + text(second);
}

TEST(ComparedSizes, TakeOnlyTheDigitsThatTellThemApart) {
  EXPECT_EQ(both(gibibyte, gibibyte), "1 GiB, 1 GiB");
  EXPECT_EQ(both(gibibyte + gibibyte / 3, 1), "1.3 GiB, 1 byte");
  EXPECT_EQ(both(gibibyte, gibibyte + (20 << 20)), "1 GiB, 1.02 GiB");
  EXPECT_EQ(both(gibibyte + (2 << 20), gibibyte), "1.002 GiB, 1 GiB");
  EXPECT_EQ(both(gibibyte, gibibyte + 1), "1073741824 bytes, 1073741825 bytes");
  EXPECT_EQ(both(UINT64_MAX, UINT64_MAX - 1),
            "18446744073709551615 bytes, 18446744073709551614 bytes");
}

TEST(ComparedSizes, AreNotOneSizeInTwoUnits) {
  EXPECT_EQ(both(gibibyte - (20 << 10), gibibyte), "1023.98 MiB, 1 GiB");
}

}  // namespace
}  // namespace twill
