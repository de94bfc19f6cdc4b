// Sends each operation by the way that its target needs: mapped memory, the fabric or the device
// path. PE numbers are the job's, arguments have been checked, and sizes may be 0.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "base/thread_sanitizer.h"
#include "comm/call.h"
#include "comm/device_path.h"
#include "comm/remote_access.h"
#include "shm/copy.h"
#include "shm/node.h"

namespace twill::comm {

// Work that goes on in the waits of a thread which has set has_chores.
class Chore {
 public:
  virtual ~Chore() = default;
  // It waits for no PE's call, and runs none of the program's code. Returns whether all is done.
  virtual bool carry_on() = 0;
};

class Router {
 public:
  // `workers` is null in a job that needs no fabric. With `split_paths` some peer has its heap
  // mapped and its globals on the fabric.
  Router(int my_pe, const shm::Node& node, Workers* workers, bool split_paths)
      : my_pe_(my_pe), node_(node), workers_(workers), split_paths_(split_paths) {}

  int my_pe() const { return my_pe_; }
  const shm::Node& node() const { return node_; }
  Workers* workers() const { return workers_.load(std::memory_order_acquire); }
  // A device heap may bring the fabric to a job that had none.
  void set_workers(Workers* workers) { workers_.store(workers, std::memory_order_release); }
  DevicePath* device() const { return device_.load(std::memory_order_acquire); }
  void set_device(DevicePath* device) { device_.store(device, std::memory_order_release); }
  void add_chore(Chore& chore) { chores_.push_back(&chore); }
  void remove_chore(Chore& chore) { std::erase(chores_, &chore); }

  void put(Context& context, Location to, const void* from, std::size_t size, int pe,
           Mode mode) const {
    if (size == 0) return;
    if (on_device(to, from)) [[unlikely]]
      return device()->put(context, to, from, size, pe, mode);
    if (std::byte* const mapped = node_.pointer(to, pe)) {
      tsan::release();
      return shm::copy(mapped, from, size);
    }
    remote::put(*workers(), context, to, from, size, pe, mode);
  }

  void get(Context& context, void* to, Location from, std::size_t size, int pe, Mode mode) const {
    if (size == 0) return;
    if (from.segment == SegmentId::constants) [[unlikely]]
      pe = my_pe_;
    if (on_device(from, to)) [[unlikely]]
      return device()->get(context, to, from, size, pe, mode);
    const std::byte* const mapped = node_.pointer(from, pe);
    if (mapped == nullptr) return remote::get(*workers(), context, to, from, size, pe, mode);
    shm::copy(to, mapped, size);
    shm::order_loads();
    tsan::acquire();
  }

  // `result` is null for an atomic that does not fetch, whose mode is nonblocking.
  void atomic(Context& context, Location at, const Atomic& atomic, void* result, int pe,
              Mode mode) const {
    if (at.segment == SegmentId::constants) [[unlikely]]
      pe = my_pe_;
    if (on_device(at, result)) [[unlikely]]
      return atomic_with_device(context, at, atomic, result, pe, mode);
    if (provider_runs_atomics(at.segment)) [[unlikely]]
      return atomic_by_provider(context, at, atomic, result, pe, mode);
    if (std::byte* const mapped = node_.pointer(at, pe)) {
      tsan::release();
      const std::uint64_t old = execute(atomic, mapped);
      tsan::acquire();
      if (result != nullptr) store_word(result, old, atomic.size);
      return;
    }
    remote::atomic(*workers(), context, at, atomic, result, pe, mode);
  }

  bool provider_runs_atomics(SegmentId segment = SegmentId::heap) const {
    return workers() != nullptr && workers()->network().protocols().provider_runs_atomics(segment);
  }
  std::uint64_t fetch(Context& context, Location at, const Atomic& atomic, int pe) const;
  void put_signal(Context& context, Location to, const void* from, std::size_t size, Location flag,
                  const Atomic& signal, int pe, Mode mode) const;

  // Both return once the local buffer is free or filled.
  void put_blocks(Context& context, Location to, const void* from, Blocks blocks, int pe) const;
  void get_blocks(Context& context, void* to, Location from, Blocks blocks, int pe) const;

  bool crosses_fabric(Location at, const void* local, int pe) const {
    return !on_device(at, local) && node_.pointer(at, pe) == nullptr;
  }

