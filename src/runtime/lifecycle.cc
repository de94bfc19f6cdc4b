#include "runtime/lifecycle.h"

#include <unistd.h>

#include <cstdlib>
#include <functional>

#include "comm/call.h"
#include "runtime/info.h"

namespace twill::runtime {
namespace {

int depth = 0;
pid_t owner = 0;  // A forked child inherits the state, but is no PE.
bool finalizes_at_exit = false;
bool has_left = false;

void leave(Watchdog::Phase phase) {
  if (std::exchange(has_left, true)) return;
  current->leave(phase);
  bootstrap::Job::join().set_initialized(false);
}

// Many programs never finalize, and others may still use this PE's memory, so it stays until all
// have ended. The state stays too: handlers that the program registered earlier run later.
void leave_at_exit(int status, void* /*unused*/) {
  if (current == nullptr || getpid() != owner) return;
  comm::current_call = "exit";
  try {
    static_cast<void>(std::fflush(nullptr));
    if (status == 0)
      leave(finalizes_at_exit ? Watchdog::Phase::finalizing : Watchdog::Phase::exited);
  } catch (const std::exception& error) {
    comm::fail(error.what());
  }
  // It must not run on into libfabric's destructors.
  if (comm::Engine* const engine = current->router().engine()) engine->stop_helper();
}

}  // namespace

void initialize(ThreadLevel level, Finalizer finalizer) {
  if (finalizer == Finalizer::exit && current != nullptr) return;
  if (depth++ > 0) return;
  finalizes_at_exit = finalizer == Finalizer::exit;
  has_left = false;
  current = new Runtime(level);
  bootstrap::Job::join().set_initialized(true);
  // After those of the libraries that start-up has loaded, so that it runs before them.
  if (std::exchange(owner, getpid()) == 0) on_exit(leave_at_exit, nullptr);
  print_info(*current);
}

void finalize() {
  if (current == nullptr) {
    if (owner == 0) refuse_uninitialized();
    return;
  }
  if (getpid() != owner) return;
  if (--depth > 0) return current->barrier(current->teams().world().group);
  // An exit handler may have sent more since this PE left.
  const bool leaves_now = !has_left;
  leave(Watchdog::Phase::finalizing);
  if (comm::Engine* const engine = current->router().engine(); engine != nullptr && leaves_now)
    engine->with_endpoint(std::mem_fn(&fabric::Endpoint::declare_at_rest));
  delete std::exchange(current, nullptr);
}

const bootstrap::Job& joined_job() {
  if (owner == 0) refuse_uninitialized();
  return bootstrap::Job::join();
}

void refuse_uninitialized() {
  if (owner != 0) comm::fail("called after shmem_finalize");
  // Joining the job is collective, so the PE's number has to come from the launcher's variables.
  for (const char* const name : {"PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const char* const rank = std::getenv(name)) {
      set_reporting_pe(static_cast<int>(std::strtol(rank, nullptr, 10)));
      break;
    }
  }
  comm::fail("called before shmem_init");
}

}  // namespace twill::runtime
