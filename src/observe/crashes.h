// What a PE says and saves when a signal ends it. A signal that the program handles or ignores,
// before or after init, is left to it.
#pragma once

#include <string>
#include <string_view>

namespace twill::observe {

// The Explainer of base/error.h.
std::string explain(std::string_view message);

// A fault or an abort then prints a backtrace, and still ends the process by that signal.
void catch_crashes();
// The same, less the backtrace, for the signals by which a job is told to end.
void catch_terminations();

}  // namespace twill::observe
