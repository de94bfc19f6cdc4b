#include "net/serving_thread.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/signals.h"
#include "base/thread_sanitizer.h"
#include "net/failure.h"

namespace twill::net {
namespace {

// The thread usually shares a core with a spinning PE. From Linux 6.12 a thread that wakes takes
// the core at once only if it has asked for a shorter slice. Older kernels ignore that.
void ask_to_run_promptly() {
  struct {
    std::uint32_t size;
    std::uint32_t policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t slice_ns;
    std::array<std::uint64_t, 2> for_deadlines;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
      attributes.policy == SCHED_OTHER) {
    attributes.slice_ns = 100'000;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
  }
  prctl(PR_SET_TIMERSLACK, 5000);
}

struct Clocks {
  std::mutex mutex;
  std::set<clockid_t> running;
  std::chrono::nanoseconds of_ended{};
};

Clocks& clocks() {
  static auto& all = *new Clocks;
  return all;
}

// While it lives, its thread's time counts.
class Counted {
 public:
  Counted() {
    pthread_getcpuclockid(pthread_self(), &clock_);
    const std::lock_guard lock(clocks().mutex);
    clocks().running.insert(clock_);
  }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() {
    const std::lock_guard lock(clocks().mutex);
    clocks().running.erase(clock_);
    clocks().of_ended += cpu_time(clock_);
  }

 private:
  clockid_t clock_{};
};

}  // namespace

std::chrono::nanoseconds serving_time() {
  const std::lock_guard lock(clocks().mutex);
  std::chrono::nanoseconds total = clocks().of_ended;
  for (const clockid_t clock : clocks().running) total += cpu_time(clock);
  return total;
}

std::thread start_serving_thread(const char* name, std::function<void()> serve) {
  const BlockedSignals blocked(Faults::handled);
  return std::thread([name, serve = std::move(serve)] {
    const tsan::UnwatchedThread like_an_adapter;
    pthread_setname_np(pthread_self(), name);
    ask_to_run_promptly();
    const Counted as_serving;
    try {
      serve();
    } catch (const std::exception& error) {
      end_job_for(error);
    }
  });
}

}  // namespace twill::net
