// A stream of operations that is ordered and completed on its own. All contexts share the
// endpoint, so one costs only this record.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "comm/pe_set.h"

namespace twill::comm {

// Whether a call waits until its local buffer is free or filled, or leaves that to quiet.
enum class Mode : std::uint8_t { blocking, nonblocking };

// A strided transfer. Strides are in bytes.
struct Blocks {
  std::size_t size;
  std::size_t count;
  std::ptrdiff_t dest_stride;
  std::ptrdiff_t source_stride;

  std::ptrdiff_t dest_offset(std::size_t block) const {
    return static_cast<std::ptrdiff_t>(block) * dest_stride;
  }
  std::ptrdiff_t source_offset(std::size_t block) const {
    return static_cast<std::ptrdiff_t>(block) * source_stride;
  }
  bool is_contiguous() const {
    return count <= 1 ||
           (dest_stride == source_stride && dest_stride == static_cast<std::ptrdiff_t>(size));
  }
};

struct Context {
  PeSet pes;  // Empty once the context is destroyed.
  std::atomic<bool> batch_session{false};

  // The fabric peers that quiet must look at, under the engine's lock.
  std::vector<int> touched;
  std::vector<bool> is_touched;
  std::atomic<bool> any_touched{false};

  bool has_touched(int pe) const {
    return !touched.empty() && is_touched[static_cast<unsigned>(pe)];
  }
};

}  // namespace twill::comm
