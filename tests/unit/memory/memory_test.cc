#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <random>
#include <vector>

#include "base/handles.h"
#include "memory/allocator.h"
#include "memory/guarded_allocator.h"
#include "memory/memory_limit.h"

namespace twill {
namespace {

TEST(Allocator, HandsOutTheWholeHeapAndNoMore) {
  Allocator heap(1024);
  EXPECT_EQ(heap.allocate(1025, 16), std::nullopt);
  EXPECT_EQ(heap.allocate(SIZE_MAX, 16), std::nullopt);
  EXPECT_EQ(heap.allocate(1024, 16), 0U);
  EXPECT_EQ(heap.allocate(1, 16), std::nullopt);
}

TEST(Allocator, AlignsAddressesAndNotOffsets) {
  Allocator heap(1024, 4096 + 96);
  EXPECT_EQ(heap.allocate(1024, 64), std::nullopt);
  EXPECT_EQ(heap.allocate(16, 256), 160U);
  EXPECT_EQ(heap.allocate(160, 32), 0U);
}

TEST(Allocator, KnowsBlocksToTheByte) {
  Allocator heap(1024);
  ASSERT_EQ(heap.allocate(10, 16), 0U);
  EXPECT_TRUE(heap.block_containing(9));
  EXPECT_FALSE(heap.block_containing(10));
  heap.release(0);
  EXPECT_FALSE(heap.block_containing(0));
  EXPECT_EQ(heap.high_water(), 16U);
}

TEST(Allocator, RandomUseNeverOverlapsAndLeavesOnePiece) {
  constexpr std::size_t capacity = 1 << 18;
  Allocator heap(capacity);
  std::map<std::size_t, std::size_t> blocks;
  std::mt19937 random(1);
  for (int step = 0; step < 5000; ++step) {
    const std::size_t size = 1 + random() % 9000;
    const auto victim = blocks.lower_bound(random() % capacity);
    if (step % 3 == 0 && victim != blocks.end()) {
      heap.release(victim->first);
      blocks.erase(victim);
    } else if (step % 7 == 0 && victim != blocks.end()) {
      if (heap.resize_in_place(victim->first, size)) victim->second = size;
    } else if (const std::size_t alignment = 16U << random() % 9;
               const auto offset = heap.allocate(size, alignment)) {
      ASSERT_EQ(*offset % alignment, 0U);
      ASSERT_TRUE(blocks.emplace(*offset, size).second);
    }
    std::size_t end = 0;
    for (const auto& [offset, length] : blocks) {
      ASSERT_GE(offset, end);
      end = offset + length;
    }
    ASSERT_LE(end, capacity);
  }
  for (const auto& block : blocks) heap.release(block.first);
  EXPECT_EQ(heap.largest_free_run(), capacity);
  EXPECT_EQ(heap.free_bytes(), capacity);
}

// Leaves many holes that are long enough for the aligned blocks, but badly placed.
std::uint64_t steps_among_holes(std::size_t blocks, std::size_t alignment) {
  Allocator heap(std::size_t{1} << 32);
  std::vector<std::size_t> holes;
  for (std::size_t i = 0; i < blocks; ++i) {
    heap.allocate(16, 16);
    holes.push_back(heap.allocate(alignment, 16).value_or(0));
    heap.allocate(alignment - 16, 16);
  }
  for (const std::size_t hole : holes) heap.release(hole);
  for (std::size_t i = 0; i < blocks; ++i) EXPECT_TRUE(heap.allocate(alignment, alignment));
  return heap.search_steps();
}

TEST(Allocator, TenTimesTheHolesTakeAboutTenTimesTheSteps) {
  for (const std::size_t alignment : {64U, 4096U}) {
    EXPECT_LT(steps_among_holes(3000, alignment), 20 * steps_among_holes(300, alignment));
  }
}

using Blocks = std::map<std::size_t, std::size_t>;

std::optional<std::size_t> best_fit(const Blocks& blocks, std::size_t start, std::size_t size,
                                    std::size_t alignment) {
  std::optional<std::size_t> best;
  std::size_t shortest = SIZE_MAX;
  std::size_t hole = 0;
  for (const auto& [end, length] : blocks) {
    const std::size_t offset = round_up(start + hole, alignment) - start;
    if (offset + size <= end && end - hole < shortest) {
      best = offset;
      shortest = end - hole;
    }
    hole = end + length;
  }
  return best;
}

TEST(Allocator, AmongManyHolesTakesTheShortestThatFitsAndFailsOnlyIfNoneDoes) {
  constexpr std::size_t capacity = 1 << 16;
  constexpr std::size_t start = 12 << 10;
  Allocator heap(capacity, start);
  Blocks blocks{{capacity, 0}};
  std::mt19937 random(2);
  int refusals = 0;
  for (int step = 0; step < 6000; ++step) {
    if (const auto victim = blocks.lower_bound(random() % capacity);
        step % 3 == 0 && victim->second != 0) {
      heap.release(victim->first);
      blocks.erase(victim);
      continue;
    }
    const std::size_t size = 16 * (1 + random() % 12);
    const std::size_t alignment = 16U << random() % 10;
    const std::optional<std::size_t> offset = heap.allocate(size, alignment);
    ASSERT_EQ(offset, best_fit(blocks, start, size, alignment)) << step;
    if (offset) blocks[*offset] = size;
    refusals += offset ? 0 : 1;
  }
  EXPECT_GT(refusals, 100);
}

class MemoryLimit : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }
  void write(const char* name, const char* text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }
  std::filesystem::path root_ = testing::TempDir() + "twill-cgroup-" + std::to_string(getpid());
};

