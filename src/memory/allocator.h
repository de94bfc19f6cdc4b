// Hands out offsets in a heap. Its books lie outside the heap, so all of the heap is allocatable
// and may be in device memory. The same calls give the same offsets on every PE.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "memory/aligned_runs.h"

namespace twill {

class Allocator {
 public:
  struct Block {
    std::size_t offset;
    std::size_t size;  // As it was asked for.
  };

  // Every block starts and ends on a multiple of this.
  static constexpr std::size_t granule = 16;

  // `start` is the heap's address, on which blocks are aligned. It is a multiple of the granule.
  explicit Allocator(std::size_t capacity, std::uintptr_t start = 0);

  // `alignment` is a power of two, and `size` is not 0.
  std::optional<std::size_t> allocate(std::size_t size, std::size_t alignment);
  // `offset` starts a block, for the next two.
  void release(std::size_t offset);
  bool resize_in_place(std::size_t offset, std::size_t size);

  // Keeps whole granules that are free out of use, until they are restored. They still count as
  // free.
  void withhold(std::size_t offset, std::size_t size);
  void restore(std::size_t offset, std::size_t size);

  std::optional<Block> block_containing(std::size_t offset) const;

  std::size_t capacity() const { return capacity_; }
  std::size_t free_bytes() const;
  std::size_t largest_free_run() const;
  // No byte from here on has ever been handed out.
  std::size_t high_water() const;
  // The work that finding runs has taken so far, with the upkeep of the indexes.
  std::uint64_t search_steps() const;

 private:
  using Runs = std::map<std::size_t, std::size_t>;
  using Run = AlignedRuns::Run;

  std::optional<Run> shortest_fit(std::size_t size, std::size_t alignment);
  std::size_t room_in(Run run, std::size_t alignment) const;
  void take(Runs::iterator run, std::size_t offset, std::size_t size);
  void give_back(std::size_t offset, std::size_t size);
  void add_run(std::size_t offset, std::size_t size);
  void remove_run(Runs::iterator run);

  // Under SHMEM_CHECK other threads read the books while one allocates.
  mutable std::mutex mutex_;
  std::size_t capacity_;
  std::uintptr_t start_;
  std::size_t free_bytes_ = 0;
  std::size_t high_water_ = 0;
  Runs blocks_;
  Runs free_by_offset_;
  std::set<Run> free_by_size_;
  // Only for those that have had a long search, so that most programs pay no upkeep.
  std::map<std::size_t, AlignedRuns> free_by_alignment_;
  std::uint64_t runs_tried_ = 0;
};

}  // namespace twill
