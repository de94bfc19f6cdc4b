#include "shm/node.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/error.h"
#include "memory/program_image.h"
#include "memory/shared_globals.h"

namespace twill::shm {
namespace {

constexpr std::size_t huge_page = 2 << 20;

// A sanitizer would report the red zones between variables, and would take a loop for memcpy.
[[gnu::no_sanitize_address]] void copy_unwatched(std::span<const std::byte> from, std::byte* to) {
  const auto* const words = reinterpret_cast<const volatile std::uint64_t*>(from.data());
  for (std::size_t i = 0; i < from.size() / sizeof *words; ++i) {
    reinterpret_cast<std::uint64_t*>(to)[i] = words[i];
  }
}

void add_static_data(Segments& segments, std::byte* constants_copy) {
  const ProgramImage& image = program_image();
  if (image.writable.size() > max_global_segments) {
    throw Error(concat("the program has ", image.writable.size(),
                       " writable segments, and Twill handles ", max_global_segments,
                       ".\nLink it with the default linker script."));
  }
  for (std::size_t piece = 0; piece < image.writable.size(); ++piece) {
    segments.set(globals_segment(piece), image.writable[piece].pages);
  }
  const auto relocated = image.relocated_constants;
  copy_unwatched(relocated, constants_copy);
  segments.set(SegmentId::relocated_constants,
               Segment{relocated.data(), {constants_copy, relocated.size()}});
  if (image.constants.empty()) return;
  const auto last = image.constants.back();
  segments.set(SegmentId::constants,
               std::span(image.constants.front().data(), last.data() + last.size()));
}

}  // namespace

Node::Node(int my_pe, int job_size, std::size_t heap_size, std::size_t heap_skew, bool shareable)
    : my_pe_(my_pe),
      heap_skew_(heap_skew),
      heap_span_(round_up(heap_skew + heap_size, huge_page) - heap_skew),
      heaps_(static_cast<std::size_t>(job_size)),
      globals_(static_cast<std::size_t>(job_size)) {
  if (shareable) file_ = create_memory_file("twill-heap", arena_size());
  std::byte* const heap =
      adopt_arena(shareable ? Mapping::shared(file(), arena_size(), heap_alignment)
                            : Mapping::anonymous(arena_size(), heap_alignment));
  const auto me = static_cast<std::size_t>(my_pe);
  heaps_[me] = heap;
  segments_.set(SegmentId::heap, std::span(heap, heap_size));
  segments_.set(SegmentId::status, std::span(area(Area::status, my_pe), status_area_size));
  add_static_data(segments_, heap + constants_offset());
  globals_[me] = segments_[SegmentId::globals].storage.data();
}

void Node::map_peer(int pe, int arena_file, int globals_file) {
  const auto peer = static_cast<std::size_t>(pe);
  heaps_[peer] = adopt_arena(Mapping::shared(arena_file, arena_size(), heap_alignment));
  if (globals_file < 0) return;
  globals_[peer] = adopt(Mapping::shared(globals_file, program_image().writable_bytes()));
}

std::byte* Node::adopt(Mapping mapping) {
  madvise(mapping.data(), mapping.size(), MADV_DONTDUMP);
  return mappings_.emplace_back(std::move(mapping)).data();
}

std::byte* Node::adopt_arena(Mapping arena) {
  madvise(arena.data(), heap_skew_ + heap_span_, MADV_HUGEPAGE);
  return adopt(std::move(arena)) + heap_skew_;
}

void Node::include_in_dumps(std::size_t heap_bytes) const {
  madvise(mappings_.front().data(), round_up(heap_skew_ + heap_bytes, huge_page), MADV_DODUMP);
}

std::byte* Node::area(Area area, int pe) const {
  constexpr std::array<std::size_t, 3> offsets{0, status_area_size,
                                               status_area_size + device_area_size};
  return heaps_[static_cast<std::size_t>(pe)] + heap_span_ +
         offsets[static_cast<std::size_t>(area)];
}

std::size_t Node::constants_offset() const {
  return heap_span_ + status_area_size + device_area_size + collectives_area_size;
}

std::size_t Node::arena_size() const {
  return heap_skew_ + constants_offset() +
         round_up(program_image().relocated_constants.size(), page_size());
}

std::byte* Node::base_of(SegmentId segment, std::size_t pe) const {
  switch (segment) {
    case SegmentId::heap:
      return heaps_[pe];
    case SegmentId::status:
      return heaps_[pe] + heap_span_;
    case SegmentId::relocated_constants:
      return heaps_[pe] + constants_offset();
    case SegmentId::device_heap:
      return nullptr;
    default:
      break;
  }
  if (pe == static_cast<std::size_t>(my_pe_) || segment == SegmentId::constants) {
    return segments_[segment].storage.data();
  }
  if (segment == SegmentId::staging || globals_[pe] == nullptr) return nullptr;
  std::byte* base = globals_[pe];
  for (std::size_t piece = 0; globals_segment(piece) != segment; ++piece) {
    base += segments_[globals_segment(piece)].storage.size();
  }
  return base;
}

}  // namespace twill::shm
