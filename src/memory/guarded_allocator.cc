#include "memory/guarded_allocator.h"

#include <algorithm>

#include "base/handles.h"

namespace twill {
namespace {

constexpr std::size_t granule = Allocator::granule;
constexpr std::size_t narrowest_red_zone = 64;
constexpr std::size_t widest_red_zone = 4 << 10;
constexpr std::size_t largest_quarantine = 256 << 20;
// The checker's own memory would otherwise grow with the square of a node's PEs.
constexpr std::size_t most_poisoned_in_peer = 64 << 10;

}  // namespace

std::optional<std::size_t> GuardedAllocator::allocate(std::size_t size, std::size_t alignment) {
  if (size > allocator_.capacity()) return std::nullopt;
  if (const auto offset = allocate_with_red_zone(size, alignment)) return offset;
  shrink_quarantine(0);
  if (const auto offset = allocate_with_red_zone(size, alignment)) return offset;
  if (const auto offset = allocator_.allocate(size, alignment)) return offset;
  if (size > allocator_.free_bytes()) return std::nullopt;
  while (!red_zones_.empty()) drop_red_zone(red_zones_.begin()->first);
  return allocator_.allocate(size, alignment);
}

std::optional<std::size_t> GuardedAllocator::allocate_with_red_zone(std::size_t size,
                                                                    std::size_t alignment) {
  const std::size_t room =
      round_up(size + std::clamp(size / 8, narrowest_red_zone, widest_red_zone), granule);
  const std::optional<std::size_t> offset = allocator_.allocate(room, alignment);
  if (!offset) return offset;
  allocator_.resize_in_place(*offset, size);
  red_zones_.emplace(*offset,
                     withhold(*offset + size, *offset + room, "red zone after a symmetric block"));
  return offset;
}

void GuardedAllocator::release(std::size_t offset) {
  const std::size_t size = allocator_.block_containing(offset).value_or(Allocator::Block{}).size;
  drop_red_zone(offset);
  allocator_.release(offset);
  const std::size_t limit = std::min(allocator_.capacity() / 8, largest_quarantine);
  const std::size_t kept = round_up(std::min(size, limit), granule);
  shrink_quarantine(limit - std::min(kept, limit));
  quarantine_.push_back(withhold(offset, offset + kept, "freed symmetric block"));
  quarantined_bytes_ += kept;
}

bool GuardedAllocator::resize_in_place(std::size_t offset, std::size_t size) {
  if (size > allocator_.capacity()) return false;
  drop_red_zone(offset);
  shrink_quarantine(0);
  return allocator_.resize_in_place(offset, size);
}

GuardedAllocator::Withheld GuardedAllocator::withhold(std::size_t start, std::size_t end,
                                                      const char* what) {
  Withheld range{round_up(start, granule), end - round_up(start, granule), {}};
  allocator_.withhold(range.offset, range.size);
  for (std::byte* const heap : heaps_) {
    const std::size_t size =
        heap == heaps_.front() ? end - start : std::min(end - start, most_poisoned_in_peer);
    range.poisons.emplace_front(std::span(heap + start, size), what);
  }
  return range;
}

void GuardedAllocator::drop_red_zone(std::size_t block) {
  if (const auto zone = red_zones_.extract(block)) {
    allocator_.restore(zone.mapped().offset, zone.mapped().size);
  }
}

void GuardedAllocator::shrink_quarantine(std::size_t limit) {
  for (; quarantined_bytes_ > limit; quarantine_.pop_front()) {
    allocator_.restore(quarantine_.front().offset, quarantine_.front().size);
    quarantined_bytes_ -= quarantine_.front().size;
  }
}

}  // namespace twill
