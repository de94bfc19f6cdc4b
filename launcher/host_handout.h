// Giving another launcher its file of hosts. The file never has a name in a folder, so nothing is
// left behind however the job ends, and oshrun need not stay to clean up.
#pragma once

#include <string>

#include "handover.h"

namespace twill::launcher {

// Makes the file, if there is one, and replaces this process with the launcher. Throws Error.
[[noreturn]] void become_launcher(Handover handover);

// One line for a POSIX shell that does the same.
std::string as_shell_line(Handover handover);

}  // namespace twill::launcher
