#include "shm/copy.h"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <vector>

namespace twill::shm {
namespace {

TEST(Copies, MatchMemmoveAtEveryAlignmentLengthAndOverlap) {
  alignas(8) std::array<std::uint8_t, 96> original{};
  std::iota(original.begin(), original.end(), 1);
  for (std::size_t size = 0; size <= 40; ++size) {
    for (std::size_t to = 0; to < 56; ++to) {
      for (std::size_t from = 0; from < 56; ++from) {
        alignas(8) auto actual = original;
        auto expected = original;
        copy(&actual[to], &actual[from], size);
        std::memmove(&expected[to], &expected[from], size);
        ASSERT_EQ(actual, expected) << size << " bytes from " << from << " to " << to;
      }
    }
  }
}

TEST(Copies, LongOnesMatchMemmoveAtEveryDistanceInAPage) {
  std::vector<std::uint16_t> original(20'000);
  std::iota(original.begin(), original.end(), 1);
  const auto at = [](auto& array, std::size_t offset) {
    return reinterpret_cast<std::byte*>(array.data()) + offset;
  };
  for (const std::size_t size : {2056U, 4096U, 6001U}) {
    for (std::size_t page = 4096; page <= 20'480; page += 4096) {
      for (std::size_t to = page - 8; to < page + 40; ++to) {
        auto actual = original;
        auto expected = original;
        shm::copy(at(actual, to), at(actual, 12'288), size);
        std::memmove(at(expected, to), at(expected, 12'288), size);
        ASSERT_TRUE(actual == expected) << size << " bytes to " << to;
      }
    }
  }
}

TEST(Copies, ByWordsMatchMemmoveAtEveryOverlap) {
  alignas(8) std::array<std::uint8_t, 96> original{};
  std::iota(original.begin(), original.end(), 1);
  for (std::size_t size = 0; size <= 32; size += 8) {
    for (std::size_t from = 0; from <= 64; ++from) {
      alignas(8) auto actual = original;
      auto expected = original;
      copy_by_words(&actual[32], &actual[from], size);
      std::memmove(&expected[32], &expected[from], size);
      ASSERT_EQ(actual, expected) << size << " bytes from " << from;
    }
  }
}

}  // namespace
}  // namespace twill::shm
