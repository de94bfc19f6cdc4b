// The parts of the executable that are symmetric. Each has the same size on all PEs.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "memory/segment.h"

namespace twill {

// Where each part of a PE's globals starts in its file of them.
using GlobalsPositions = std::array<std::size_t, max_global_segments>;

struct StaticData {
  std::vector<std::span<std::byte>> globals;  // Largest first.
  std::span<std::byte> relocated_constants;
  std::span<std::byte> constants;
  bool omits_constants = false;  // Some differ among the job's binaries.

  GlobalsPositions positions() const;
};

// For a job of one binary. Throws Error.
StaticData whole_static_data();

}  // namespace twill
