// How the network tells of a failure: it throws an Error, which its caller turns into the job's
// end.
#pragma once

#include <exception>
#include <string>

#include "base/error.h"
#include "fabric/discovery.h"

namespace twill::net {

// An operation failed in a way that the death of its target would explain.
class PeerLost : public Error {
 public:
  using Error::Error;
};

// The message names the call that this thread is in.
[[noreturn]] void end_job_for(const std::exception& error);

// For an operation that the provider has failed. `pe` is negative if it is not known.
[[noreturn]] void throw_peer_lost(const fabric::Choice& choice, int pe, const std::string& cause);

}  // namespace twill::net
