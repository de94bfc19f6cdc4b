#include "observe/census.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <sstream>
#include <thread>

#include "base/current_call.h"
#include "base/job_end.h"
#include "base/options.h"
#include "base/signals.h"
#include "base/system_files.h"
#include "bootstrap/shape.h"
#include "comm/pe_set.h"
#include "observe/address_names.h"
#include "observe/stack.h"

namespace twill::observe {
namespace {

using namespace std::chrono_literals;
using bootstrap::CensusCause;

// A thread that waits looks up ten times a second.
constexpr auto time_to_look_up = 400ms;
constexpr std::size_t most_groups = 16;
constexpr std::size_t most_activities = 4;

constinit thread_local bool is_noted = false;

// Debuggers pass this signal on, and few programs have a use for it.
constexpr int interruption = SIGURG;
Stack interrupted_stack;
std::atomic<bool> has_stack{false};
std::atomic<bool> sleeps_on{false};

// The signal would cut a sleep short, and the program would take another course.
void show_stack(int /*signal*/) {
  const int error = errno;
  interrupted_stack = Stack::capture(true);
  has_stack = true;
  if (sleeps_on) sleep(2 * static_cast<unsigned>(bootstrap::time_for_census.count()));
  errno = error;
}

bool is_asleep(pid_t thread) {
  const std::string status = first_line(concat("/proc/self/task/", thread, "/stat"));
  return status.find(") S ") != std::string::npos;
}

std::string encode(const Whereabouts& thread) {
  return concat(thread.pe, '\0', thread.call, '\0', thread.activity, '\0', thread.stack, '\0');
}

std::vector<Whereabouts> decode(const std::string& text) {
  std::vector<Whereabouts> threads;
  std::istringstream fields(text);
  for (Whereabouts thread; fields >> thread.pe && fields.get() == 0; threads.push_back(thread)) {
    for (std::string* const field : {&thread.call, &thread.activity, &thread.stack})
      std::getline(fields, *field, '\0');
  }
  return threads;
}

std::string subject(const std::set<int>& pes) {
  return comm::PeSet::of({pes.begin(), pes.end()}).describe() + (pes.size() == 1 ? " is" : " are");
}

// PEs load at different addresses, so those that a name follows do not tell activities apart.
std::string without_named_addresses(std::string text) {
  for (std::size_t at = text.find("0x"); at != text.npos; at = text.find("0x", at + 1)) {
    const std::size_t end = text.find(' ', at);
    if (end != text.npos && text[end + 1] == '(') text.erase(at, end - at);
  }
  return text;
}

struct Alike {
  void add(const Whereabouts& thread) {
    if (pes.empty()) first = &thread;
    pes.insert(thread.pe);
  }
  auto oddness() const { return std::tuple(!first->call.empty(), pes.size(), *pes.begin()); }

