// Serves a worker while the program stays out of the library: it applies what peers send, and sends
// the batches that the program left open. A failure that it meets ends the job.
#pragma once

#include <atomic>
#include <thread>

#include "fabric/socket_watch.h"
#include "net/shift_limit.h"
#include "net/worker.h"

namespace twill::net {

// The program has yielded in a wait, and polls again as soon as it has a core.
inline constinit std::atomic<bool> program_awaits_core{false};

class ProgressThread {
 public:
  // Throws Error.
  explicit ProgressThread(Worker& worker);
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread() { stop(); }

  // The worker may still ring its bell, so the object must outlast the worker's use.
  void stop();
  // Once the process has other workers, their sockets cannot be told from this one's.
  void stop_watching_sockets() { watches_sockets_ = false; }

 private:
  class Shift;

  void run();
  void keep_out_of_the_way();
  bool claim_if_program_is_away(unsigned polls_before, std::chrono::nanoseconds second_look);

  Worker& worker_;
  WakeUps wake_ups_;
  ShiftLimit shift_limit_;
  fabric::SocketWatch sockets_;
  std::atomic<bool> watches_sockets_{true};
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace twill::net
