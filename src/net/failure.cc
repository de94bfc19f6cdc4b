#include "net/failure.h"

#include <mutex>
#include <thread>

#include "base/current_call.h"

namespace twill::net {

void end_job_for(const std::exception& error) {
  // Other threads soon meet the same failure, and one message is enough.
  static std::mutex first;
  first.lock();
  // If the peer has died, its launcher knows the cause, and should be the one to end the job.
  if (dynamic_cast<const PeerLost*>(&error) != nullptr)
    std::this_thread::sleep_for(std::chrono::milliseconds(1500));
  fatal(in_current_call(error.what()));
}

void throw_peer_lost(const fabric::Choice& choice, int pe, const std::string& cause) {
  throw PeerLost(concat(
      "an operation ", pe >= 0 ? concat("to PE ", pe, " ") : "", "over ", choice.provider, " on ",
      choice.device, " failed: ", cause,
      ".\nThe PE has died, or the link to it is down. `oshrun oshinfo --check` tests the links."));
}

}  // namespace twill::net
