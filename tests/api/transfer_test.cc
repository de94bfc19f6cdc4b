// Puts and gets of any size, from any kind of memory.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "harness.h"

namespace api_test {
namespace {

constexpr ElementType byte_type = untyped(1);

// Sends `size` bytes to the right neighbour and fetches them again, at odd addresses.
void expect_round_trip(std::size_t size, Place place, int distance, bool blocking) {
  constexpr std::size_t margin = 3;
  const int target = (me() + distance) % n_pes();
  const int origin = (me() + n_pes() - distance) % n_pes();
  const auto framed = [&](int pe) {
    Bytes bytes = random_bytes(size + 2 * margin, size + as_size(pe));
    std::fill_n(bytes.begin(), margin, std::byte{0});
    std::fill_n(bytes.rbegin(), margin, std::byte{0});
    return bytes;
  };
  const Symmetric array(byte_type, size + 2 * margin, place);
  Bytes buffer = framed(me());
  (blocking ? shmem_putmem : shmem_putmem_nbi)(array.address(margin), &buffer[margin], size,
                                               target);
  if (!blocking) shmem_quiet();
  std::memset(buffer.data(), 0, buffer.size());  // The buffer is the caller's again.
  shmem_barrier_all();
  EXPECT_TRUE(same(array.read_bytes(0, buffer.size()), framed(origin))) << "put of " << size;

  (blocking ? shmem_getmem : shmem_getmem_nbi)(&buffer[margin], array.address(margin), size,
                                               target);
  if (!blocking) shmem_quiet();
  EXPECT_TRUE(same(buffer, framed(me()))) << "get of " << size;
}

TEST(Transfers, SizesAroundEveryPowerOfTwo) {
  for_each_place([](Place place) {
    for (std::size_t power = 2; power <= std::size_t{256} << 10; power *= 2) {
      for (const std::size_t size : {power - 1, power, power + 1}) {
        expect_round_trip(size, place, 1, true);
        expect_round_trip(size, place, 1, false);
      }
    }
  });
}

TEST(Transfers, LargerThanAVerbsMessage) {
  constexpr std::size_t fixed_size = (std::size_t{9} << 20) + 5;
  expect_round_trip(fixed_size, Place::heap, 1, true);
  expect_round_trip(fixed_size, Place::globals, 1, false);
}

TEST(Transfers, ToEveryPeAndItself) {
  for_each_place([](Place place) {
    for (int distance = 0; distance < n_pes(); ++distance) {
      expect_round_trip(8, place, distance, true);
      expect_round_trip(70'000, place, distance, false);
    }
  });
}

constexpr std::size_t buffer_size = 128 << 10;

// Puts from a local buffer at several sizes. Each PE's buffer holds random_bytes(seed + PE).
void expect_put_from(const void* buffer, std::uint64_t seed) {
  const Symmetric array(byte_type, buffer_size, Place::heap);
  const Bytes expected = random_bytes(buffer_size, seed + as_size(left_of(me())));
  for (const std::size_t size : {std::size_t{8}, std::size_t{5000}, buffer_size}) {
    shmem_putmem(array.address(), buffer, size, right_of(me()));
    shmem_barrier_all();
    EXPECT_TRUE(same(array.read_bytes(0, size), Bytes(expected.data(), expected.data() + size)));
    shmem_barrier_all();
  }
}

// Fills a buffer with a get, and then puts from it.
void expect_usable(void* buffer, std::uint64_t seed) {
  const Symmetric array(byte_type, buffer_size, Place::heap);
  array.write_bytes(random_bytes(buffer_size, seed + as_size(left_of(me()))));
  shmem_barrier_all();
  shmem_getmem(buffer, array.address(), buffer_size, right_of(me()));
  const auto* bytes = static_cast<const std::byte*>(buffer);
  EXPECT_TRUE(same({bytes, bytes + buffer_size}, random_bytes(buffer_size, seed + as_size(me()))));
  expect_put_from(buffer, seed);
}

void* map_pages(void* address, int flags) {
  void* pages = mmap(address, buffer_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (pages == MAP_FAILED) throw std::runtime_error("mmap failed");
  return pages;
}

TEST(LocalBuffers, StackAndMalloc) {
  std::array<std::byte, buffer_size> on_stack{};
  expect_usable(on_stack.data(), 100);
  expect_usable(Bytes(buffer_size).data(), 200);
}

TEST(LocalBuffers, ReadOnly) {
  void* pages = map_pages(nullptr, 0);
  std::memcpy(pages, random_bytes(buffer_size, as_size(me())).data(), buffer_size);
  EXPECT_EQ(mprotect(pages, buffer_size, PROT_READ), 0);
  expect_put_from(pages, 0);
  munmap(pages, buffer_size);
}

// A stale registration would move the pages that were there before.
TEST(LocalBuffers, MappedAgainAtTheSameAddress) {
  void* pages = map_pages(nullptr, 0);
  for (std::uint64_t round = 0; round < 3; ++round) {
    expect_usable(pages, 100 * round);
    if (round == 0) {
      pages = map_pages(pages, MAP_FIXED);
    } else {
      munmap(pages, buffer_size);
      pages = map_pages(pages, 0);
    }
  }
  munmap(pages, buffer_size);
}

TEST(LocalBuffers, SymmetricMemory) {
  constexpr std::size_t element_count = 40'000;
  for_each_place([](Place local_place) {
    for_each_place([&](Place remote_place) {
      const Symmetric sent(long_type, long_type.samples(element_count, as_size(me())), local_place);
      const Longs fetched(element_count, local_place);
      const Longs remote(element_count, remote_place);
      shmem_putmem(remote.at(), sent.address(), element_count * sizeof(long), right_of(me()));
      shmem_barrier_all();
      shmem_long_get(fetched.at(), remote.at(), element_count, right_of(me()));
      EXPECT_TRUE(same(remote.read(), long_type.samples(element_count, as_size(left_of(me())))));
      EXPECT_TRUE(same(fetched.read(), sent.read()));
    });
  });
}

TEST(Transfers, LongStridedAndLargeBlocks) {
  struct Shape {
    std::size_t block, blocks, stride;
  };
  for_each_place([](Place place) {
    for (const auto& [block, blocks, stride] :
         {Shape{1, 5000, 3}, Shape{1, 5000, 1}, Shape{9, 700, 11}, Shape{5000, 4, 5001}}) {
      const Longs array(blocks * stride, place);
      const Numbers sent = long_type.samples(blocks * block, as_size(me()));
      const auto packed = static_cast<std::ptrdiff_t>(block);
      const auto spread = static_cast<std::ptrdiff_t>(stride);
      Numbers fetched(sent.size());
      if (block == 1) {
        shmem_long_iput(array.at(), sent.data(), spread, 1, blocks, right_of(me()));
        shmem_barrier_all();
        shmem_long_iget(fetched.data(), array.at(), 1, spread, blocks, right_of(me()));
      } else {
        shmem_long_ibput(array.at(), sent.data(), spread, packed, block, blocks, right_of(me()));
        shmem_barrier_all();
        shmem_long_ibget(fetched.data(), array.at(), packed, spread, block, blocks, right_of(me()));
      }
      EXPECT_TRUE(same(fetched, sent));
      const Numbers received = long_type.samples(sent.size(), as_size(left_of(me())));
      Numbers expected(blocks * stride);
      for (std::size_t i = 0; i < sent.size(); ++i) {
        expected[i / block * stride + i % block] = received[i];
      }
      EXPECT_TRUE(same(array.read(), expected));
    }
  });
}

TEST(Transfers, StridesMayBeNegativeOrZero) {
  const Longs array(5);
  const Numbers sent{1, 2, 3};
  shmem_long_iput(array.at(4), sent.data(), -2, 1, 3, right_of(me()));
  shmem_long_iput(array.at(1), &sent[1], 2, 0, 2, right_of(me()));
  shmem_barrier_all();
  EXPECT_TRUE(same(array.read(), {3, 2, 2, 2, 1}));
  Numbers fetched(5);
  shmem_long_iget(fetched.data(), array.at(4), 1, -1, 5, right_of(me()));
  EXPECT_TRUE(same(fetched, {1, 2, 2, 2, 3}));
}

TEST(Transfers, MoreOutstandingThanAnyQueueHolds) {
  constexpr std::size_t pieces = 3000;
  constexpr std::size_t piece = 160;
  const Longs array(pieces * piece);
  const Numbers sent = long_type.samples(pieces * piece, as_size(me()));
  Numbers fetched(sent.size());
  for (std::size_t i = 0; i < sent.size(); i += piece) {
    shmem_long_put_nbi(array.at(i), &sent[i], piece, right_of(me()));
  }
  shmem_quiet();
  for (std::size_t i = 0; i < sent.size(); i += piece) {
    shmem_long_get_nbi(&fetched[i], array.at(i), piece, right_of(me()));
  }
  shmem_quiet();
  EXPECT_TRUE(same(fetched, sent));
}

long initialised_global = 41;
long zeroed_global;
const std::array<long, 3> read_only_global{11, 22, 33};

// The pointer needs a relocation, which puts this in the part that the loader protects afterwards.
const struct {
  const void* pointer;
  long value;
} relocated_global{&zeroed_global, 44};

TEST(Globals, KeepTheirInitialValuesAndTakePuts) {
  EXPECT_EQ(shmem_long_g(&initialised_global, right_of(me())), 41);
  EXPECT_EQ(shmem_long_g(&zeroed_global, right_of(me())), 0);
  shmem_barrier_all();
  shmem_long_p(&initialised_global, me(), right_of(me()));
  shmem_long_p(&zeroed_global, -me(), right_of(me()));
  shmem_barrier_all();
  EXPECT_EQ(std::exchange(initialised_global, 41), left_of(me()));
  EXPECT_EQ(std::exchange(zeroed_global, 0), -left_of(me()));
}

TEST(Globals, ConstOnesCanBeRead) {
  Numbers fetched(3);
  shmem_long_get(fetched.data(), read_only_global.data(), 3, right_of(me()));
  EXPECT_TRUE(same(fetched, {11, 22, 33}));
  shmem_long_iget(fetched.data(), read_only_global.data(), 1, 2, 2, right_of(me()));
  shmem_long_get_nbi(&fetched[2], &read_only_global[1], 1, right_of(me()));
  shmem_quiet();
  EXPECT_TRUE(same(fetched, {11, 33, 22}));
  EXPECT_EQ(shmem_long_g(&relocated_global.value, right_of(me())), 44);
  EXPECT_EQ(shmem_long_atomic_fetch(&read_only_global[2], right_of(me())), 33);
}

TEST(Globals, RelocatedConstOnesHoldTheTargetsValue) {
  const SymmetricOf<std::uintptr_t> address;
  address.reset({reinterpret_cast<std::intptr_t>(&zeroed_global)});
  std::uintptr_t fetched = 0;
  shmem_getmem(&fetched, &relocated_global.pointer, sizeof fetched, right_of(me()));
  EXPECT_EQ(fetched, shmem_g(address.at(), right_of(me())));
}

TEST(Globals, AForkedChildHasItsOwn) {
  const Longs words(2, Place::globals);
  words.reset({1, 2});
  std::array<int, 2> go{};
  EXPECT_EQ(pipe(go.data()), 0);
  volatile long* word = words.at();
  const pid_t child = fork();
  if (child == 0) {
    word[0] = -1;
    char byte = 0;
    _exit(read(go[0], &byte, 1) == 1 && word[1] == 2 ? 0 : 1);
  }
  word[1] = 3;
  EXPECT_EQ(write(go[1], "", 1), 1);
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0) << "the child saw a later write of its parent";
  for (const int end : go) close(end);
  shmem_barrier_all();

  // The parent's globals are still the ones that its peers reach.
  EXPECT_EQ(shmem_long_atomic_fetch_add(words.at(1), 10, right_of(me())), 3);
  shmem_barrier_all();
  EXPECT_TRUE(same(words.read(), {1, 13}));
}

}  // namespace
}  // namespace api_test
