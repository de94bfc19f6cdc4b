// Keeps the program's signals away from the library's threads and critical steps.
#pragma once

#include <pthread.h>

#include <csignal>

namespace twill {

// A fault that is blocked ends the process without running the program's handler.
enum class Faults : bool { blocked, handled };

// A thread that starts meanwhile keeps the mask.
class BlockedSignals {
 public:
  explicit BlockedSignals(Faults faults) {
    sigset_t blocked;
    sigfillset(&blocked);
    if (faults == Faults::handled) {
      for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace twill
