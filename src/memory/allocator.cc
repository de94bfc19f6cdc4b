#include "memory/allocator.h"

#include <algorithm>

#include "base/handles.h"

namespace twill {

Allocator::Allocator(std::size_t capacity, std::uintptr_t start)
    : capacity_(capacity / granule * granule), start_(start) {
  add_run(0, capacity_);
}

std::optional<std::size_t> Allocator::allocate(std::size_t size, std::size_t alignment) {
  const std::lock_guard lock(mutex_);
  if (size > capacity_) return std::nullopt;
  const std::size_t rounded = round_up(size, granule);
  const std::optional<Run> run = shortest_fit(rounded, alignment);
  if (!run) return std::nullopt;
  const auto [run_size, run_offset] = *run;
  const std::size_t offset = run_offset + run_size - room_in(*run, alignment);
  take(free_by_offset_.find(run_offset), offset, rounded);
  blocks_[offset] = size;
  return offset;
}

std::optional<Allocator::Run> Allocator::shortest_fit(std::size_t size, std::size_t alignment) {
  constexpr int most_tries = 16;
  auto run = free_by_size_.lower_bound({size, 0});
  for (int tries = 0; tries < most_tries; ++tries, ++run) {
    if (run == free_by_size_.end()) return std::nullopt;
    ++runs_tried_;
    if (room_in(*run, alignment) >= size) return *run;
  }
  const auto [index, is_new] = free_by_alignment_.try_emplace(alignment);
  if (is_new) {
    for (const Run& each : free_by_size_) index->second.insert(each, room_in(each, alignment));
  }
  return index->second.first_with_room(size);
}

std::size_t Allocator::room_in(Run run, std::size_t alignment) const {
  const auto [size, offset] = run;
  const std::size_t padding = round_up(start_ + offset, alignment) - (start_ + offset);
  return size - std::min(size, padding);
}

void Allocator::release(std::size_t offset) {
  const std::lock_guard lock(mutex_);
  give_back(offset, round_up(blocks_.at(offset), granule));
  blocks_.erase(offset);
}

bool Allocator::resize_in_place(std::size_t offset, std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (size > capacity_) return false;
  const std::size_t held = round_up(blocks_.at(offset), granule);
  const std::size_t wanted = round_up(size, granule);
  if (wanted > held) {
    const auto next = free_by_offset_.find(offset + held);
    if (next == free_by_offset_.end() || next->second < wanted - held) return false;
    take(next, offset + held, wanted - held);
  } else if (wanted < held) {
    give_back(offset + wanted, held - wanted);
  }
  blocks_[offset] = size;
  return true;
}

void Allocator::withhold(std::size_t offset, std::size_t size) {
  const std::lock_guard lock(mutex_);
  take(std::prev(free_by_offset_.upper_bound(offset)), offset, size);
  free_bytes_ += size;
}

void Allocator::restore(std::size_t offset, std::size_t size) {
  const std::lock_guard lock(mutex_);
  free_bytes_ -= size;
  give_back(offset, size);
}

std::optional<Allocator::Block> Allocator::block_containing(std::size_t offset) const {
  const std::lock_guard lock(mutex_);
  const auto after = blocks_.upper_bound(offset);
  if (after == blocks_.begin()) return std::nullopt;
  const auto [start, size] = *std::prev(after);
  if (offset - start >= size) return std::nullopt;
  return Block{start, size};
}

std::size_t Allocator::free_bytes() const {
  const std::lock_guard lock(mutex_);
  return free_bytes_;
}

std::size_t Allocator::largest_free_run() const {
  const std::lock_guard lock(mutex_);
  return free_by_size_.empty() ? 0 : free_by_size_.rbegin()->first;
}

std::size_t Allocator::high_water() const {
  const std::lock_guard lock(mutex_);
  return high_water_;
}

std::uint64_t Allocator::search_steps() const {
  const std::lock_guard lock(mutex_);
  std::uint64_t steps = runs_tried_;
  for (const auto& [alignment, index] : free_by_alignment_) steps += index.steps();
  return steps;
}

void Allocator::take(Runs::iterator run, std::size_t offset, std::size_t size) {
  const auto [run_offset, run_size] = *run;
  remove_run(run);
  add_run(run_offset, offset - run_offset);
  add_run(offset + size, run_offset + run_size - offset - size);
  high_water_ = std::max(high_water_, offset + size);
}

void Allocator::give_back(std::size_t offset, std::size_t size) {
  if (const auto next = free_by_offset_.find(offset + size); next != free_by_offset_.end()) {
    size += next->second;
    remove_run(next);
  }
  if (const auto after = free_by_offset_.upper_bound(offset); after != free_by_offset_.begin()) {
    if (const auto before = std::prev(after); before->first + before->second == offset) {
      offset = before->first;
      size += before->second;
      remove_run(before);
    }
  }
  add_run(offset, size);
}

void Allocator::add_run(std::size_t offset, std::size_t size) {
  if (size == 0) return;
  free_by_offset_.emplace(offset, size);
  free_by_size_.emplace(size, offset);
  for (auto& [alignment, index] : free_by_alignment_) {
    index.insert({size, offset}, room_in({size, offset}, alignment));
  }
  free_bytes_ += size;
}

void Allocator::remove_run(Runs::iterator run) {
  free_bytes_ -= run->second;
  free_by_size_.erase({run->second, run->first});
  for (auto& [alignment, index] : free_by_alignment_) index.erase({run->second, run->first});
  free_by_offset_.erase(run);
}

}  // namespace twill
