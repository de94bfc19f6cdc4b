#include "runtime/heap.h"

#include <bit>

#include "base/options.h"
#include "comm/call.h"
#include "gpu/device_memory.h"
#include "runtime/device_heap.h"

namespace twill::runtime {

using coll::Routine;

Heap::Heap(coll::Group& world, comm::Context& default_context, DeviceHeap* device)
    : world_(world),
      default_context_(default_context),
      device_(device),
      segment_(device != nullptr ? SegmentId::device_heap : SegmentId::heap),
      allocator_(world.router().node().segments()[segment_].storage.size(),
                 reinterpret_cast<std::uintptr_t>(address(0))) {}

std::byte* Heap::address(std::size_t offset) const {
  return world_.router().node().segments().address({segment_, offset});
}

void Heap::barrier(const coll::Signature& signature) {
  world_.router().quiet(default_context_);
  world_.sync(signature);
}

std::optional<std::size_t> Heap::place(std::size_t size, std::size_t alignment) {
  constexpr std::size_t cache_line = 64;
  const std::size_t high_water = allocator_.high_water();
  const auto aligned_to = [&](std::size_t bytes) {
    return guarded_ ? guarded_->allocate(size, bytes) : allocator_.allocate(size, bytes);
  };
  std::optional<std::size_t> offset;
  if (size >= cache_line && alignment < cache_line) offset = aligned_to(cache_line);
  if (!offset) offset = aligned_to(std::max(alignment, Allocator::granule));
  if (segment_ == SegmentId::heap && allocator_.high_water() != high_water) {
    world_.router().node().include_in_dumps(allocator_.high_water());
  }
  return offset;
}

bool Heap::back(std::size_t end, const coll::Signature& signature) {
  if (device_ == nullptr || end <= device_->backed()) return true;
  // A PE that is in another call would leave the others in an exchange that nothing watches.
  world_.sync(signature);
  return device_->back_up_to(end);
}

void Heap::free(std::size_t offset) {
  guarded_ ? guarded_->release(offset) : allocator_.release(offset);
}

bool Heap::agree_on_guards(const coll::Signature& signature) {
  world_.router().quiet(default_context_);
  const bool is_checked = world_.any_member(has_memory_checker(), signature);
  world_.router().acquire();
  if (!is_checked) return false;
  std::vector<std::byte*> heaps{address(0)};
  for (const int pe : world_.layout().locals) {
    std::byte* const heap = world_.router().node().pointer({segment_, 0}, pe);
    if (heap != nullptr && heap != heaps.front()) heaps.push_back(heap);
  }
  guarded_.emplace(allocator_, std::move(heaps));
  return true;
}

void Heap::explain_refusal(std::size_t size, std::size_t alignment) const {
  if (world_.rank() != 0) return;
  const std::size_t free = allocator_.free_bytes();
  const std::size_t run = allocator_.largest_free_run();
  const std::string variable =
      device_ != nullptr ? device_size_variable() : as_spelt("SHMEM_SYMMETRIC_SIZE");
  const std::size_t start = round_up(allocator_.high_water(), std::max<std::size_t>(alignment, 1));
  const std::string advice =
      device_ != nullptr && device_->grows()
          ? "The smallest GPU of the job has no more room for it."
      : size > max_segment_size
          ? concat("No value of ", variable, " makes a heap that large.")
          : concat("Raise ", variable, " to ", ((start + size) >> 20) + 1, "M or more.");
  const ComparedSizes text{size, free, run, allocator_.capacity()};
  std::string obstacle;
  if (run >= size) {
    obstacle = concat(", but too few after any multiple of ", format_bytes(alignment));
  } else if (run < free) {
    obstacle = concat(", at most ", text(run), " in one piece");
  }
  report(concat(current_call, '(', text(size), ") failed: ", text(free), " of the ",
                text(allocator_.capacity()), " heap are free", obstacle, ".\n", advice));
}

void* Heap::allocate(std::size_t size, std::size_t alignment, Fill fill) {
  const bool on_device = segment_ == SegmentId::device_heap;
  const std::size_t most_aligned = on_device ? gpu::device_heap_alignment : shm::heap_alignment;
  const bool valid =
      alignment == 0 || (std::has_single_bit(alignment) && alignment <= most_aligned);
  const std::size_t untouched = allocator_.high_water();
  const std::optional<std::size_t> offset = valid ? place(size, alignment) : std::nullopt;
  const coll::Signature signature{Routine::allocate, on_device, size, alignment};
  if (offset && !back(*offset + size, signature)) {
    free(*offset);
    return nullptr;
  }
  if (offset && fill == Fill::zeros) {
    if (on_device) {
      world_.router().device()->zero(address(*offset), size);
    } else if (*offset < untouched) {
      std::memset(address(*offset), 0, std::min(size, untouched - *offset));
    }
  }
  if (on_device || std::exchange(has_agreed_, true)) {
    barrier(signature);
  } else if (agree_on_guards(signature) && offset) {
    // Again, with a red zone. The heap is empty, so the block keeps its place.
    allocator_.release(*offset);
    place(size, alignment);
  }
  if (offset) return address(*offset);
  if (valid) {
    explain_refusal(size, alignment);
  } else if (world_.rank() == 0) {
    report(in_current_call(
        concat("the alignment ", alignment, " is not a power of two up to ", most_aligned)));
  }
  return nullptr;
}

Allocator::Block Heap::block_at(const void* address) const {
  const std::size_t offset =
      world_.router().node().segments().locate(address).value_or(Location{}).offset;
  const auto block = allocator_.block_containing(offset);
  if (!block)
    comm::fail("there is no allocation at ", address,
               ": this is a double free, or it was never allocated");
  if (block->offset != offset) {
    comm::fail("the address ", address, " lies ", format_bytes(offset - block->offset),
               " inside an allocation, not at its start");
  }
  return *block;
}

void Heap::release(void* block) {
  const std::size_t offset = block_at(block).offset;
  barrier({Routine::free, 0, 0, Location{segment_, offset}.packed()});
  free(offset);
}

void* Heap::reallocate(void* block, std::size_t size) {
  const Allocator::Block old = block_at(block);
  const coll::Signature signature{Routine::reallocate, 0, size,
                                  Location{segment_, old.offset}.packed()};
  barrier(signature);
  // Under a memory checker it moves if it can, so that any use of the old address is found.
  std::optional<std::size_t> offset = old.offset;
  if (guarded_ || !allocator_.resize_in_place(old.offset, size)) offset = place(size, 0);
  if (!offset && guarded_ && guarded_->resize_in_place(old.offset, size)) offset = old.offset;
  if (offset && !back(*offset + size, signature)) {
    offset == old.offset ? void(allocator_.resize_in_place(old.offset, old.size)) : free(*offset);
    return nullptr;
  }
  if (offset && offset != old.offset) {
    world_.router().copy_local(address(*offset), address(old.offset), std::min(old.size, size));
    free(old.offset);
  }
  barrier(signature);
  if (!offset) explain_refusal(size, 0);
  return offset ? address(*offset) : nullptr;
}

}  // namespace twill::runtime
