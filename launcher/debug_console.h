// Gives the terminal to the debuggers of a one-host job: to gdb for one PE, and to tmux for
// several.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>

#include "base/handles.h"
#include "pe_options.h"

namespace twill::launcher {

class DebugConsole {
 public:
  // With tmux, this process's output goes to a pane from here on. Throws Error.
  DebugConsole(const Debugging& debugging, int job_size, const Environment& environment);
  DebugConsole(const DebugConsole&) = delete;
  DebugConsole& operator=(const DebugConsole&) = delete;
  // What the pane showed is printed, since it has gone with tmux.
  ~DebugConsole();

  // Call it with every PE until the console has opened, which it does once its PEs all await gdb.
  void look_at(int pe, pid_t leader);
  bool has_opened() const { return process_.has_value(); }
  // Whether this child, which has been reaped, was the console.
  bool note_exit(pid_t child);
  // The job is over. It closes tmux, but otherwise waits until the user leaves a lone gdb.
  void close(bool at_once);

 private:
  bool uses_tmux() const { return awaiting_.size() > 1; }
  Words tmux() const { return {tool_, "-S", folder_ / "tmux"}; }
  Words tmux_session() const;
  pid_t spawn(const Words& command) const;

  std::map<int, std::optional<pid_t>> awaiting_;  // By PE.
  Environment environment_;
  std::string tool_;
  std::filesystem::path folder_;
  UniqueFd terminal_;
  UniqueFd errors_;
  std::optional<pid_t> process_;
  bool has_exited_ = false;
};

}  // namespace twill::launcher
