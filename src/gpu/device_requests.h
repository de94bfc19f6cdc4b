// What one PE asks of another's CPU about its device heap, and the layout of the staging segment
// that the requests refer to.
#pragma once

#include <cstddef>
#include <cstdint>

namespace twill::gpu {

// A transfer holds a lane: two slots, of which one fills while the other empties.
struct StagingLayout {
  static constexpr std::size_t slot_size = std::size_t{1} << 20;
  static constexpr std::size_t lane_size = 2 * slot_size;
  // Lent to peers. The segment's first word has a bit for each that is out.
  static constexpr unsigned guest_lanes = 4;
  static constexpr unsigned own_lanes = 2;
  static constexpr std::size_t guest_start = std::size_t{64} << 10;
  static constexpr std::size_t own_start = guest_start + guest_lanes * lane_size;
  static constexpr std::size_t size = own_start + own_lanes * lane_size;
};

struct DeviceRequest {
  enum class Kind : std::uint32_t { slot_to_heap, heap_to_slot, flush };

  Kind kind = Kind::flush;
  std::uint32_t slot = 0;  // An offset in the staging segment.
  std::uint32_t size = 0;
};

}  // namespace twill::gpu