TEST_F(MemoryLimit, IsTheLowestOfTheGroupAndItsAncestors) {
  write("proc/self/cgroup", "0::/slurm/job/step\n");
  write("sys/fs/cgroup/slurm/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/slurm/job/memory.max", "1000000\n");
  write("sys/fs/cgroup/slurm/memory.max", "3000000\n");
  EXPECT_EQ(memory_limit(root_), 1000000U);
}

TEST_F(MemoryLimit, IsFoundAtAContainersRootInVersionOne) {
  write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
  EXPECT_EQ(memory_limit(root_), 2000000U);
}

TEST_F(MemoryLimit, IsTheMachinesWithoutGroups) {
  EXPECT_EQ(memory_limit(root_), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(GuardedAllocator, KeepsBlocksApartAndFreedOnesOutOfUse) {
  constexpr std::size_t capacity = 1 << 16;
  const Mapping heap = Mapping::anonymous(capacity);
  Allocator books(capacity);
  GuardedAllocator allocator(books, {heap.data()});
  EXPECT_EQ(allocator.allocate(64, 16), 0U);
  EXPECT_EQ(allocator.allocate(64, 16), 128U);
  allocator.release(0);
  EXPECT_FALSE(books.block_containing(0));
  EXPECT_EQ(allocator.allocate(64, 16), 256U);
  EXPECT_EQ(books.free_bytes(), capacity - 128);
}

TEST(GuardedAllocator, GivesUpItsGuardsForRoom) {
  constexpr std::size_t capacity = 1 << 16;
  const Mapping heap = Mapping::anonymous(capacity);
  Allocator books(capacity);
  GuardedAllocator allocator(books, {heap.data()});
  allocator.release(allocator.allocate(1000, 16).value_or(1));
  EXPECT_EQ(allocator.allocate(capacity, 16), 0U);
  allocator.release(0);
  EXPECT_EQ(allocator.allocate(capacity - 8192, 16), 0U);
  EXPECT_EQ(allocator.allocate(8192, 16), capacity - 8192);
  EXPECT_FALSE(allocator.allocate(1, 16));
}

}  // namespace
}  // namespace twill
