// What takes the fast path's place while a job has a profile, and no other observer or check.
#pragma once

#include <atomic>

namespace twill::runtime {

// Each means what its namesake in FastPath does. All are zero without a profile.
struct TallyPath {
  unsigned pes = 0;
  std::atomic<unsigned> pes_for_buffers{0};
  std::atomic<bool> memory_only{false};
};

inline constinit TallyPath tally_path;

}  // namespace twill::runtime
