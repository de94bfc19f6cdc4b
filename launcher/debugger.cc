#include "debugger.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/debuggers.h"
#include "base/system_files.h"
#include "processes.h"

namespace twill::launcher {
namespace {

using namespace std::chrono_literals;

constexpr const char* awaiting_name = "oshrun-held";
constexpr auto look_interval = 10ms;
constexpr int backtrace_fd = 9;

// Yama otherwise lets only a process's ancestors attach.
void allow_attaching() { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); }

// Up to the start of the program.
Words attaching_gdb(pid_t process, std::initializer_list<std::string> commands) {
  Words words{"gdb", "-q", "-iex", "set pagination off", "-p", concat(process)};
  for (const char* command : {"tcatch exec", "continue", "set breakpoint pending on"}) {
    append(words, {"-ex", command});
  }
  for (const std::string& command : commands) append(words, {"-ex", command});
  return words;
}

Words batch_gdb(pid_t process, int pe) {
  Words words =
      attaching_gdb(process, {"handle all nostop noprint pass", "handle SIGINT nostop noprint pass",
                              "handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT stop",
                              "break twill::fatal", "continue",
                              concat("pipe thread apply all -ascending backtrace | sed -n 's/./PE ",
                                     pe, ": &/p' >&", backtrace_fd)});
  append(words, {"-batch"});
  return words;
}

// As a grandchild, since the program may wait for all its children.
void start_unseen(const std::string& path, const Words& command, const UniqueFd& lifeline) {
  const pid_t child = fork();
  if (child < 0) throw_system_error("cannot start gdb");
  if (child > 0) {
    waitpid(child, nullptr, 0);
    return;
  }
  if (fork() == 0) {
    fcntl(lifeline.get(), F_DUPFD, backtrace_fd + 1);
    dup2(STDERR_FILENO, backtrace_fd);
    const int nowhere = open("/dev/null", O_RDWR);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, fd);
    execv(path.c_str(), pointers_to(command).data());
  }
  _exit(0);
}

}  // namespace

void await_gdb(int pe, Invitation invitation) {
  allow_attaching();
  prctl(PR_SET_NAME, awaiting_name);
  if (invitation == Invitation::printed) {
    warn(concat("PE ", pe, " waits for gdb. On ", host_name(), ", run:\n",
                shell_line(interactive_gdb(getpid()))));
  }
  while (!is_traced(getpid())) std::this_thread::sleep_for(look_interval);
}

void attach_batch_gdb(int pe, const Environment& environment) {
  allow_attaching();
  Pipe lifeline = Pipe::open();
  start_unseen(find_debugging_tool("gdb", environment), batch_gdb(getpid(), pe),
               lifeline.write_end);
  lifeline.write_end.reset();
  while (!is_traced(getpid())) {
    if (bootstrap::poll_until(lifeline.read_end.get(), POLLIN, bootstrap::after(look_interval))) {
      throw Error(concat("gdb could not attach to PE ", pe, " on ", host_name(),
                         ".\nCheck that this host allows ptrace: gdb -p says why not."));
    }
  }
}

std::optional<pid_t> find_awaiting_gdb(pid_t leader) {
  for (const pid_t process : family_of(leader)) {
    if (first_line(concat("/proc/", process, "/comm")) == awaiting_name) return process;
  }
  return std::nullopt;
}

// Twill has said what is wrong by the time that it ends the job.
Words interactive_gdb(pid_t process) {
  return attaching_gdb(process, {"break twill::end_job", "tbreak main", "continue"});
}

std::string find_debugging_tool(const std::string& name, const Environment& environment) {
  if (const std::optional<std::string> path = environment.find_program(name)) return *path;
  throw Error(concat("--gdb needs ", name, ", which is not in PATH on ", host_name(),
                     name == "tmux" ? ".\nInstall it, or choose one PE, as in --gdb=0." : ""));
}

}  // namespace twill::launcher
