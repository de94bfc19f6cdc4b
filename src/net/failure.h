// How the network tells of a failure: it throws an Error, which its caller turns into the job's
// end.
#pragma once

#include <exception>
#include <string_view>

#include "base/error.h"

namespace twill::net {

// An operation failed in a way that the death of its target would explain.
class PeerLost : public Error {
 public:
  using Error::Error;
};

// `message` says what `error` does, and perhaps in which call.
[[noreturn]] void end_job_for(const std::exception& error, std::string_view message);

}  // namespace twill::net
