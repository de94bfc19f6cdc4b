// Processes of this host that are under a debugger.
#pragma once

#include <sys/types.h>

#include <optional>

namespace twill {

bool is_traced(pid_t process);

// One that runs this program, or has this one's parent, and so is likely a PE of this job. It reads
// all of /proc, so it is for a moment at which the job would otherwise end.
std::optional<pid_t> find_stopped_in_debugger();

}  // namespace twill
