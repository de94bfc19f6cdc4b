#include "processes.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace twill::launcher {
namespace {

using namespace std::chrono_literals;

constexpr std::array forwarded_signals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                       SIGUSR2, SIGALRM, SIGTSTP, SIGCONT};

std::vector<pid_t> children() {
  std::ifstream list("/proc/thread-self/children");
  std::vector<pid_t> found;
  for (pid_t child = 0; list >> child;) found.push_back(child);
  return found;
}

// Signals that were ignored, as under nohup, stay so.
bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void raise_file_limit(const rlimit& limit, int pes) {
  const rlim_t needed = 5 * static_cast<rlim_t>(pes) + 16;
  if (needed > limit.rlim_max) {
    throw Error(concat(pes, " PEs need ", needed, " open files, but the limit is ", limit.rlim_max,
                       ".\nRaise it with ulimit -n, or start fewer PEs on this host."));
  }
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
}

// When one end of the pipe closes, the kernel signals the owner of the other. Only oshrun holds
// them, so even SIGKILL to oshrun reaches a PE that runs under a script.
void tie_group_to(const Pipe& lifeline) {
  for (const int end : {lifeline.read_end.get(), lifeline.write_end.get()}) {
    fcntl(end, F_SETOWN, -getpid());
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
  }
}

void bind_to(const Cpus& cpus) {
  if (cpus.empty()) return;
  std::vector<cpu_set_t> set(static_cast<std::size_t>(cpus.back()) / CPU_SETSIZE + 1);
  const std::size_t size = set.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(static_cast<std::size_t>(cpu), size, set.data());
  if (sched_setaffinity(0, size, set.data()) != 0) {
    warn(concat("a PE runs unbound: cannot bind it to CPU ", cpus[0], ": ", system_message(errno)));
  }
}

}  // namespace

void ProcessGroup::send(int signal) const {
  kill(-leader_, signal);
  if (getpgid(leader_) != leader_) kill(leader_, signal);
}

Nursery::Nursery(int pes) : first_children_(children()) {
  getrlimit(RLIMIT_NOFILE, &first_file_limit_);
  raise_file_limit(first_file_limit_, pes);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // If it is ignored, exit statuses are thrown away.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  sigset_t caught;
  sigemptyset(&caught);
  sigaddset(&caught, SIGCHLD);
  for (const int signal : forwarded_signals) {
    if (!is_ignored(signal)) sigaddset(&caught, signal);
  }
  signals_.reset(signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw_system_error("cannot watch for signals");
  sigaddset(&caught, SIGPIPE);
  sigprocmask(SIG_BLOCK, &caught, &first_mask_);
}

// Orphans come to oshrun, those that left their PE's group too. Children that oshrun got from a
// shell, as in `oshrun > >(tee log)`, are not part of the job.
Nursery::~Nursery() {
  const Deadline deadline = bootstrap::after(2s);
  for (bool found = true; found && Clock::now() < deadline;) {
    found = false;
    for (const pid_t child : children()) {
      if (std::count(first_children_.begin(), first_children_.end(), child) != 0 ||
          getpgid(child) == getpgrp()) {
        continue;
      }
      const pid_t reaped = waitpid(child, nullptr, WNOHANG);
      if (reaped == 0) kill(child, SIGKILL);
      found = found || reaped >= 0;
    }
    if (found) std::this_thread::sleep_for(1ms);
  }
}

ProcessGroup Nursery::start(const Launch& launch) const {
  Pipe lifeline = Pipe::open();
  Pipe failure = Pipe::open();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw_system_error("cannot start a process");
  int error = 0;
  if (child == 0) {
    become(launch, lifeline, parent);
    error = errno;
    _exit(write(failure.write_end.get(), &error, sizeof error) < 0 ? 126 : 127);
  }
  ProcessGroup group(child, std::move(lifeline));
  failure.write_end.reset();
  if (read(failure.read_end.get(), &error, sizeof error) > 0) {
    throw CannotRun(launch.command[0], error);
  }
  return group;
}

void Nursery::become(const Launch& launch, const Pipe& lifeline, pid_t parent) const {
  if (setpgid(0, 0) != 0) return;
  // For a PE that leaves its group.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  tie_group_to(lifeline);
  if (getppid() != parent) _exit(1);
  bind_to(launch.cpus);
  for (std::size_t target = 0; target < launch.streams.size(); ++target) {
    if (dup2(launch.streams[target], static_cast<int>(target)) < 0) return;
  }
  fcntl(launch.inherited_fd, F_SETFD, 0);
  setrlimit(RLIMIT_NOFILE, &first_file_limit_);
  sigprocmask(SIG_SETMASK, &first_mask_, nullptr);
  execvpe(launch.path.c_str(), pointers_to(launch.command).data(),
          pointers_to(launch.environment.entries()).data());
}

}  // namespace twill::launcher
