// What the user asked of oshrun.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hosts.h"
#include "words.h"

namespace twill::launcher {

enum class BindTo : std::uint8_t { automatic, none, hwthread, core, numa, package };
enum class Action : std::uint8_t { run, dry_run, help, version };

struct Program {
  std::optional<int> pes;  // Always known in a job of several programs.
  Words settings;          // NAME=VALUE. They override the job's.
  Words command;
};

struct Request {
  Action action = Action::run;
  std::optional<int> pes;  // Of all programs together.
  std::optional<int> per_host;
  std::vector<Host> hosts;  // One comes again only if programs have hosts of their own.
  Words settings;           // NAME=VALUE, for all PEs.
  BindTo bind_to = BindTo::automatic;
  std::string launcher;
  bool allow_root = false;
  std::vector<Program> programs;  // In the order of their PEs. A lone one has no settings.
};

// `arguments` lacks oshrun's own name. Throws Error.
Request parse_request(const Words& arguments, const Environment& environment);

std::string_view usage();

}  // namespace twill::launcher
