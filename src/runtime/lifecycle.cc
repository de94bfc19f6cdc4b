#include "runtime/lifecycle.h"

#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "base/program_output.h"
#include "comm/call.h"
#include "net/failure.h"
#include "runtime/info.h"
#include "runtime/observer.h"

namespace twill::runtime {
namespace {

int depth = 0;
pid_t owner = 0;  // A forked child inherits the state, but is no PE.
bool finalizes_at_exit = false;

// One thread may finalize while another exits. A signal handler may even exit from within finalize.
std::recursive_mutex ending;
bool is_leaving = false;
std::atomic<bool> exit_handler_has_run = false;
std::atomic<bool> exits_with_failure = false;
std::atomic<bool> destructor_has_run = false;

// A runtime that has ended while other threads may have been inside it.
Runtime* abandoned = nullptr;
thread_local bool has_abandoned = false;

// exit destroys its thread's objects first, so no handler runs with this still set.
constinit thread_local bool is_running_initializer = false;
struct InitializerMark {
  InitializerMark() { is_running_initializer = true; }
  InitializerMark(const InitializerMark&) = delete;
  InitializerMark& operator=(const InitializerMark&) = delete;
  ~InitializerMark() { is_running_initializer = false; }
};

void leave(Watchdog::Phase phase) {
  is_leaving = true;
  current->leave(phase);
  bootstrap::Job::join().set_initialized(false);
  is_leaving = false;
}

void abandon() {
  current->stop();
  has_abandoned = true;
  abandoned = std::exchange(current, nullptr);
}

Watchdog::Phase phase_at_exit() {
  return finalizes_at_exit ? Watchdog::Phase::finalizing : Watchdog::Phase::exited;
}

// Many programs never finalize, and others may still use this PE's memory, so it stays until all
// have ended. Any exit handler or static destructor may still communicate or finalize, so that wait
// comes with the library's own destructor.
void outlast_peers() {
  current_call = "exit";
  try {
    // The wait for the other PEs may be long, and exit itself will flush what this cannot.
    flush_output();
    if (exits_with_failure) return;
    current->admit_any_thread();
    destructor_has_run ? leave(phase_at_exit()) : current->outlast_gpu_users(phase_at_exit());
  } catch (const std::exception& error) {
    net::end_job_for(error);
  }
}

// libfabric's destructor comes next, and frees what a poll may need.
void keep_threads_from_fabric() {
  static bool is_done = false;
  if (current != nullptr) abandon();
  if (abandoned == nullptr || std::exchange(is_done, true)) return;
  if (comm::Workers* const workers = abandoned->router().workers()) workers->retire();
}

void take_exit_step() {
  if (getpid() != owner || !exit_handler_has_run || is_exiting_job()) return;
  std::unique_lock lock(ending, std::try_to_lock);
  if (!lock && !exits_with_failure) lock.lock();
  if (!lock || is_leaving) return;
  if (current != nullptr) outlast_peers();
  if (destructor_has_run) keep_threads_from_fabric();
}

// It comes second only if a shared library's constructor called shmem_init.
void note_exit_status(int status, void* /*unused*/) {
  exits_with_failure = status != 0;
  exit_handler_has_run = true;
  take_exit_step();
}

// With a priority it follows the program's own destructors, even if linked from libtwill.a.
[[gnu::destructor(201)]] void note_destructor() {
  destructor_has_run = true;
  take_exit_step();
}

}  // namespace

void initialize(ThreadLevel level, Finalizer finalizer) {
  if (is_exiting_job()) refuse_uninitialized();
  if (finalizer == Finalizer::exit && current != nullptr) return;
  if (depth++ > 0) return;
  thread_local const InitializerMark mark;
  finalizes_at_exit = finalizer == Finalizer::exit;
  delete std::exchange(abandoned, nullptr);
  current = new Runtime(level);
  bootstrap::Job::join().set_initialized(true);
  // After those of the libraries that start-up has loaded, so that it runs before them.
  if (std::exchange(owner, getpid()) == 0) on_exit(note_exit_status, nullptr);
  print_info(*current);
}

void renew_exit_handler() { on_exit(note_exit_status, nullptr); }

void finalize() {
  if (owner == 0) refuse_uninitialized();
  if (getpid() != owner || is_exiting_job()) return;
  const std::lock_guard lock(ending);
  if (current == nullptr || is_leaving) return;
  comm::refuse_in_handler();
  // In an exit handler, or on another thread, the program cannot have stopped its other threads.
  if (!is_running_initializer) current->admit_any_thread();
  if (--depth > 0)
    return observer != nullptr ? observer->barrier()
                               : current->barrier(current->teams().world().group);
  leave(Watchdog::Phase::finalizing);
  if (!is_running_initializer) return abandon();
  delete std::exchange(current, nullptr);
}

// No thread is stopped or waited for: a signal handler may call this in the midst of another call.
void global_exit(int status) {
  exit_job(status, exit_handler_has_run ? ExitFrom::exit_handler : ExitFrom::program, [] {
    // A thread that is finalizing still needs the runtime.
    const std::unique_lock lock(ending, std::try_to_lock);
    if (!lock || current == nullptr) return;
    current->close();
    abandoned = std::exchange(current, nullptr);
  });
}

const bootstrap::Job& joined_job() {
  if (owner == 0) refuse_uninitialized();
  return bootstrap::Job::join();
}

void refuse_uninitialized() {
  if (is_exiting_thread()) {
    report(in_current_call(
        "called after shmem_global_exit, so the rest of this exit handler is skipped"));
    skip_exit_handler();
  }
  while (is_exiting_job()) pause();
  // If another thread is exiting, its status is the one that counts.
  if (abandoned != nullptr && !has_abandoned) std::this_thread::sleep_for(std::chrono::seconds(5));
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
