#include "net/progress_thread.h"

#include "net/serving_thread.h"
#include "net/spare_core.h"

namespace twill::net {
namespace {

using namespace std::chrono_literals;
using Woken = WakeUps::Woken;

constexpr auto second_look_delay = 200us;
constexpr auto quick_second_look = 30us;
constexpr auto shortest_nap = 100us;
constexpr auto retry_interval = 1ms;
constexpr auto idle_interval = 250ms;
// For a provider that gives no sure sign of work.
constexpr auto blind_interval = 2ms;
// With such a provider, the thread polls this long between naps while it is a transfer's target.
constexpr auto burst_of_polls = 50us;
// After traffic it stays awake this long, if its core is spare.
constexpr auto longest_vigil = 3 * WakeUps::look_interval;

// By PE, if the thread is to watch the provider's sockets.
std::vector<fabric::SocketWatch::Address> socket_addresses(const Worker& worker) {
  const Network& network = worker.network();
  std::vector<fabric::SocketWatch::Address> addresses;
  if (worker.is_shared() && network.protocols().sleep() == fabric::Sleep::on_sockets) {
    for (int pe = 0; pe < network.settings().job_size; ++pe)
      addresses.push_back(network.field_of(pe, Field::address));
  }
  return addresses;
}

}  // namespace

ProgressThread::ProgressThread(Worker& worker)
    : worker_(worker), sockets_(socket_addresses(worker), worker.network().settings().my_pe) {
  const std::lock_guard lock(worker.lock());
  worker.set_wake_ups(&wake_ups_);
  thread_ = start_serving_thread("twill-progress", [this] { run(); });
}

void ProgressThread::stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  wake_ups_.ring_bell();
  thread_.join();
}

// The time from taking over a worker until its program polls again.
//
// A program that spins on its own memory calls the library only to send. So while traffic keeps
// coming that the program does not poll for, the shift outlasts those calls.
class ProgressThread::Shift {
 public:
  explicit Shift(ProgressThread& thread)
      : thread_(thread), worker_(thread.worker_), sockets_(thread.sockets_) {}

  // The worker is claimed.
  void work() {
    thread_.shift_limit_.begin_shift(worker_.waits());
    while (!thread_.stopping_) {
      if (worker_.lock().lock_if_claimed()) {
        serve();
      } else if (attention_ > 0 && !thread_.shift_limit_.try_end_shift(worker_.waits())) {
        stand_by();
      } else {
        return;
      }
    }
  }

 private:
  static constexpr int most_attention = 6;

  void serve() {
    std::unique_lock held(worker_.lock(), std::adopt_lock);
    if (worker_.polls() != polls_) core_.note_program();
    const std::uint64_t received_before = worker_.messages_received();
    const std::uint64_t posted_before = worker_.endpoint().operations_posted();
    const bool busy = worker_.serve();
    const bool stays_awake = keep_vigil(worker_.messages_received() != received_before);
    const bool may_sleep = !stays_awake && worker_.prepare_to_sleep();
    if (worker_.endpoint().operations_posted() != posted_before)
      thread_.shift_limit_.note_reply(worker_.waits());
    const std::uint64_t received = worker_.messages_received() - received_before;
    had_traffic_ = had_traffic_ || received != 0;
    polls_ = worker_.polls();
    if (!may_sleep) return;
    if (had_traffic_) nap_ = shortest_nap;
    // A search for new sockets takes long, and a busy worker's naps are short in any case.
    if (thread_.watches_sockets_ &&
        (had_traffic_ || busy ? sockets_.fd() < 0 : nap_ >= retry_interval / 2))
      sockets_.refresh();
    exact_fd_ = worker_.endpoint().wait_fd();
    if (std::exchange(had_traffic_, false)) {
      attention_ = std::min(2 * attention_ + 1, most_attention);
      held.release()->give_up_claim();
      longest_ = busy ? retry_interval : WakeUps::look_interval;
      // More than a lone message may have left some unread, of which a socket gives no new sign.
      awaits_next_ = !busy && !is_target_ && fd() >= 0 && received == 1;
      return;
    }
    held.unlock();
    // Nobody asks anything of a private worker that has not asked first.
    const bool must_look = (worker_.is_shared() || worker_.is_active()) && is_blind();
    sleep(busy ? retry_interval : must_look ? blind_interval : idle_interval);
  }

  // Returns whether to poll again at once. Waking costs more than serving does.
  bool keep_vigil(bool has_received) {
    const Clock::time_point time = now();
    is_target_ = (is_blind() || worker_.has_further_rails()) && worker_.is_target_of_transfers();
    if (has_received || is_target_) last_traffic_ = time;
    if (is_target_) nap_ = shortest_nap;
    if (is_target_ && time - woken_at_ < burst_of_polls) return true;
    if (!worker_.is_shared() || worker_.network().settings().crowded) return false;
    core_.look(time);
    return core_.is_spare() && time - last_traffic_ < longest_vigil;
  }

