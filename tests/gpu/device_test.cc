// A program with both heaps and with GPU memory of its own. Suites named Standin* need the
// stand-in.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>

#include "../api/harness.h"
#include "cuda_calls.h"

namespace gpu_test {
namespace {

using api_test::as_size;
using api_test::me;
using api_test::n_pes;
using Longs = std::vector<long>;

enum class Memory { host_heap, device_heap, pageable, pinned, cuda_malloc };
constexpr std::array symmetric_kinds{Memory::host_heap, Memory::device_heap};
constexpr std::array all_kinds{Memory::host_heap, Memory::device_heap, Memory::pageable,
                               Memory::pinned, Memory::cuda_malloc};
// Over two staging slots, and no whole number of pieces.
constexpr std::size_t long_count = 300001;

int left() { return api_test::left_of(me()); }
int right() { return api_test::right_of(me()); }

Longs series(std::size_t count, int pe, long round = 0) {
  Longs values(count);
  std::iota(values.begin(), values.end(), (round << 40) + (long{pe + 1} << 32));
  return values;
}

// Needs a current context. Making and destroying one in a heap are collective.
class Array {
 public:
  Array(Memory memory, std::size_t count) : memory_(memory) {
    const std::size_t size = count * sizeof(long);
    if (memory == Memory::pageable) {
      start_ = std::malloc(size);
    } else if (memory == Memory::pinned) {
      CUDA(cuMemAllocHost_v2, &start_, size);
    } else if (memory == Memory::cuda_malloc) {
      CUdeviceptr address = 0;
      CUDA(cuMemAlloc_v2, &address, size);
      start_ = std::bit_cast<void*>(address);
    } else {
      start_ = shmem_malloc_with_hints(size, is_on_device() ? SHMEMX_MALLOC_DEVICE : 0);
    }
    if (start_ == nullptr) throw std::bad_alloc();
    write(Longs(count));
    shmem_barrier_all();
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() {
    if (memory_ == Memory::pageable) {
      std::free(start_);
    } else if (memory_ == Memory::pinned) {
      DRIVER(cuMemFreeHost)(start_);
    } else if (memory_ == Memory::cuda_malloc) {
      DRIVER(cuMemFree_v2)(device_pointer(start_));
    } else {
      shmem_free(start_);
    }
  }

  long* at(std::size_t index = 0) const { return static_cast<long*>(start_) + index; }
  void write(const Longs& values) const { copy(start_, values.data(), values.size()); }
  Longs read(std::size_t count) const {
    Longs values(count);
    copy(values.data(), start_, count);
    return values;
  }

  static void copy(void* to, const void* from, std::size_t count) {
    CUDA(cuMemcpy, device_pointer(to), device_pointer(from), count * sizeof(long));
    CUDA(cuStreamSynchronize, nullptr);
  }

 private:
  bool is_on_device() const { return memory_ == Memory::device_heap; }

  Memory memory_;
  void* start_ = nullptr;
};

int heap_gpu() {
  void* const block = shmem_malloc_with_hints(1, SHMEMX_MALLOC_DEVICE);
  const int ordinal = gpu_holding(block);
  shmem_free(block);
  return ordinal;
}

class Device : public testing::Test {
 protected:
  template <typename Check>
  static void for_each_pair(std::size_t count, const Check& check) {
    for (const Memory far : symmetric_kinds) {
      const Array remote(far, count);
      for (const Memory near : all_kinds) {
        SCOPED_TRACE(testing::Message() << "local " << int(near) << ", remote " << int(far));
        check(Array(near, count), remote, ++round);
      }
    }
  }

