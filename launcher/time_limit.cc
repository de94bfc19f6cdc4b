#include "time_limit.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "processes.h"

namespace twill::launcher {
namespace {

using namespace std::chrono_literals;

// For the launcher to end its PEs.
constexpr auto time_for_launcher = 10s;

[[noreturn]] void supervise(const Ward& launcher, Seconds limit) {
  Deadline deadline = bootstrap::after(std::chrono::ceil<Clock::duration>(limit));
  bool timed_out = false;
  for (;;) {
    if (!bootstrap::poll_until(launcher.signals.get(), POLLIN, deadline)) {
      if (!timed_out) warn(describe_time_out(limit));
      kill(launcher.process, std::exchange(timed_out, true) ? SIGKILL : SIGTERM);
      deadline = bootstrap::after(time_for_launcher);
    }
    signalfd_siginfo news{};
    if (read(launcher.signals.get(), &news, sizeof news) <= 0) continue;
    int status = 0;
    if (news.ssi_signo != SIGCHLD) {
      // The terminal's signals reach the launcher anyway.
      if (news.ssi_code != SI_KERNEL) kill(launcher.process, static_cast<int>(news.ssi_signo));
    } else if (waitpid(launcher.process, &status, WNOHANG) > 0) {
      if (timed_out) _exit(timed_out_status);
      end_like(status);
    }
  }
}

}  // namespace

std::string describe_time_out(Seconds limit) {
  return concat("the job has run for the ", limit.count(), " s of --timeout, and is ending");
}

void fork_with_time_limit(Seconds limit) {
  if (const std::optional<Ward> launcher = fork_ward()) supervise(*launcher, limit);
}

}  // namespace twill::launcher
