#include "observe/poll_watch.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/debuggers.h"
#include "base/expected_race.h"
#include "base/hash.h"
#include "base/signals.h"
#include "base/system_files.h"
#include "observe/census.h"

namespace twill::observe {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using std::chrono::system_clock;

constexpr auto tick = 50ms;
// A loop that does no work takes less CPU time than this between its polls, and for each time that
// it sleeps or yields.
constexpr auto idle_gap = 1us;
constexpr auto cost_of_switch = 50us;
constexpr auto window = 100ms;

long switches() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

// A thread's polls since it last did anything else.
struct Streak {
  struct Word {
    std::uint64_t place;
    std::uint64_t digest;
  };

  // False if the word has changed, or is one too many for a loop that waits.
  bool add(Word word) {
    const auto known = std::find_if(words.begin(), words.begin() + count,
                                    [&](const Word& other) { return other.place == word.place; });
    if (known != words.begin() + count) return ++repeats, known->digest == word.digest;
    if (count == words.size()) return false;
    words[count++] = word;
    return true;
  }

  unsigned look = 0;
  std::array<Word, 64> words{};
  std::size_t count = 0;
  std::uint64_t repeats = 0;
  Clock::time_point start{};
  // In the second half of the timeout it measures the work between polls, a window at a time.
  std::optional<Clock::time_point> measured_since{};
  Clock::time_point window_start{};
  long switches_before = 0;
  nanoseconds left_at{};
  nanoseconds work{};
};
constinit thread_local Streak streak;

bool is_poll(const Operation& operation, bool is_met) {
  const bool blocks = operation.mode == comm::Mode::blocking;
  if (operation.kind == Kind::lock) return !is_met;
  if (operation.kind == Kind::wait) return !blocks;
  return (operation.kind == Kind::fetch || operation.kind == Kind::get) && blocks &&
         operation.bytes() <= sizeof(std::uint64_t);
}

}  // namespace

std::unique_ptr<PollWatch> PollWatch::start(runtime::Runtime& runtime,
                                            std::function<void(bool)> show_calls) {
  const std::optional<Seconds> timeout = runtime.paths().job_map.options.hang_timeout;
  std::optional<system_clock::time_point> deadline;
  if (const auto millis = leading_number(variable(bootstrap::deadline_variable)))
    deadline.emplace(std::chrono::milliseconds(*millis));
  if (!timeout && !deadline) return nullptr;
  return std::make_unique<PollWatch>(runtime.router(), timeout, deadline, std::move(show_calls));
}

PollWatch::PollWatch(const comm::Router& router, std::optional<Seconds> timeout,
                     std::optional<system_clock::time_point> deadline,
                     std::function<void(bool)> show_calls)
    : router_(router), timeout_(timeout), deadline_(deadline), show_calls_(std::move(show_calls)) {
  const BlockedSignals blocked(Faults::blocked);
  thread_ = std::thread(&PollWatch::serve, this);
}

void PollWatch::serve() {
  pthread_setname_np(pthread_self(), "twill-polls");
  std::unique_lock lock(mutex_);
  for (Clock::time_point last_look = Clock::now();;) {
    const Seconds nap = timeout_ || !deadline_ ? Seconds(tick) : *deadline_ - system_clock::now();
    if (woken_.wait_for(lock, std::clamp<Seconds>(nap, 0s, 1h), [this] { return is_stopping_; }))
      return;
    if (deadline_ && system_clock::now() >= *deadline_) {
      deadline_.reset();
      runtime::census.load()->begin(bootstrap::CensusCause::time_limit);
    }
    const bool is_due = Census::is_on() || (timeout_ && Clock::now() - last_look >= *timeout_ / 10);
    if (!is_due || is_looking_) continue;
    last_look = Clock::now();
    pollers_ = 0;
    ++look_;
    is_looking_ = true;
    show_calls_(true);
  }
}

void PollWatch::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    is_looking_ = false;
  }
  woken_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void PollWatch::before() {
  if (!is_looking_ || streak.look != look_ || !streak.measured_since) return;
  // Most of a short gap is the reading of the clock.
  const nanoseconds now = cpu_time(CLOCK_THREAD_CPUTIME_ID);
  streak.work += now - streak.left_at - idle_gap - 2 * (cpu_time(CLOCK_THREAD_CPUTIME_ID) - now);
}

void PollWatch::after(const Operation& operation, bool is_met) {
  if (!is_looking_ || operation.kind == Kind::fence || operation.kind == Kind::quiet) return;
  if (streak.look != look_) streak = {.look = look_};
  if (!is_poll(operation, is_met)) return note_progress();
  if (streak.count == 0) {
    streak.start = Clock::now();
    const std::lock_guard lock(mutex_);
    ++pollers_;
  }
  const ExpectedRace with_peers{};
  const std::span<const std::byte> bytes = polled_bytes(operation);
  if (!streak.add({mix(operation.at.packed(), static_cast<std::uint64_t>(operation.pe)),
                   mix(0, {reinterpret_cast<const char*>(bytes.data()), bytes.size()})}))
    return note_progress();
  if (timeout_) judge();
  runtime::Census& census = *runtime::census;
  if (streak.repeats > 0 && census.wants_this_thread())
    census.note_this_thread(describe(operation));
  if (streak.measured_since) streak.left_at = cpu_time(CLOCK_THREAD_CPUTIME_ID);
}

void PollWatch::note_progress() {
  const bool has_polled = streak.count != 0;
  if (has_polled) streak = {.look = streak.look};
  const std::lock_guard lock(mutex_);
  if (has_polled) --pollers_;
  if (pollers_ <= 0 && !Census::is_on() && is_looking_.exchange(false)) show_calls_(false);
}

void PollWatch::judge() {
  const Seconds half = timeout_.value_or(forever) / 2;
  const Clock::time_point now = Clock::now();
  if (now - streak.start < half || now - streak.window_start < window) return;
  const long switched = switches() - streak.switches_before;
  if (streak.measured_since && streak.work > switched * cost_of_switch) return note_progress();
  if (!streak.measured_since) streak.measured_since = now;
  streak.window_start = now;
  streak.switches_before += switched;
  streak.work = {};
  if (now - *streak.measured_since < half) return;
  if (find_stopped_in_debugger()) return note_progress();
  runtime::census.load()->begin(bootstrap::CensusCause::hang);
}

// Nothing for a lock, or for GPU memory.
std::span<const std::byte> PollWatch::polled_bytes(const Operation& poll) const {
  if (poll.kind == Kind::wait && !poll.at.on_device())
    return {router_.node().segments().address(poll.at), poll.bytes()};
  if (poll.local == nullptr || is_in_device_memory(router_, poll.local)) return {};
  return {static_cast<const std::byte*>(poll.local), poll.bytes()};
}

std::string PollWatch::describe(const Operation& poll) const {
  const void* const address = router_.node().segments()[poll.at.segment].start + poll.at.offset;
  if (poll.kind == Kind::lock) return concat("polling the lock at ", address);
  const std::string place = concat(address, poll.pe < 0 ? "" : concat(" of PE ", poll.pe));
  const std::span<const std::byte> bytes = polled_bytes(poll);
  if (bytes.empty() || bytes.size() > sizeof(std::int64_t))
    return concat("polling the ", poll.bytes(), " bytes at ", place);
  std::int64_t value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  const std::size_t unused = 8 * (sizeof value - bytes.size());
  return concat("polling the value at ", place, "; it is ", value << unused >> unused);
}

}  // namespace twill::observe
