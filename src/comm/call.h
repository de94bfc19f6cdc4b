// How a call fails, and what its thread is in the middle of.
#pragma once

#include "base/current_call.h"
#include "base/error.h"

namespace twill::comm {

// Ends the job with a message that names the routine, and tells where it was called.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {
  fatal(explained(in_current_call(concat(parts...))));
}

[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool is_in_handler = false;
// Something that this thread has begun, such as an item or a request, may need its waits to go on.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool has_chores = false;

inline void refuse_in_handler() {
  if (is_in_handler) [[unlikely]] {
    fail(
        "called in a mailbox's handler, which may not poll, drain or take part in a collective.\n"
        "Have the handler set a flag, and make the call when the mailbox call has returned.");
  }
}

}  // namespace twill::comm
