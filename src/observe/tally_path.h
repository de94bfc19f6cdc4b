// What takes the fast path's place while a job has a profile, and no other observer or check.
#pragma once

#include "runtime/runtime.h"

namespace twill::observe {

struct TallyPath {
  unsigned pes = 0;  // PEs from this on go through the hook.
  runtime::Runtime* runtime = nullptr;
  std::byte* const* heaps = nullptr;  // By PE; null if the fabric leads there.
};

inline constinit TallyPath tally_path;

}  // namespace twill::observe