  bool is_blind() const {
    return fd() < 0 ||
           worker_.network().protocols().sleep() == fabric::Sleep::briefly_on_descriptor;
  }

  void stand_by() {
    if (!had_traffic_) std::exchange(awaits_next_, false) ? await_next_message() : sleep(longest_);
    if (worker_.polls() != polls_) send_tails();
    if (thread_.claim_if_program_is_away(polls_, quick_second_look)) return;
    --attention_;
    had_traffic_ = false;
    worker_.request_tick();
  }

  // A program that has polled may have ended with a stream, and be computing by now. Only a second
  // look would tell, and that takes longer than the message for each peer that this may waste.
  void send_tails() {
    WorkerLock& lock = worker_.lock();
    if (lock.is_held_by_program() || !lock.claim(thread_.wake_ups_) || !lock.lock_if_claimed())
      return;
    std::unique_lock held(lock, std::adopt_lock);
    worker_.send_tails();
    held.release()->give_up_claim();
  }

  int fd() const {
    return exact_fd_ >= 0 ? exact_fd_ : thread_.watches_sockets_ ? sockets_.fd() : -1;
  }

  // Only the provider's own descriptor tells of all work. With any other, each stir is followed by
  // naps that grow longer.
  void sleep(std::chrono::nanoseconds longest) {
    wake(thread_.wake_ups_.sleep(fd(),
                                 exact_fd_ >= 0 && !is_target_ ? longest : std::min(nap_, longest)),
         longest);
  }

  void await_next_message() {
    if (const Clock::time_point time = now(); time - alarm_set_at_ > WakeUps::look_interval / 2) {
      alarm_set_at_ = time;
      thread_.wake_ups_.set_alarm();
    }
    wake(thread_.wake_ups_.sleep_until_alarm(fd()), WakeUps::look_interval);
  }

  void wake(Woken woken, std::chrono::nanoseconds longest) {
    nap_ = woken == Woken::by_time ? std::min(2 * nap_, longest) : shortest_nap;
    had_traffic_ = woken == Woken::by_event;
    woken_at_ = now();
    if (had_traffic_) last_traffic_ = woken_at_;
    if (had_traffic_) sockets_.clear();
  }

  ProgressThread& thread_;
  Worker& worker_;
  fabric::SocketWatch& sockets_;
  int exact_fd_ = -1;
  std::chrono::nanoseconds nap_ = shortest_nap;
  std::chrono::nanoseconds longest_ = WakeUps::look_interval;
  unsigned polls_ = 0;  // When this thread last served.
  int attention_ = 0;   // Rises with traffic that it served, and falls when the program did.
  bool had_traffic_ = false;
  bool awaits_next_ = false;
  bool is_target_ = false;  // Of transfers that give no sign.
  Clock::time_point alarm_set_at_;
  Clock::time_point woken_at_;
  Clock::time_point last_traffic_;
  SpareCore core_;
};

void ProgressThread::run() {
  while (!stopping_) {
    const unsigned before = worker_.polls();
    wake_ups_.set_alarm();
    if (wake_ups_.sleep(wake_ups_.alarm(), idle_interval) != Woken::by_event) continue;
    keep_out_of_the_way();
    worker_.request_tick();
    shift_limit_.note_look(worker_.waits(), worker_.fetches());
    if (shift_limit_.is_patient() && worker_.polls() != before) continue;
    if (!worker_.lock().is_held_by_program() && claim_if_program_is_away(before, second_look_delay))
      Shift(*this).work();
    sockets_.close();
  }
}

// With dozens of PEs on a core, the looks of their progress threads would leave them no time.
void ProgressThread::keep_out_of_the_way() {
  constexpr std::chrono::nanoseconds longest_pause = 64ms;
  for (std::chrono::nanoseconds pause = WakeUps::look_interval;
       program_awaits_core.load(std::memory_order_relaxed) && !stopping_;
       pause = std::min(2 * pause, longest_pause)) {
    worker_.request_tick();
    wake_ups_.sleep(-1, pause);
  }
}

bool ProgressThread::claim_if_program_is_away(unsigned polls_before,
                                              std::chrono::nanoseconds second_look) {
  if (worker_.polls() != polls_before || worker_.lock().is_held_by_program()) {
    polls_before = worker_.polls();
    wake_ups_.sleep(-1, second_look);
  }
  return polls_before == worker_.polls() && worker_.lock().claim(wake_ups_);
}

}  // namespace twill::net
