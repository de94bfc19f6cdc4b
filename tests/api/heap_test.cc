// The symmetric heap, and the queries.
#include <fstream>

#include "harness.h"

namespace api_test {
namespace {

std::size_t free_bytes() {
  std::size_t size = 0;
  std::size_t free = 0;
  shmemx_heap_query(&size, &free);
  EXPECT_LE(free, size);
  return free;
}

// Allocation ends with a barrier, so the put needs none before it.
void expect_symmetric(void* block, std::size_t size) {
  if (block == nullptr) throw std::runtime_error("an allocation failed");
  shmem_putmem(block, random_bytes(size, as_size(me())).data(), size, right_of(me()));
  shmem_barrier_all();
  EXPECT_TRUE(same(load_heap(block, size), random_bytes(size, as_size(left_of(me())))));
}

std::uintptr_t misalignment(const void* block, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(block) % alignment;
}

// Each test must leave the heap as it found it.
class Heap : public testing::Test {
  void TearDown() override { EXPECT_EQ(free_bytes(), free_at_start_); }

  std::size_t free_at_start_ = free_bytes();
};

TEST_F(Heap, BlocksAreSymmetricAlignedAndApart) {
  std::vector<std::pair<void*, std::size_t>> blocks;
  for (const std::size_t size : {1, 7, 64, 1000, 3, 70'000}) {
    blocks.emplace_back(shmem_malloc(size), size);
    EXPECT_EQ(misalignment(blocks.back().first, alignof(std::max_align_t)), 0U);
    expect_symmetric(blocks.back().first, size);
  }
  for (const auto& [block, size] : blocks) store_heap(block, random_bytes(size, size));
  for (const auto& [block, size] : blocks) {
    EXPECT_TRUE(same(load_heap(block, size), random_bytes(size, size)));
    shmem_free(block);
  }
}

// These are no collective calls, so one PE may make them alone.
TEST_F(Heap, EmptyRequestsDoNothing) {
  if (me() != 0) return;
  EXPECT_EQ(shmem_malloc(0), nullptr);
  EXPECT_EQ(shmem_malloc_with_hints(0, 0), nullptr);
  EXPECT_EQ(shmem_calloc(0, 8), nullptr);
  EXPECT_EQ(shmem_calloc(8, 0), nullptr);
  EXPECT_EQ(shmem_align(64, 0), nullptr);
  shmem_free(nullptr);
}

TEST_F(Heap, CallocClearsUsedMemory) {
  for (const std::size_t size : {24, 300'008}) {
    void* used = shmem_malloc(size);
    store_heap(used, Bytes(size, std::byte{0xff}));
    shmem_free(used);
    void* block = shmem_calloc(size / 8, 8);
    Bytes theirs(size, std::byte{1});
    shmem_getmem(theirs.data(), block, size, right_of(me()));
    EXPECT_TRUE(same(theirs, Bytes(size)));
    shmem_free(block);
  }
}

TEST_F(Heap, AlignsFromTwoBytesToEightMebibytes) {
  const Longs in_the_way;
  for (std::size_t alignment = 2; alignment <= std::size_t{8} << 20; alignment *= 2) {
    void* block = shmem_align(alignment, 100);
    EXPECT_EQ(misalignment(block, alignment), 0U) << alignment;
    expect_symmetric(block, 100);
    shmem_free(block);
  }
}

// The last two have the bit of SHMEMX_MALLOC_DEVICE among many that mean nothing.
TEST_F(Heap, TakesAnyHints) {
  const std::size_t before = free_bytes();
  for (const long hints : {0L, SHMEM_MALLOC_ATOMICS_REMOTE, SHMEM_MALLOC_SIGNAL_REMOTE, 3L, 1L << 9,
                           ~1L, 0x7fffffffL}) {
    void* block = shmem_malloc_with_hints(100, hints);
    EXPECT_LT(free_bytes(), before) << "the block is not in the default heap";
    expect_symmetric(block, 100);
    shmem_free(block);
  }
}

TEST_F(Heap, ReallocKeepsTheContents) {
  std::size_t size = 100;
  void* block = shmem_realloc(nullptr, size);
  std::vector<void*> obstacles;
  for (const std::size_t new_size : {200, 50'000, 40, 300'000, 300'001}) {
    // The put is still on its way when the block moves.
    shmem_putmem(block, random_bytes(size, size).data(), size, right_of(me()));
    block = shmem_realloc(block, new_size);
    const std::size_t kept = std::min(size, new_size);
    EXPECT_TRUE(same(load_heap(block, kept), random_bytes(kept, size))) << new_size;
    obstacles.push_back(shmem_malloc(1000));
    size = new_size;
  }
  EXPECT_EQ(shmem_realloc(block, 0), nullptr);
  for (void* obstacle : obstacles) shmem_free(obstacle);
}

TEST_F(Heap, AllOfItIsAllocatableAndNoMore) {
  std::size_t size = 0;
  std::size_t free = 0;
  shmemx_heap_query(&size, &free);
  EXPECT_EQ(free, size);
  auto* everything = static_cast<char*>(shmem_malloc(size));
  EXPECT_EQ(free_bytes(), 0U);
  expect_symmetric(everything == nullptr ? nullptr : everything + size - 8, 8);
  EXPECT_EQ(shmem_malloc(1), nullptr);
  shmem_free(everything);
}

TEST_F(Heap, AFailedRequestChangesNothing) {
  void* block = shmem_malloc(100);
  store_heap(block, random_bytes(100, 1));
  EXPECT_EQ(shmem_malloc(SIZE_MAX), nullptr);
  EXPECT_EQ(shmem_align(4096, SIZE_MAX - 100), nullptr);
  EXPECT_EQ(shmem_align(24, 100), nullptr);
  EXPECT_EQ(shmem_calloc(SIZE_MAX / 4 + 2, 4), nullptr);
  EXPECT_EQ(shmem_realloc(block, SIZE_MAX / 2), nullptr);
  EXPECT_TRUE(same(load_heap(block, 100), random_bytes(100, 1)));
  shmem_free(block);
}

TEST_F(Heap, DeprecatedNames) {
  void* block = shmalloc(10);
  expect_symmetric(block, 10);
  void* aligned = shmemalign(4096, 10);
  EXPECT_EQ(misalignment(aligned, 4096), 0U);
  expect_symmetric(aligned, 10);
  block = shrealloc(block, 10'000);
  EXPECT_TRUE(same(load_heap(block, 10), random_bytes(10, as_size(left_of(me())))));
  shfree(aligned);
  expect_symmetric(block, 10'000);
  shfree(block);
}

TEST(Queries, PesAreNumberedOnceEach) {
  const Longs present(as_size(n_pes()));
  for (int pe = 0; pe < n_pes(); ++pe) shmem_long_atomic_inc(present.at(as_size(me())), pe);
  shmem_barrier_all();
  EXPECT_TRUE(same(present.read(), Numbers(as_size(n_pes()), 1)));
  EXPECT_EQ(_my_pe(), me());
  EXPECT_EQ(_num_pes(), n_pes());
}

TEST(Queries, VersionAndName) {
  int major = 0;
  int minor = 0;
  shmem_info_get_version(&major, &minor);
  EXPECT_EQ(major, 1);
  EXPECT_EQ(minor, 6);
  std::array<char, SHMEM_MAX_NAME_LEN> name{};
  name.fill('x');
  shmem_info_get_name(name.data());
  EXPECT_STREQ(name.data(), SHMEM_VENDOR_STRING);
}

TEST(Queries, Accessibility) {
  for_each_place([](Place place) {
    const Longs word(1, place);
    const long on_stack = 0;
    for (int pe = -1; pe <= n_pes(); ++pe) {
      const int exists = pe >= 0 && pe < n_pes() ? 1 : 0;
      EXPECT_EQ(shmem_pe_accessible(pe), exists);
      EXPECT_EQ(shmem_addr_accessible(word.at(), pe), exists);
      EXPECT_EQ(shmem_addr_accessible(&on_stack, pe), 0);
      EXPECT_EQ(shmem_addr_accessible(Numbers(1).data(), pe), 0);
    }
  });
}

TEST(Queries, PointersReachThePesOfTheNode) {
  for_each_place([](Place place) {
    const Longs words(as_size(n_pes()), place);
    EXPECT_EQ(shmem_ptr(words.at(), me()), words.at());
    Numbers expected;
    for (int pe = 0; pe < n_pes(); ++pe) {
      auto* theirs = static_cast<long*>(shmem_ptr(words.at(as_size(me())), pe));
      EXPECT_EQ(theirs != nullptr, layout().is_mapped(pe)) << "PE " << pe;
      expected.push_back(theirs == nullptr ? 0 : pe + 1);
      if (theirs == nullptr) continue;
      if (place == Place::heap) {
        store_heap(theirs, long_type.encode({me() + 1}));
      } else {
        *theirs = me() + 1;
      }
    }
    shmem_barrier_all();
    EXPECT_TRUE(same(words.read(), expected));
  });
}

TEST(Queries, TheClockCountsSeconds) {
  const double start = shmemx_wtime();
  sleep_ms(20);
  const double elapsed = shmemx_wtime() - start;
  EXPECT_GE(elapsed, 0.019);
  EXPECT_LT(elapsed, 19);
}

// Without this, a job that fell back on another path would pass for the one that was meant.
TEST(Layout, IsTheOneAskedFor) {
  for (int pe = 0; pe < n_pes(); ++pe) {
    if (pe == me()) continue;
    EXPECT_EQ(shmemx_path_name(pe), layout().is_mapped(pe) ? "shared memory" : layout().provider);
  }
  std::string maps;
  std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
  const bool loaded = maps.find(layout().libfabric_folder + "/libfabric.so") != std::string::npos;
  if (n_pes() > 1) {
    EXPECT_EQ(loaded, !layout().provider.empty());
  }
}

}  // namespace
}  // namespace api_test