  static inline long round = 0;
  OnGpu context{heap_gpu()};
};

TEST_F(Device, EachHeapHoldsItsOwnKindOfMemory) {
  EXPECT_EQ(gpu_holding(Array(Memory::host_heap, 1).at()), -1);
  const Array array(Memory::device_heap, 1);
  EXPECT_GE(gpu_holding(array.at()), 0);
  EXPECT_EQ(shmem_addr_accessible(array.at(), right()), 1);
}

TEST_F(Device, PutsFromEveryKindOfMemory) {
  for_each_pair(long_count + 1, [](const Array& local, const Array& remote, long round) {
    for (const std::size_t count : {1UL, 3000UL, 20000UL, long_count}) {
      for (const auto put : {shmem_long_put, shmem_long_put_nbi}) {
        local.write(series(count + 1, me(), round += 100));
        remote.write(Longs(count + 1));
        shmem_barrier_all();
        put(remote.at(), local.at(), count, right());
        // A blocking put has finished with its source.
        if (put == shmem_long_put) local.write(Longs(count));
        shmem_barrier_all();
        Longs expected = series(count, left(), round);
        expected.push_back(0);
        EXPECT_TRUE(remote.read(count + 1) == expected) << count;
      }
    }
  });
}

TEST_F(Device, GetsIntoEveryKindOfMemory) {
  for_each_pair(long_count + 1, [](const Array& local, const Array& remote, long round) {
    remote.write(series(long_count + 1, me(), round));
    shmem_barrier_all();
    for (const std::size_t count : {1UL, 3000UL, 20000UL, long_count}) {
      for (const auto get : {shmem_long_get, shmem_long_get_nbi}) {
        local.write(Longs(count + 1));
        get(local.at(), remote.at(), count, right());
        if (get == shmem_long_get_nbi) shmem_quiet();
        Longs expected = series(count, right(), round);
        expected.push_back(0);
        EXPECT_TRUE(local.read(count + 1) == expected) << count;
      }
    }
    shmem_barrier_all();
  });
}

TEST_F(Device, StridesOverEveryKindOfMemory) {
  static constexpr std::size_t count = 100;
  for_each_pair(5 * count, [](const Array& local, const Array& remote, long round) {
    local.write(series(5 * count, me(), round));
    remote.write(Longs(5 * count));
    shmem_barrier_all();
    shmem_long_ibput(remote.at(), local.at(), 5, 3, 2, count, right());
    shmem_barrier_all();
    const Longs theirs = series(5 * count, left(), round);
    Longs expected(5 * count);
    for (std::size_t k = 0; k < count; ++k) std::copy_n(&theirs[3 * k], 2, &expected[5 * k]);
    EXPECT_EQ(remote.read(5 * count), expected);

    shmem_long_iget(local.at(1), remote.at(), 2, 5, count, right());
    const Longs mine = series(5 * count, me(), round);
    expected = mine;
    for (std::size_t k = 0; k < count; ++k) expected[1 + 2 * k] = mine[3 * k];
    EXPECT_EQ(local.read(5 * count), expected);
    shmem_barrier_all();
  });
}

TEST_F(Device, FetchesIntoEveryKindOfMemory) {
  for_each_pair(1, [](const Array& local, const Array& remote, long round) {
    remote.write({round});
    shmem_barrier_all();
    shmem_long_atomic_fetch_add_nbi(local.at(), remote.at(), 1000, right());
    shmem_barrier_all();
    EXPECT_EQ(local.read(1)[0], round);
    EXPECT_EQ(remote.read(1)[0], round + 1000);
  });
}

TEST_F(Device, SignalsFollowTheirDataAcrossHeaps) {
  for (const Memory kind : symmetric_kinds) {
    const Array flag(kind, 1);
    auto* const signal = reinterpret_cast<std::uint64_t*>(flag.at());
    for_each_pair(long_count, [&](const Array& local, const Array& remote, long round) {
      const auto value = static_cast<std::uint64_t>(round);
      local.write(series(long_count, me(), round));
      shmem_long_put_signal_nbi(remote.at(), local.at(), long_count, signal, value,
                                SHMEM_SIGNAL_SET, right());
      shmem_signal_wait_until(signal, SHMEM_CMP_EQ, value);
      EXPECT_TRUE(remote.read(long_count) == series(long_count, left(), round));
      shmem_barrier_all();
    });
  }
}

TEST_F(Device, CollectivesCrossHeaps) {
  for (const std::size_t count : {3UL, 3000UL, 40000UL}) {
    for (const Memory from : symmetric_kinds) {
      for (const Memory to : symmetric_kinds) {
        const Array source(from, count);
        const Array dest(to, count * as_size(n_pes()));
        source.write(series(count, me()));
        shmem_barrier_all();
        shmem_long_max_reduce(SHMEM_TEAM_WORLD, dest.at(), source.at(), count);
        EXPECT_TRUE(dest.read(count) == series(count, n_pes() - 1));
        shmem_barrier_all();
        shmem_long_broadcast(SHMEM_TEAM_WORLD, dest.at(), source.at(), count, 0);
        EXPECT_TRUE(dest.read(count) == series(count, 0));
        shmem_barrier_all();
        shmem_long_fcollect(SHMEM_TEAM_WORLD, dest.at(), source.at(), count);
        Longs all;
        for (int pe = 0; pe < n_pes(); ++pe) {
          std::ranges::copy(series(count, pe), std::back_inserter(all));
        }
        EXPECT_TRUE(dest.read(all.size()) == all);
      }
    }
  }
}

// Unless it is told otherwise, the driver returns from such a copy before the data has arrived.
TEST_F(Device, SeesWhatCudaMemcpyHasJustCopied) {
  const Array remote(Memory::device_heap, 100);
  const Array local(Memory::cuda_malloc, 100);
  Longs back(100);
  for (const Array* const array : {&remote, &local}) {
    const Longs mine = series(100, me(), ++round);
    CUDA(cuMemcpy, device_pointer(array->at()), device_pointer(mine.data()), 100 * sizeof(long));
    if (array == &local) shmem_long_put(remote.at(), local.at(), 100, me());
    shmem_barrier_all();
    shmem_long_get(back.data(), remote.at(), 100, right());
    EXPECT_EQ(back, series(100, right(), round));
    shmem_barrier_all();
  }
}

TEST_F(Device, ReallocKeepsDataOnTheGpu) {
  void* const block = shmem_malloc_with_hints(1000 * sizeof(long), SHMEMX_MALLOC_DEVICE);
  const Array obstacle(Memory::device_heap, 1);
  Longs values = series(1000, me());
  Array::copy(block, values.data(), values.size());
  void* const grown = shmem_realloc(block, long_count * sizeof(long));
  EXPECT_NE(grown, block);
  EXPECT_GE(gpu_holding(grown), 0);
  shmem_long_get(values.data(), static_cast<long*>(grown), values.size(), right());
  EXPECT_EQ(values, series(1000, right()));
  shmem_free(grown);
}

TEST_F(Device, PointersToPeersAreDevicePointers) {
  const Array array(Memory::device_heap, 2);
  const bool has_ipc = std::getenv("STANDIN_IPC") == nullptr;
  array.write(series(2, me()));
  shmem_barrier_all();
  for (int pe = 0; pe < n_pes(); ++pe) {
    const void* const mapped = shmem_ptr(array.at(1), pe);
    EXPECT_EQ(mapped != nullptr, pe == me() || (has_ipc && api_test::layout().is_mapped(pe))) << pe;
    if (mapped == nullptr) continue;
    long value = 0;
    Array::copy(&value, mapped, 1);
    EXPECT_GE(gpu_holding(mapped), 0);
    EXPECT_EQ(value, series(2, pe)[1]);
  }
}

TEST_F(Device, MoreThreadsThanStagingLanesTransferAtOnce) {
  constexpr int thread_count = 6;
  const Array local(Memory::cuda_malloc, thread_count * long_count);
  const Array remote(Memory::device_heap, thread_count * long_count);
  const Longs mine = series(thread_count * long_count, me());
  local.write(mine);
  Longs back(mine.size());
  std::vector<std::thread> threads;
  for (std::size_t first = 0; first < mine.size(); first += long_count) {
    threads.emplace_back([&, first] {
      shmem_long_put(remote.at(first), local.at(first), long_count, right());
      shmem_quiet();
      shmem_long_get(&back[first], remote.at(first), long_count, right());
      EXPECT_EQ(current_context(), nullptr);
    });
  }
  for (std::thread& thread : threads) thread.join();
  shmem_barrier_all();
  EXPECT_TRUE(back == mine);
  EXPECT_TRUE(remote.read(mine.size()) == series(mine.size(), left()));
}

using StandinCalls = Device;

TEST_F(StandinCalls, AreThreeForAWordToAMappedHeap) {
  const Array remote(Memory::device_heap, 1);
  const int pe = shmem_ptr(remote.at(), right()) != nullptr ? right() : me();
  const auto expect_three_for = [&](long value, const auto& put) {
    const std::size_t before = DRIVER(standin_calls)();
    put();
    EXPECT_LE(DRIVER(standin_calls)() - before, 3U);
    shmem_barrier_all();
    EXPECT_EQ(shmem_long_g(remote.at(), pe), value);
    shmem_barrier_all();
  };
  expect_three_for(7, [&] { shmem_long_p(remote.at(), 7, pe); });
  for (const Memory kind : {Memory::host_heap, Memory::pageable, Memory::pinned}) {
    const Array local(kind, 1);
    local.write({++round});
    expect_three_for(round, [&] { shmem_long_put(remote.at(), local.at(), 1, pe); });
  }
}

using StandinKernel = Device;

TEST_F(StandinKernel, HoldsUpNoCall) {
  const Array local(Memory::cuda_malloc, long_count);
  const auto view = [](long* address) { return static_cast<long*>(DRIVER(standin_view)(address)); };
  const Longs mine = series(long_count, me());
  local.write(mine);
  DRIVER(standin_set_kernel_running)(true);

  auto* const data = static_cast<long*>(
      shmem_malloc_with_hints((long_count + 2) * sizeof(long), SHMEMX_MALLOC_DEVICE));
  long* const counter = data + long_count;
  long* const lock = counter + 1;
  *view(counter) = *view(lock) = 0;
  shmem_barrier_all();
  shmem_long_put_nbi(data, local.at(), long_count, right());
  shmem_fence();
  shmem_set_lock(lock);
  shmem_long_atomic_inc(counter, right());
  shmem_clear_lock(lock);
  shmem_long_wait_until(counter, SHMEM_CMP_EQ, 1);
  EXPECT_TRUE(std::equal(view(data), view(counter), series(long_count, left()).begin()));
  shmem_barrier_all();
  shmem_long_min_reduce(SHMEM_TEAM_WORLD, data, data, long_count);
  shmem_barrier_all();
  shmem_long_get(local.at(), data, long_count, right());
  EXPECT_TRUE(
      std::equal(view(local.at()), view(local.at()) + long_count, series(long_count, 0).begin()));
  shmem_free(shmem_realloc(data, 2 * long_count * sizeof(long)));

  DRIVER(standin_set_kernel_running)(false);
}

using StandinGpudirect = Device;

TEST_F(StandinGpudirect, QuietHasTheTargetFlush) {
  const Array array(Memory::device_heap, long_count);
  static long done = 0;
  const Longs values = series(long_count, me());
  // The target looks without calling the library, whose waits and barriers flush too.
  const auto await = [](long value) {
    while (std::atomic_ref(done).load() < value) api_test::sleep_ms(1);
  };
  if (me() == 0) {
    await(1);
    shmem_long_put(array.at(), values.data(), long_count, n_pes() - 1);
    shmem_quiet();
    shmem_long_atomic_set(&done, 1, n_pes() - 1);
  } else if (me() == n_pes() - 1) {
    const std::size_t before = DRIVER(standin_rdma_flushes)();
    shmem_long_atomic_set(&done, 1, 0);
    await(1);
    EXPECT_GT(DRIVER(standin_rdma_flushes)(), before);
  }
}

TEST_F(StandinGpudirect, WaitsAndReadsFlush) {
  const Array local(Memory::device_heap, long_count);
  const Array remote(Memory::device_heap, long_count);
  const auto flushes = [](const auto& call) {
    const std::size_t before = DRIVER(standin_rdma_flushes)();
    call();
    return DRIVER(standin_rdma_flushes)() > before;
  };
  const int far = (me() + n_pes() / 2) % n_pes();
  EXPECT_TRUE(flushes([&] { shmem_long_wait_until(local.at(), SHMEM_CMP_EQ, 0); }));
  EXPECT_TRUE(flushes([&] { shmem_long_get(local.at(), remote.at(), long_count, far); }));
  shmem_long_get_nbi(local.at(), remote.at(), long_count, far);
  EXPECT_TRUE(flushes(shmem_quiet));
  EXPECT_FALSE(flushes(shmem_quiet));
  EXPECT_TRUE(flushes(shmem_barrier_all));
}

}  // namespace
}  // namespace gpu_test
