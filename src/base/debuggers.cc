#include "base/debuggers.h"

#include <unistd.h>

#include <fstream>
#include <thread>

#include "base/system_files.h"
#include "base/text.h"

namespace twill {
namespace {

std::optional<std::uint64_t> number_in_status(pid_t process, std::string_view field) {
  std::ifstream file(concat("/proc/", process, "/status"));
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(field)) return leading_number(line.substr(field.size()));
  }
  return std::nullopt;
}

// As in "4711 (name) t 4710 ...".
bool is_in_tracing_stop(const std::string& stat_path) {
  const std::string stat = first_line(stat_path);
  return stat.substr(stat.rfind(')') + 1).starts_with(" t ");
}

// strace stops its process too, but only for a moment.
bool stays_stopped(pid_t process) {
  const auto switches = [process] { return number_in_status(process, "voluntary_ctxt_switches:"); };
  const auto before = switches();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return switches() == before;
}

}  // namespace

bool is_traced(pid_t process) { return number_in_status(process, "TracerPid:") > 0U; }

std::optional<pid_t> find_stopped_in_debugger() {
  const std::string program = real_path("/proc/self/exe");
  for (const std::string& path : matching_paths("/proc/[0-9]*/stat")) {
    if (!is_in_tracing_stop(path)) continue;
    const auto process =
        static_cast<pid_t>(leading_number(path.substr(sizeof "/proc")).value_or(0));
    const bool is_related = real_path(concat("/proc/", process, "/exe")) == program ||
                            number_in_status(process, "PPid:") == std::uint64_t(getppid());
    if (is_related && stays_stopped(process)) return process;
  }
  return std::nullopt;
}

}  // namespace twill
