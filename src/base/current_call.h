// The routine that this thread is in, for messages.
#pragma once

#include <string_view>

#include "base/text.h"

namespace twill {

[[gnu::tls_model("initial-exec")]] inline constinit thread_local const char* current_call = nullptr;

inline std::string in_current_call(std::string_view text) {
  return current_call == nullptr ? std::string(text) : concat(current_call, ": ", text);
}

}  // namespace twill
