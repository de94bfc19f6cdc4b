// gdb attaches to a PE before the program starts. So the PE stays its launcher's child, with its
// own streams and exit status.
#pragma once

#include <sys/types.h>

#include <optional>

#include "words.h"

namespace twill::launcher {

// What a PE's wrapper does last. Both return once gdb has attached, and throw Error.
enum class Invitation : bool { none, printed };
void await_gdb(int pe, Invitation invitation);
// That gdb prints only the backtraces of a failure.
void attach_batch_gdb(int pe, const Environment& environment);

// The process, this one or a descendant, that is in await_gdb.
std::optional<pid_t> find_awaiting_gdb(pid_t leader);

// Attaches to that process, and runs it up to main.
Words interactive_gdb(pid_t process);

// Its path. Throws Error if gdb or tmux is not installed.
std::string find_debugging_tool(const std::string& name, const Environment& environment);

}  // namespace twill::launcher
