// A job whose PEs are oshrun's own children.
#pragma once

#include <string>
#include <vector>

#include "binding.h"
#include "debug_console.h"
#include "words.h"

namespace twill::launcher {

struct LocalProgram {
  int pes = 0;
  std::string path;
  Words command;
  Environment environment;
};

struct LocalPlan {
  std::vector<LocalProgram> programs;  // In the order of their PEs.
  std::vector<Cpus> binding;           // One entry a PE.
  std::optional<Seconds> time_limit;
  DebugConsole* console = nullptr;
};

struct Outcome {
  int status = 0;
  bool interrupted_by_key = false;
};

// Returns when no process of the job is left. Throws Error if the PEs cannot be started.
Outcome run_local_job(const LocalPlan& plan);

}  // namespace twill::launcher
