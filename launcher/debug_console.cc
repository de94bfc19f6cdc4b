#include "debug_console.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <iostream>

#include "debugger.h"

namespace twill::launcher {
namespace {

constexpr std::size_t most_panes = 16;

UniqueFd copy_of(int fd) { return UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 3)); }

}  // namespace

DebugConsole::DebugConsole(const Debugging& debugging, int job_size, const Environment& environment)
    : environment_(environment),
      tool_(find_debugging_tool("gdb", environment)),
      terminal_(copy_of(STDOUT_FILENO)),
      errors_(copy_of(STDERR_FILENO)) {
  for (int pe = 0; pe < job_size; ++pe) {
    if (debugging.includes(pe)) awaiting_[pe] = std::nullopt;
    if (awaiting_.size() > most_panes) {
      throw Error(concat("--gdb has panes for ", most_panes, " PEs.\n",
                         "Choose some, as in --gdb=0-3, or use --gdb-batch."));
    }
  }
  if (!uses_tmux()) return;
  tool_ = find_debugging_tool("tmux", environment);
  // It is a server of its own, which may run inside another.
  environment_.unset("TMUX");
  std::string folder = std::filesystem::temp_directory_path() / "oshrun-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw_system_error("cannot make the folder " + folder);
  folder_ = folder;
  const UniqueFd output(open((folder_ / "output").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600));
  if (!output) throw_system_error("cannot make a file in " + folder);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (isatty(fd) != 0) dup2(output.get(), fd);
  }
}

DebugConsole::~DebugConsole() {
  if (folder_.empty()) return;
  dup2(terminal_.get(), STDOUT_FILENO);
  dup2(errors_.get(), STDERR_FILENO);
  if (std::ifstream output(folder_ / "output"); output.peek() != EOF) {
    std::cout << output.rdbuf() << std::flush;
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void DebugConsole::look_at(int pe, pid_t leader) {
  const auto entry = awaiting_.find(pe);
  if (entry == awaiting_.end() || entry->second) return;
  entry->second = find_awaiting_gdb(leader);
  if (!std::ranges::all_of(awaiting_, [](const auto& each) { return each.second.has_value(); }))
    return;
  process_ = spawn(uses_tmux() ? tmux_session() : interactive_gdb(entry->second.value_or(0)));
}

Words DebugConsole::tmux_session() const {
  Words words = tmux();
  const auto then = [&words](const Words& command) {
    append(words, {";"});
    append(words, command);
  };
  // The server ends with oshrun, even if that is killed.
  append(words, {"new-session", "/bin/sh", "-c",
                 R"(tail -n +1 -s 0.1 -f --pid="$0" "$1"; shift; exec "$@" kill-server)",
                 concat(getpid()), folder_ / "output"});
  append(words, tmux());
  then({"select-pane", "-T", "output"});
  then({"select-pane", "-d"});
  for (const auto& [pe, process] : awaiting_) {
    then({"split-window"});
    append(words, interactive_gdb(process.value_or(0)));
    then({"select-pane", "-T", concat("PE ", pe)});
    then({"select-layout", "tiled"});
  }
  then({"set", "-g", "mouse", "on"});
  then({"set", "-gw", "pane-border-status", "top"});
  then({"set", "-gw", "pane-border-format", " #T "});
  then({"set", "-w", "synchronize-panes", "on"});
  then({"bind", "s", "set", "-w", "synchronize-panes"});
  then({"set", "-g", "status-format[0]",
        "Keys go to #{?synchronize-panes,all PEs,one PE}.  #{prefix} s: switch  #{prefix} o: next "
        "pane  #{prefix} d: end the job"});
  return words;
}

pid_t DebugConsole::spawn(const Words& command) const {
  const pid_t child = fork();
  if (child < 0) throw_system_error("cannot start " + tool_);
  if (child > 0) return child;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(terminal_.get(), STDOUT_FILENO);
  dup2(errors_.get(), STDERR_FILENO);
  execve(tool_.c_str(), pointers_to(command).data(), pointers_to(environment_.entries()).data());
  warn(CannotRun(tool_, errno).what());
  _exit(1);
}

bool DebugConsole::note_exit(pid_t child) {
  has_exited_ = has_exited_ || child == process_;
  return child == process_;
}

void DebugConsole::close(bool at_once) {
  if (!process_) return;
  if (uses_tmux()) {
    Words command = tmux();
    append(command, {"kill-server"});
    waitpid(spawn(command), nullptr, 0);
  }
  if (has_exited_) return;
  // tmux may not have started its server yet.
  if (at_once || uses_tmux()) kill(*process_, SIGTERM);
  waitpid(*process_, nullptr, 0);
}

}  // namespace twill::launcher
