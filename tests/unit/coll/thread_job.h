// A job on one node, whose PEs are threads. They see each other's memory at its own addresses, so
// ThreadSanitizer checks the order of their accesses.
#pragma once

#include <deque>
#include <functional>
#include <thread>

#include "coll/group.h"

namespace twill::coll {

struct ThreadPe {
  static constexpr std::size_t heap_size = 1 << 20;

  ThreadPe(int pe, const shm::Node& node, std::span<const int> node_of)
      : number(pe),
        everyone(0, 1, static_cast<int>(node_of.size())),
        router(pe, node, nullptr, false),
        bounds(node.segments()),
        slots(node, pe),
        site{router, bounds, slots, NodeMap(node_of)} {}

  std::span<std::int64_t> heap() const {
    return {reinterpret_cast<std::int64_t*>(router.node().segments().address({})),
            heap_size / sizeof(std::int64_t)};
  }

  int number;
  comm::PeSet everyone;
  comm::Router router;
  comm::Bounds bounds;
  Slots slots;
  Site site;
};

class ThreadJob {
 public:
  explicit ThreadJob(int pes) : node_of_(static_cast<std::size_t>(pes), 0) {
    for (int pe = 0; pe < pes; ++pe) {
      nodes_.emplace_back(pe, pes, ThreadPe::heap_size, 0, true, StaticData{});
      pes_.emplace_back(pe, nodes_.back(), node_of_);
    }
    for (shm::Node& node : nodes_) {
      for (const shm::Node& peer : nodes_) node.borrow_peer(peer);
    }
  }

  ThreadPe& operator[](std::size_t pe) { return pes_[pe]; }

  void run(const std::function<void(ThreadPe&)>& program) {
    comm::wait_policy.crowded = true;
    std::vector<std::thread> threads;
    for (ThreadPe& pe : pes_) threads.emplace_back(program, std::ref(pe));
    for (std::thread& thread : threads) thread.join();
    comm::wait_policy = {};
  }

 private:
  std::deque<shm::Node> nodes_;
  std::vector<int> node_of_;
  std::deque<ThreadPe> pes_;
};

}  // namespace twill::coll
