// The thread that serves peers and sends batches while the PE stays out of the library.
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "base/signals.h"
#include "comm/engine.h"
#include "fabric/socket_watch.h"

namespace twill::comm {
namespace {

using namespace std::chrono_literals;

// Each look takes some microseconds from the PE, whose core the helper usually shares.
constexpr auto look_interval = 2ms;
constexpr auto second_look_delay = 200us;
constexpr auto shortest_nap = 100us;
constexpr auto retry_interval = 1ms;
constexpr auto idle_interval = 250ms;

enum class Woken : std::uint8_t { by_time, by_bell, by_event };

// The time is under a second.
Woken sleep_on(int bell, int event, std::chrono::nanoseconds time) {
  std::array<pollfd, 2> events{{{bell, POLLIN, 0}, {event, POLLIN, 0}}};
  const timespec limit{0, time.count()};
  if (ppoll(events.data(), events.size(), &limit, nullptr) <= 0) return Woken::by_time;
  if (events[0].revents == 0) return Woken::by_event;
  eventfd_t rings = 0;
  eventfd_read(bell, &rings);
  return Woken::by_bell;
}

// Setting it also silences it.
void set_alarm(int alarm) {
  const itimerspec once{{}, {0, std::chrono::nanoseconds(look_interval).count()}};
  timerfd_settime(alarm, 0, &once, nullptr);
}

}  // namespace

void Engine::start_helper() {
  UniqueFd alarm(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  if (!alarm) throw_system_error("cannot create an event for the helper thread");
  const Guard guard(lock_);
  alarm_ = std::move(alarm);
  const BlockedSignals blocked(Faults::handled);
  helper_ = std::thread([this] { run_helper(); });
}

// A PE that keeps polling keeps the time itself, and is left alone. In a large job, one PE's
// interruption would hold up everybody's collective.
void Engine::put_off_helper() {
  const Clock::time_point now = Clock::now();
  if (!alarm_ || now - last_put_off_ < look_interval / 2) return;
  last_put_off_ = now;
  set_alarm(alarm_.get());
  if (now - last_tick_ >= look_interval) tick();
}

void Engine::stop_helper() {
  if (!helper_.joinable()) return;
  stopping_ = true;
  lock_.ring();
  helper_.join();
}

void Engine::run_helper() {
  pthread_setname_np(pthread_self(), "twill-helper");
  while (!stopping_) {
    const auto polls = [&] { return polls_.load(std::memory_order_relaxed); };
    unsigned before = polls();
    set_alarm(alarm_.get());
    if (sleep_on(lock_.bell(), alarm_.get(), idle_interval) != Woken::by_event) continue;
    tick_due_.store(true, std::memory_order_relaxed);
    if (lock_.is_held_by_program()) continue;
    if (polls() != before) {
      before = polls();
      sleep_on(lock_.bell(), -1, second_look_delay);
    }
    if (before == polls() && lock_.claim()) serve_while_claimed();
  }
}

// Only the provider's own descriptor tells of all work. With any other, each stir is followed by
// naps that grow longer.
void Engine::serve_while_claimed() {
  fabric::SocketWatch sockets(endpoint_.socket_addresses(), settings_.my_pe);
  const bool exact = endpoint_.wait_fd() >= 0;
  for (std::chrono::nanoseconds nap = shortest_nap; !stopping_;) {
    auto held = lock_.lock_as_helper();
    if (!held) return;
    bursts_.end_run();
    tick();
    progress();
    const bool busy = messenger_.has_retries() || !announced_.empty() ||
                      operations_.in_use() > Messenger::receive_buffers;
    // Asking the provider may land more.
    if (!endpoint_.may_sleep() || messenger_.read_rings()) continue;
    if (nap >= retry_interval / 2) sockets.refresh();
    held.unlock();
    const int fd = exact ? endpoint_.wait_fd() : sockets.fd();
    const std::chrono::nanoseconds longest = busy || fd < 0 ? retry_interval : idle_interval;
    const bool undisturbed =
        sleep_on(lock_.bell(), fd, exact ? longest : std::min(nap, longest)) == Woken::by_time;
    nap = undisturbed ? std::min(2 * nap, longest) : shortest_nap;
    if (!undisturbed) sockets.clear();
  }
}

}  // namespace twill::comm
