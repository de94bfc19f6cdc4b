// The routine that this thread is in, for messages.
#pragma once

#include <string_view>

#include "base/error.h"

namespace twill::comm {

[[gnu::tls_model("initial-exec")]] inline constinit thread_local const char* current_call = nullptr;

inline std::string in_current_call(std::string_view text) {
  return current_call == nullptr ? std::string(text) : concat(current_call, ": ", text);
}

// Ends the job with a message that names the routine, and tells where it was called.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {
  fatal(explained(in_current_call(concat(parts...))));
}

}  // namespace twill::comm
