// What takes the fast path's place while a job has a profile, and no other observer or check.
#pragma once

#include "comm/router.h"

namespace twill::observe {

struct TallyPath {
  unsigned pes = 0;  // PEs from this on go through the hook.
  const comm::Router* router = nullptr;
};

inline constinit TallyPath tally_path;

}  // namespace twill::observe
