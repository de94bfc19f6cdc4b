#include "runtime/watchdog.h"

#include <algorithm>
#include <functional>
#include <thread>

#include "base/debuggers.h"
#include "base/expected_race.h"
#include "comm/call.h"
#include "runtime/observer.h"

namespace twill::runtime {
namespace {

using namespace std::chrono_literals;
using comm::Wait;

constexpr const char* advice_on_handlers =
    ".\nA PE handles items only in mailbox calls. Call shmemx_mailbox_drain before a barrier or "
    "shmem_finalize, and shmemx_mailbox_poll while waiting for a lock or a value.";

struct ThreadState {
  bool looking = false;  // The watchdog's own messages may have to wait too.
  bool leaving = false;
  Clock::duration last_asked{};
  Clock::duration last_sought_debugger{};
  Clock::duration excused{};  // The part of the wait that does not count towards a hang.
  Clock::duration last_look_ended{};
  Watchdog::Phase awaited_phase = Watchdog::Phase::unknown;
  Watchdog::Status owner;  // Of a full inbox, at the last look.
};
constinit thread_local ThreadState thread_state;

// Peers get and put the words of a status at any time.
template <typename Word>
Word load(Word& word) {
  const ExpectedRace with_peers{};
  return std::atomic_ref(word).load();
}

template <typename Word>
void store(Word& word, Word value) {
  const ExpectedRace with_peers{};
  std::atomic_ref(word).store(value);
}

template <typename Word>
void increment(Word& word) {
  const ExpectedRace with_peers{};
  ++std::atomic_ref(word);
}

bool has_left(Watchdog::Phase phase) { return phase >= Watchdog::Phase::finalizing; }

}  // namespace

Watchdog::Watchdog(const comm::Router& router, bootstrap::Job& job, const JobMap& job_map)
    : router_(router),
      job_(job),
      hang_timeout_(job_map.options.hang_timeout),
      checks_(job_map.options.check),
      any_many_threads_(job_map.any_many_threads),
      mine_(*reinterpret_cast<Status*>(router.node().area(shm::Area::status, router.my_pe()))) {
  context_.keeps_to_routes = true;
  store(mine_.phase, Phase::running);
}

void Watchdog::blocked(const Wait& wait, Clock::duration so_far) {
  // Once one thread exits, the others' waits no longer matter.
  if (thread_state.looking || (left_ && !thread_state.leaving)) return;
  thread_state.looking = true;
  const Clock::time_point look_began = Clock::now();
  check_for_deaths();
  if (wait.kind != Wait::Kind::network && !left_) {
    store(mine_.stamp, wait.stamp);
    // A PE whose chores go on may yet do what others wait for.
    store(mine_.awaited_pe, std::int64_t{comm::has_chores ? -1 : wait.pe});
    store(mine_.phase, Phase::blocked);
    increment(mine_.looks);
  }
  take_part_in_census(wait, so_far);
  if (so_far - thread_state.last_asked >= 1s) {
    thread_state.last_asked = so_far;
    const bool is_sender = wait.kind == Wait::Kind::full_inbox;
    if (wait.pe >= 0) check_for_shutdown(wait);
    if ((checks_ || is_sender) && !any_many_threads_) check_for_cycle(wait);
    if (is_sender) check_on_owner(wait, so_far);
    if (load(mine_.phase) == Phase::exited) check_for_deadlock(so_far);
  }
  thread_state.last_look_ended = so_far + (Clock::now() - look_began);
  thread_state.looking = false;
}

// Time does not count while this PE is stopped, nor while a debugger holds another of this host.
bool Watchdog::check_for_hang(Clock::duration so_far) {
  if (!hang_timeout_) return false;
  if (const auto gap = so_far - thread_state.last_look_ended; gap > 1s) thread_state.excused += gap;
  const bool is_over = so_far - thread_state.excused >= *hang_timeout_;
  const Seconds search_interval = std::max(*hang_timeout_ / 10, Seconds(0.5));
  if (!is_over && so_far - thread_state.last_sought_debugger < search_interval) return false;
  thread_state.last_sought_debugger = so_far;
  const std::optional<pid_t> stopped = find_stopped_in_debugger();
  if (!stopped) return is_over;
  thread_state.excused = so_far;
  if (so_far >= *hang_timeout_ && !told_of_debugger_.exchange(true)) {
    report(concat("process ", *stopped, " is stopped in a debugger, so ",
                  as_spelt("SHMEM_HANG_TIMEOUT"), " waits for it"));
  }
  return false;
}

void Watchdog::resumed() {
  if (thread_state.looking) return;
  thread_state = {};
  if (left_) return;
  store(mine_.phase, Phase::running);
  store(mine_.stamp, std::uint64_t{0});
  increment(mine_.waits_ended);
}

void Watchdog::leave(Phase phase) {
  left_ = thread_state.leaving = true;
  store(mine_.phase, phase);
  const Clock::time_point start = Clock::now();
  Clock::time_point last_look = start;
  job_.barrier([&] {
    const Clock::time_point now = Clock::now();
    if (now - last_look < 100ms) return;
    last_look = now;
    blocked({Wait::Kind::value, "for the other PEs to finalize"}, now - start);
  });
  thread_state = {};
}

void Watchdog::come_back() {
  left_ = false;
  resumed();
}

// The launcher knows the cause of a death, so it gets a second in which to end the job itself.
void Watchdog::check_for_deaths() {
  const std::optional<int> lost = left_ ? std::nullopt : job_.lost_pe();
  if (!lost) return;
  Clock::time_point noticed{};
  if (death_noticed_.compare_exchange_strong(noticed, Clock::now())) return;
  if (Clock::now() - noticed > 1s) comm::fail("PE ", *lost, " has died");
}

// A PE may have done its part just before it left, so the wait must outlast the news.
void Watchdog::check_for_shutdown(const Wait& wait) {
  const Phase phase = thread_state.awaited_phase;
  if (has_left(phase)) {
    comm::fail(
        "waiting for PE ", wait.pe, ", which ",
        phase == Phase::exited ? "exited without calling shmem_finalize" : "is in shmem_finalize",
        wait.kind == Wait::Kind::full_inbox
            ? advice_on_handlers
            : ".\nAll PEs must make the same collective calls, and release their locks, before "
              "they leave.");
  }
  thread_state.awaited_phase = read_status(wait.pe).phase;
}

// PEs in collectives of different teams never see each other's signatures.
void Watchdog::check_for_cycle(const Wait& wait) {
  constexpr std::size_t longest = 64;
  int pe = wait.pe;
  const std::vector<Status> before = std::exchange(cycle_, {});
  std::vector<Status> chain;
  std::string text = "this one";
  while (pe != router_.my_pe()) {
    if (pe < 0 || pe >= job_.size() || chain.size() == longest) return;
    text += concat(chain.empty() ? "" : ", which", " waits for PE ", pe);
    const Status& status = chain.emplace_back(read_status(pe));
    if (status.phase != Phase::blocked) return;
    pe = static_cast<int>(status.awaited_pe);
  }
  cycle_ = chain;
  if (!std::equal(chain.begin(), chain.end(), before.begin(), before.end(),
                  std::mem_fn(&Status::is_still_in_wait_of)))
    return;
  if (wait.kind != Wait::Kind::full_inbox) {
    comm::fail("PEs are in different collectives or locks: ", text,
               ", which waits for this one.\n"
               "SHMEM_HANG_TIMEOUT=1 makes each PE tell its call.");
  }
  if (chain.empty()) return;
  comm::fail(
      "PE ", wait.pe, " has a full inbox, and ",
      chain.front().stamp != 0 ? "is in a barrier or another collective" : "waits for a lock", ": ",
      text, ", which waits for this one", advice_on_handlers);
}

// An owner that waits for a value, or has other threads, may yet come to its mailboxes.
void Watchdog::check_on_owner(const Wait& wait, Clock::duration so_far) {
  const Status before = std::exchange(thread_state.owner, read_status(wait.pe));
  if (so_far < 5s || !thread_state.owner.is_still_in_wait_of(before) ||
      told_of_owner_.exchange(true))
    return;
  report(in_current_call(concat("PE ", wait.pe,
                                " has had a full inbox for 5 s, and is blocked in another call",
                                advice_on_handlers)));
}

// Nobody can tell who should end a wait on a value. But if all PEs wait or have left, nobody will.
void Watchdog::check_for_deadlock(Clock::duration so_far) {
  const int me = router_.my_pe();
  for (int pe = me - 1; pe >= 0; --pe) {
    if (read_status(pe).phase == Phase::exited) return;  // One PE is enough for this.
  }
  if (so_far > 3s && !std::exchange(told_of_exit_, true)) {
    report(
        "this PE exited without calling shmem_finalize, and serves its memory until the others "
        "end");
  }
  const auto is_stuck = [](const Status& status) { return status.phase >= Phase::blocked; };
  const std::vector<Status> before = std::exchange(stuck_, {});
  if (!is_stuck(read_status(last_seen_running_))) return;
  const std::vector<Status> now = read_statuses(comm::PeSet(0, 1, job_.size()));
  if (const auto free = std::find_if_not(now.begin(), now.end(), is_stuck); free != now.end()) {
    last_seen_running_ = static_cast<int>(free - now.begin());
    return;
  }
  stuck_ = now;
  std::vector<int> waiting;
  for (std::size_t pe = 0; pe < before.size(); ++pe) {
    if (now[pe].phase != before[pe].phase) return;
    if (has_left(now[pe].phase)) continue;
    if (!now[pe].is_still_in_wait_of(before[pe])) return;
    // That PE will end the job itself, and can name its call.
    const auto awaited = static_cast<std::size_t>(now[pe].awaited_pe);
    if (awaited < now.size() && has_left(now[awaited].phase)) return;
    waiting.push_back(static_cast<int>(pe));
  }
  if (waiting.empty()) return;
  fatal(concat(
      "this PE exited without calling shmem_finalize, and nobody is left to end the wait of ",
      comm::PeSet::of(std::move(waiting)).describe()));
}

void Watchdog::take_part_in_census(const Wait& wait, Clock::duration so_far) {
  Census* const taker = census;
  if (check_for_hang(so_far)) {
    if (taker == nullptr) comm::fail("waiting in vain ", wait.text);
    taker->begin(bootstrap::CensusCause::hang);
  }
  if (taker == nullptr || !taker->wants_this_thread()) return;
  taker->note_this_thread("waiting " + wait.text);
}

std::vector<Watchdog::Status> Watchdog::read_statuses(const comm::PeSet& pes) {
  auto statuses = std::make_unique<std::vector<Status>>(pes.size());
  comm::Workers* const workers = router_.workers();
  for (int rank = 0; rank < pes.size(); ++rank) {
    Status& copy = (*statuses)[static_cast<std::size_t>(rank)];
    const Location at{SegmentId::status, 0};
    if (auto* const theirs = reinterpret_cast<Status*>(router_.node().pointer(at, pes[rank]))) {
      copy = {load(theirs->phase), load(theirs->waits_ended), load(theirs->looks),
              load(theirs->stamp), load(theirs->awaited_pe)};
    } else {
      comm::remote::get_by_message(*workers, context_, std::as_writable_bytes(std::span(&copy, 1)),
                                   at, pes[rank]);
    }
  }
  if (workers == nullptr) return *statuses;
  for (const Clock::time_point deadline = Clock::now() + 1s;; std::this_thread::sleep_for(200us)) {
    workers->poll();
    std::vector<Status> copies =
        comm::with_lock(workers->shared(), [&](net::Worker& /*worker*/) { return *statuses; });
    const auto is_known = [](const Status& status) { return status.phase != Phase::unknown; };
    if (std::all_of(copies.begin(), copies.end(), is_known)) return copies;
    if (Clock::now() < deadline) continue;
    const std::lock_guard lock(late_mutex_);
    late_.push_back(std::move(statuses));
    return copies;
  }
}

}  // namespace twill::runtime
