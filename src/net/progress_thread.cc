#include "net/progress_thread.h"

#include <pthread.h>

#include "base/signals.h"
#include "fabric/socket_watch.h"
#include "net/failure.h"

namespace twill::net {
namespace {

using namespace std::chrono_literals;
using Woken = WakeUps::Woken;

constexpr auto second_look_delay = 200us;
constexpr auto shortest_nap = 100us;
constexpr auto retry_interval = 1ms;
constexpr auto idle_interval = 250ms;
// For a provider that gives no sure sign of work.
constexpr auto blind_interval = 2ms;

}  // namespace

ProgressThread::ProgressThread(Worker& worker) : worker_(worker) {
  const Network& network = worker.network();
  const std::lock_guard lock(worker.lock());
  worker.set_wake_ups(&wake_ups_);
  const fabric::Sleep sleep = network.capabilities().sleep;
  if (worker.is_shared() && worker.endpoint().wait_fd() < 0 &&
      (sleep == fabric::Sleep::on_sockets || sleep == fabric::Sleep::on_sockets_if_few)) {
    for (int pe = 0; pe < network.settings().job_size; ++pe)
      socket_addresses_.push_back(network.field_of(pe, Field::address));
  }
  const BlockedSignals blocked(Faults::handled);
  thread_ = std::thread([this] {
    try {
      run();
    } catch (const std::exception& error) {
      end_job_for(error, error.what());
    }
  });
}

void ProgressThread::stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  wake_ups_.ring_bell();
  thread_.join();
}

void ProgressThread::run() {
  pthread_setname_np(pthread_self(), "twill-progress");
  while (!stopping_) {
    unsigned before = worker_.polls();
    wake_ups_.set_alarm();
    if (wake_ups_.sleep(wake_ups_.alarm(), idle_interval) != Woken::by_event) continue;
    worker_.request_tick();
    if (worker_.lock().is_held_by_program()) continue;
    if (worker_.polls() != before) {
      before = worker_.polls();
      wake_ups_.sleep(-1, second_look_delay);
    }
    if (before == worker_.polls() && worker_.lock().claim(wake_ups_)) serve_while_claimed();
  }
}

// Only the provider's own descriptor tells of all work. With any other, each stir is followed by
// naps that grow longer.
void ProgressThread::serve_while_claimed() {
  const Network& network = worker_.network();
  fabric::SocketWatch sockets(socket_addresses_, network.settings().my_pe);
  for (std::chrono::nanoseconds nap = shortest_nap; !stopping_;) {
    if (!worker_.lock().lock_if_claimed()) return;
    std::unique_lock held(worker_.lock(), std::adopt_lock);
    const bool busy = worker_.serve();
    if (!worker_.may_sleep()) continue;
    if (nap >= retry_interval / 2 && watches_sockets_) sockets.refresh();
    const int exact = worker_.endpoint().wait_fd();
    held.unlock();

    const int fd = exact >= 0 ? exact : watches_sockets_ ? sockets.fd() : -1;
    // Nobody asks anything of a private worker that has not asked first.
    const bool is_blind =
        (worker_.is_shared() || worker_.is_active()) &&
        (fd < 0 || network.capabilities().sleep == fabric::Sleep::briefly_on_descriptor);
    const std::chrono::nanoseconds longest = busy       ? retry_interval
                                             : is_blind ? blind_interval
                                                        : idle_interval;
    const bool undisturbed =
        wake_ups_.sleep(fd, exact >= 0 ? longest : std::min(nap, longest)) == Woken::by_time;
    nap = undisturbed ? std::min(2 * nap, longest) : shortest_nap;
    if (!undisturbed) sockets.clear();
  }
}

}  // namespace twill::net
