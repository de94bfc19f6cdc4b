// SHMEM_CHECK=order: holds operations back, and delivers them in an order that the standard allows
// and programs do not expect.
//
// Invariant: no write is delivered before one that a fence has put ahead of it, for the same
// context and PE. The router's own fence lies between the two.
#pragma once

#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "observe/operation.h"

namespace twill::observe {

class LateDelivery {
 public:
  LateDelivery(const comm::Router& router, unsigned seed);

  // Delivers what the operation forces. Returns true if it holds the operation itself back.
  bool intercept(const Operation& operation);
  // Completes all that is held.
  void drain();
  void stop();

 private:
  struct Held {
    Operation operation;
    std::vector<std::byte> copy;  // Of a blocking put's source.
    std::uint64_t number;
    std::uint64_t fence;  // The number of its context's latest before it.
  };

  bool can_hold(const Operation& operation) const;
  void hold(const Operation& operation);
  template <typename Select>
  void deliver_if(const Select& is_due);
  void deliver_writes();
  void disorder(std::vector<Held>& due);
  void pause_if_overtaken(const Held& held);
  void serve();

  const comm::Router& router_;
  std::mutex mutex_;  // Guards what follows, and lasts through a delivery.
  std::mt19937_64 random_;
  std::vector<Held> held_;  // Oldest first.
  std::size_t copied_bytes_ = 0;
  Clock::time_point writes_due_ = Clock::time_point::max();
  std::uint64_t calls_ = 0;
  std::uint64_t reads_ = 0;
  std::uint64_t latest_visible_ = 0;  // The number of a call whose effect other PEs can see.
  std::uint64_t paused_for_ = 0;
  std::map<const comm::Context*, std::uint64_t> latest_fence_;
  std::map<const void*, std::uint64_t> times_overtaken_;  // By call site.
  std::atomic<bool> is_stopping_{false};
  std::thread thread_;
};

}  // namespace twill::observe