  // Only completion orders operations that take different paths.
  bool fence_is_quiet() const { return split_paths_ || device() != nullptr; }
  void fence(Context& context) const;
  void quiet(Context& context) const {
    if (device() != nullptr) [[unlikely]]
      device()->complete(context);
    if (context.touched.any()) [[likely]]
      remote::quiet(*workers(), context);
    shm::complete_stores();
  }
  // One look at a quiet, as remote::try_flush describes.
  bool try_quiet(Context& context, std::size_t& asked) const;
  void quiet_pes(Context& context, std::span<const int> pes) const;
  // In place of quiet, after puts and a fence whose targets learn of them by a message.
  void release_sources(Context& context) const {
    if (context.touched.any()) remote::release_sources(*workers(), context);
  }

  // Between local buffers, which may be in device memory.
  void copy_local(void* to, const void* from, std::size_t size) const {
    if (size == 0) return;
    if (device() != nullptr) [[unlikely]]
      return device()->copy(to, from, size);
    shm::copy(to, from, size);
  }

  // For calls that a program may spin on: keeps traffic moving, and lets a crowded core go.
  void poll_or_yield() const;

  // Makes what a wait has seen visible to kernels too.
  void acquire() const {
    tsan::acquire();
    if (device() != nullptr) [[unlikely]]
      device()->acquire();
  }

  // Whether so many PEs should reach each other through gateways, rather than all connect.
  bool routes_among(std::size_t pes) const {
    if (workers() == nullptr) return false;
    const auto& routes = workers()->network().settings().routes;
    return routes && routes->suits(pes);
  }

  // Whether a word that a peer puts may be seen half written. Waits then use look_at_whole.
  bool may_tear() const {
    return workers() != nullptr && workers()->network().protocols().may_tear();
  }
  // Returns what `look` does, or false while a write is landing on these symmetric bytes.
  template <typename Look>
  bool look_at_whole(const void* words, std::size_t size, const Look& look) const {
    const auto range =
        net::WriteMarker::of(node_.segments().locate(words).value_or(Location{}), size);
    return with_lock(workers()->shared(),
                     [&](net::Worker& worker) { return !worker.is_landing(range) && look(); });
  }

  // `describe` returns a Wait.
  template <typename Done, typename Describe>
  void await(const Done& done, const Describe& describe) const {
    do_chores();
    if (done()) return;
    Waiter waiter;
    if (workers() == nullptr) {
      do {
        waiter.pause(describe);
        do_chores();
      } while (!done());
      return;
    }
    for (workers()->flush(); workers()->poll(), !done(); do_chores())
      waiter.pause_after_poll(describe);
  }

  // The same, where `done` polls the fabric itself.
  template <typename Done, typename Describe>
  void await_polling(const Done& done, const Describe& describe) const {
    for (Waiter waiter; do_chores(), !done();) waiter.pause_after_poll(describe);
  }

  // For each of the program's waits on its own memory or in a collective.
  void count_wait() const {
    if (workers() != nullptr) workers()->shared().count_wait();
  }

  // As await, for a test of one symmetric word in host memory, which it makes on the whole word.
  template <typename Word, typename Holds, typename Describe>
  void await_word(const Word* word, const Holds& holds, const Describe& describe) const {
    // Apart, so that the loop on a node stays a few instructions in registers.
    if (!may_tear()) return await(holds, describe);
    await([&] { return holds() && look_at_whole(word, sizeof *word, holds); }, describe);
  }

 private:
  void do_chores() const {
    if (has_chores) [[unlikely]]
      carry_on_chores();
  }
  [[gnu::cold]] void carry_on_chores() const;
  bool on_device(Location at, const void* local) const {
    DevicePath* const path = device();
    if (path == nullptr) [[likely]]
      return false;
    return at.on_device() || (local != nullptr && path->is_device(local));
  }
  void atomic_with_device(Context& context, Location at, const Atomic& atomic, void* result, int pe,
                          Mode mode) const;
  void atomic_by_provider(Context& context, Location at, const Atomic& atomic, void* result, int pe,
                          Mode mode) const;

  int my_pe_;
  const shm::Node& node_;
  std::atomic<Workers*> workers_;
  bool split_paths_;
  std::atomic<DevicePath*> device_{nullptr};
  std::vector<Chore*> chores_;
};

}  // namespace twill::comm
