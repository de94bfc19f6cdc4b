// `oshrun --as-pe` stands between a launcher and each PE of a job that has PeOptions, a working
// folder, or a binding that the launcher is not told. So these mean the same under every launcher.
#pragma once

#include <optional>

#include "request.h"

namespace twill::launcher {

// Puts it before each program that needs it, and takes from the request the binding that it will
// make. `launcher` is nothing in a one-host job. Throws Error.
void wrap_programs(Request& request, std::optional<Dialect> launcher);

// Its arguments as parse_request takes them. Those of any other oshrun stay as they are.
Words unshielded(Words arguments);

// Its own work. Throws Error if it cannot become the PE.
[[noreturn]] void become_pe(const Request& request, Environment environment);

}  // namespace twill::launcher