  const Whereabouts* first = nullptr;
  std::set<int> pes;
};

struct Group : Alike {
  std::map<std::string, Alike> by_activity;
};

template <typename Key, typename Set>
std::vector<const Set*> oddest_first(const std::map<Key, Set>& sets) {
  std::vector<const Set*> sorted;
  sorted.reserve(sets.size());
  for (const auto& [key, set] : sets) sorted.push_back(&set);
  std::ranges::sort(sorted, {}, &Alike::oddness);
  return sorted;
}

std::string describe(const Group& group) {
  const Whereabouts& first = *group.first;
  std::string text =
      subject(group.pes) + (first.call.empty() ? " outside the library" : " in " + first.call);
  if (group.by_activity.size() == 1)
    return concat(text, first.activity.empty() ? "" : ", ", first.activity, first.stack);
  const std::vector<const Alike*> activities = oddest_first(group.by_activity);
  text += first.stack;
  for (const Alike* const alike :
       std::span(activities).first(std::min(activities.size(), most_activities)))
    text += concat("\n  ", subject(alike->pes), ' ', alike->first->activity);
  return activities.size() > most_activities ? text + "\n  ..." : text;
}

}  // namespace

std::string describe_census(std::span<const Whereabouts> threads, int pes) {
  std::map<std::pair<std::string_view, std::string_view>, Group> by_place;
  std::set<int> silent;
  for (int pe = 0; pe < pes; ++pe) silent.insert(pe);
  for (const Whereabouts& thread : threads) {
    Group& group = by_place[{thread.call, thread.stack}];
    group.add(thread);
    group.by_activity[without_named_addresses(thread.activity)].add(thread);
    silent.erase(thread.pe);
  }
  const std::vector<const Group*> groups = oddest_first(by_place);
  std::string text;
  if (!silent.empty())
    text = concat('\n', subject(silent), " silent. The first may be stopped, and hide the others.");
  for (const Group* const group : std::span(groups).first(std::min(groups.size(), most_groups)))
    text += '\n' + describe(*group);
  if (groups.size() > most_groups)
    text += concat("\n... and ", groups.size() - most_groups, " larger groups");
  return text;
}

void Census::join() {
  static Census& only = *new Census;
  only.first_thread_ = gettid();
  runtime::census = &only;
  bootstrap::Job::join().on_census([](CensusCause cause) { only.begin(cause); });
}

void Census::begin(CensusCause cause) {
  if (has_begun.exchange(true)) return;
  bootstrap::Job::join().call_census(cause);
  const BlockedSignals blocked(Faults::handled);
  std::thread(&Census::take, this, cause).detach();
}

bool Census::wants_this_thread() const { return has_begun && !is_noted; }

void Census::note_this_thread(const std::string& activity) {
  is_noted = true;
  Whereabouts here{bootstrap::Job::join().rank(),
                   current_call != nullptr ? current_call : "the library",
                   with_address_names(activity), Stack::capture().describe(false)};
  const std::lock_guard lock(mutex_);
  threads_.push_back(std::move(here));
}

Whereabouts Census::interrupt_first_thread() const {
  struct sigaction action {};
  action.sa_handler = show_stack;
  action.sa_flags = SA_RESTART;
  sigaction(interruption, &action, nullptr);
  sleeps_on = is_asleep(first_thread_);
  tgkill(getpid(), first_thread_, interruption);
  for (int looks = 0; looks < 100 && !has_stack; ++looks) std::this_thread::sleep_for(5ms);
  const int pe = bootstrap::Job::join().rank();
  if (!has_stack) return {pe, "", "with no stack to show", ""};
  if (!interrupted_stack.is_in_library()) return {pe, "", "", interrupted_stack.describe(true)};
  return {pe, "the library", "and not waiting", interrupted_stack.beyond_library().describe(true)};
}

void Census::take(CensusCause cause) {
  pthread_setname_np(pthread_self(), "twill-census");
  bootstrap::Job& job = bootstrap::Job::join();
  // A PE gives up on its children before its parent gives up on it.
  const bootstrap::Deadline deadline =
      bootstrap::after(bootstrap::time_for_census - 300ms -
                       bootstrap::tree_position(job.rank(), job.size()).depth * 50ms);
  std::this_thread::sleep_for(time_to_look_up);
  std::unique_lock lock(mutex_);
  std::vector<Whereabouts> threads = threads_;
  lock.unlock();
  if (threads.empty()) threads.push_back(interrupt_first_thread());
  std::string mine;
  for (const Whereabouts& thread : threads) mine += encode(thread);
  const std::string known = job.pass_census(mine, deadline);
  if (cause == CensusCause::time_limit) {
    if (job.rank() != 0) return;
    report("the time has run out here:" + describe_census(decode(known), job.size()));
    return job.end_census();
  }
  // PE 0 ends the job meanwhile, unless it is stopped. Its children then speak for it.
  const int depth = bootstrap::tree_position(job.rank(), job.size()).depth;
  std::this_thread::sleep_for(depth * (bootstrap::time_for_census + 2s));
  while (is_ending_job()) pause();
  fatal(concat("a PE was blocked for longer than ", as_spelt("SHMEM_HANG_TIMEOUT"),
               ", so the job ends.", describe_census(decode(known), job.size())));
}

}  // namespace twill::observe
