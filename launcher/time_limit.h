// --timeout.
#pragma once

#include <cerrno>
#include <string>

#include "base/options.h"

namespace twill::launcher {

// As Open MPI has it.
inline constexpr int timed_out_status = ETIMEDOUT;

std::string describe_time_out(Seconds limit);

// Returns only in a child, which is to become another launcher. This process stays to pass signals
// on to it, and to end it in time. Throws Error.
void fork_with_time_limit(Seconds limit);

}  // namespace twill::launcher
