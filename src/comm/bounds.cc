#include "comm/bounds.h"

#include "comm/call.h"

namespace twill::comm {
namespace {

const char* name_of(SegmentId segment) {
  if (segment == SegmentId::heap) return "the symmetric heap";
  return segment == SegmentId::device_heap ? "the device heap" : "the program's global variables";
}

std::string describe_range(const void* address, std::size_t size, const ComparedSizes& text) {
  return concat(size == SIZE_MAX ? "more bytes than a size_t holds" : text(size), " at ", address);
}

}  // namespace

Location Bounds::examine(const void* address, std::size_t size, Access access) const {
  const std::optional<Location> at = segments_.locate(address);
  if (!at) {
    fail("the address ", address == nullptr ? "NULL" : concat(address),
         " is not symmetric.\nUse memory from shmem_malloc, or a global or static variable of the "
         "executable.",
         segments_.omits_constants()
             ? "\nThe PEs run binaries whose constants differ, so those are not symmetric."
             : "");
  }
  if (size > segments_.bytes_from(*at)) {
    const ComparedSizes text{size, segments_.bytes_from(*at)};
    fail("a transfer of ", describe_range(address, size, text), " runs past the end of ",
         name_of(at->segment), ", ", text(segments_.bytes_from(*at)), " further on");
  }
  if (access == Access::write && !is_writable(at->segment)) {
    fail("the address ", address, " is that of a constant, and cannot be written");
  }
  const Allocator* const allocator = allocators_[index_of(at->segment)];
  if (allocator == nullptr) return *at;
  const auto block = allocator->block_containing(at->offset);
  if (!block)
    fail("the address ", address, " is in no allocation: it was freed, or never allocated");
  if (size > block->offset + block->size - at->offset) {
    const ComparedSizes text{size, block->size};
    fail("a transfer of ", describe_range(address, size, text), " runs past its allocation of ",
         describe_range(segments_.address({at->segment, block->offset}), block->size, text));
  }
  return *at;
}

Location Bounds::locate_blocks(const void* address, std::size_t size, std::size_t count,
                               std::ptrdiff_t stride, Access access) const {
  const Location first = locate(address, size, access);
  const auto step = static_cast<std::size_t>(stride);
  const std::size_t reach = byte_count(count - 1, stride < 0 ? -step : step);
  if (stride >= 0) {
    locate(address, reach > SIZE_MAX - size ? SIZE_MAX : reach + size, access);
  } else if (reach <= first.offset) {
    locate(static_cast<const std::byte*>(address) - reach, reach + size, access);
  } else {
    fail("a transfer with a negative stride from ", address, " runs past the start of ",
         name_of(first.segment));
  }
  return first;
}

void Bounds::refuse_misaligned(const void* address, std::size_t size) {
  fail("the address ", address, " is misaligned: it must be a multiple of ", size);
}

}  // namespace twill::comm
