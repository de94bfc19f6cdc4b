// Symmetric addresses. PEs load at different addresses, so one is a segment and an offset.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace twill {

// A whole word, so that a Location is copied without stalling on a store of one byte.
enum class SegmentId : std::size_t {
  heap,
  globals,  // Large code models and some linkers make more than one writable segment.
  globals_2,
  globals_3,
  globals_4,
  relocated_constants,  // RELRO: constant, but pointers in it differ among PEs.
  status,               // The part of the control block that any PE may reach.
  staging,              // Pinned host buffers on the way to and from the device heap.
  device_heap,
  constants,  // The same on all PEs, so never fetched.
};

constexpr std::size_t index_of(SegmentId id) { return static_cast<std::size_t>(id); }

inline constexpr std::size_t segment_count = index_of(SegmentId::constants) + 1;
inline constexpr std::size_t max_global_segments = 4;
inline constexpr unsigned offset_bits = 42;
inline constexpr std::uint64_t max_segment_size = std::uint64_t{1} << offset_bits;

constexpr SegmentId globals_segment(std::size_t piece) {
  return static_cast<SegmentId>(index_of(SegmentId::globals) + piece);
}

constexpr bool is_writable(SegmentId id) {
  return id != SegmentId::relocated_constants && id != SegmentId::constants;
}

struct Location {
  SegmentId segment = SegmentId::heap;
  std::size_t offset = 0;

  Location operator+(std::size_t bytes) const { return {segment, offset + bytes}; }
  bool on_device() const { return segment == SegmentId::device_heap; }
  std::uint64_t packed() const { return std::uint64_t{index_of(segment)} << offset_bits | offset; }
  // Ignores the bits above the segment's four.
  static Location unpack(std::uint64_t word) {
    return {static_cast<SegmentId>(word >> offset_bits & 15), word & (max_segment_size - 1)};
  }
  bool operator==(const Location&) const = default;
};

struct Segment {
  const std::byte* start = nullptr;  // Where the program sees it.
  std::span<std::byte> storage;      // What peers reach. Elsewhere only for relocated_constants.
};

// This PE's segments. Those that it lacks are empty.
class Segments {
 public:
  void set(SegmentId id, std::span<std::byte> bytes) { set(id, {bytes.data(), bytes}); }
  void set(SegmentId id, Segment segment) {
    table_[index_of(id)] = segment;
    __atomic_fetch_or(&published_, 1U << index_of(id), __ATOMIC_RELEASE);
  }
  const Segment& operator[](SegmentId id) const {
    // These two may be set, once, while other threads communicate.
    const bool comes_late = id == SegmentId::staging || id == SegmentId::device_heap;
    if (comes_late && (__atomic_load_n(&published_, __ATOMIC_ACQUIRE) >> index_of(id) & 1) == 0)
      return absent;
    return table_[index_of(id)];
  }

  std::byte* address(Location at) const { return (*this)[at.segment].storage.data() + at.offset; }
  std::size_t bytes_from(Location at) const {
    return (*this)[at.segment].storage.size() - at.offset;
  }

  std::optional<Location> locate(const void* address) const {
    for (std::size_t i = 0; i < segment_count; ++i) {
      const Segment& segment = (*this)[static_cast<SegmentId>(i)];
      const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) -
                                 reinterpret_cast<std::uintptr_t>(segment.start);
      if (offset < segment.storage.size()) return Location{static_cast<SegmentId>(i), offset};
    }
    return std::nullopt;
  }

  // In a job of several binaries, constants that differ are in no segment.
  void note_omitted_constants() { omits_constants_ = true; }
  bool omits_constants() const { return omits_constants_; }

 private:
  static constexpr Segment absent{};

  std::array<Segment, segment_count> table_{};
  unsigned published_ = 0;
  bool omits_constants_ = false;
};

}  // namespace twill
