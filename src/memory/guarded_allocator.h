// An allocator for a job under a memory checker. A poisoned red zone follows each block, and a
// freed block stays poisoned and out of use for a while. Both give way when room runs out.
//
// Invariant: the same calls give the same offsets on all PEs, be they under the checker or not.
#pragma once

#include <deque>
#include <forward_list>
#include <map>
#include <vector>

#include "memory/allocator.h"
#include "memory/poison.h"

namespace twill {

class GuardedAllocator {
 public:
  // `heaps` holds the start of this PE's heap, and then of those that it has mapped.
  GuardedAllocator(Allocator& allocator, std::vector<std::byte*> heaps)
      : allocator_(allocator), heaps_(std::move(heaps)) {}

  // As the Allocator's. A block is resized in place only if it cannot move.
  std::optional<std::size_t> allocate(std::size_t size, std::size_t alignment);
  void release(std::size_t offset);
  bool resize_in_place(std::size_t offset, std::size_t size);

 private:
  struct Withheld {
    std::size_t offset;
    std::size_t size;
    std::forward_list<Poison> poisons;
  };

  std::optional<std::size_t> allocate_with_red_zone(std::size_t size, std::size_t alignment);
  // `start` may lie in a block's last granule.
  Withheld withhold(std::size_t start, std::size_t end, const char* what);
  void drop_red_zone(std::size_t block);
  void shrink_quarantine(std::size_t limit);

  Allocator& allocator_;
  std::vector<std::byte*> heaps_;
  std::map<std::size_t, Withheld> red_zones_;  // By block.
  std::deque<Withheld> quarantine_;            // Oldest first.
  std::size_t quarantined_bytes_ = 0;
};

}  // namespace twill
