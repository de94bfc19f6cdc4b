// One thread's call sites and counts.
//
// Invariant: only its thread writes a log, and nothing in it moves. So any thread can read it with
// no lock, even if the owner has crashed in the middle of a call.
#pragma once

#include <bit>

#include "base/sparse_table.h"
#include "observe/clocks.h"
#include "observe/operation.h"
#include "observe/record.h"

namespace twill::observe {

template <typename Word>
[[gnu::always_inline]] inline Word peek(const Word& word) {
  return __atomic_load_n(&word, __ATOMIC_RELAXED);
}

template <typename Word>
[[gnu::always_inline]] inline void poke(Word& word, Word value) {
  __atomic_store_n(&word, value, __ATOMIC_RELAXED);
}

[[gnu::always_inline]] inline void add_to(std::uint64_t& counter, std::uint64_t amount) {
  poke(counter, peek(counter) + amount);
}

struct alignas(64) Site {
  // Reading the clock takes longer than most calls on a node, so it is for the first and the slow.
  bool deserves_exact_time() const {
    return counts.calls < 256 || counts.nanos > counts.calls * 4000;
  }

  const char* name;  // Null in a free slot. It is set last.
  const void* caller;
  Counts counts;
  Kind kind;
  bool is_blocking;
  bool is_wrapper;  // Then it only stands for the sites beyond.
};

class ThreadLog {
 public:
  static constexpr std::size_t slots = 1 << 14;

  // A thread that has ended leaves its log to the next.
  [[gnu::always_inline]] static ThreadLog& of_this_thread() {
    return own != nullptr ? *own : adopt();
  }
  // Adds the sites and counts of all threads to the record, and makes its events refer to those.
  static void collect(Record& record, Nanos now);

  std::uint32_t number() const { return number_; }
  std::uint32_t slot_of(const Site& site) const {
    return static_cast<std::uint32_t>(&site - &sites_[0]);
  }

  [[gnu::always_inline]] Site& site_of(const Operation& operation) {
    Site& site = sites_[first_slot(operation.call)];
    if (site.caller == operation.call.caller && site.name == operation.call.name &&
        !site.is_wrapper) [[likely]]
      return site;
    return search(operation.call, operation.kind, operation.mode == comm::Mode::blocking);
  }

  [[gnu::always_inline]] void begin(Site& site, const Operation& operation, const shm::Node& node,
                                    Nanos now) {
    const std::size_t bytes = operation.kind == Kind::wait ? 0 : operation.bytes();
    add_to(site.counts.calls, 1);
    if (bytes != 0) add_to(site.counts.bytes, bytes);
    if (is_transfer(operation.kind)) {
      Traffic& traffic = traffic_[static_cast<unsigned>(operation.pe)];
      add_to(traffic.calls, 1);
      add_to(traffic.bytes, bytes);
      add_to(sizes_[std::min<std::size_t>(std::bit_width(bytes == 0 ? 0 : bytes - 1),
                                          size_classes - 1)],
             1);
      if (!node.is_mapped(operation.pe)) add_to(site.counts.fabric_calls, 1);
    }
    poke(open_since_, now);
    poke(open_site_, &site);
  }

  [[gnu::always_inline]] void end(Site& site, Nanos now) {
    poke<Site*>(open_site_, nullptr);
    if (now != open_since_)
      add_to(site.counts.nanos, static_cast<std::uint64_t>(now - open_since_));
  }

  void note_wait_for(int pe, std::uint64_t nanos) {
    add_to(traffic_[static_cast<unsigned>(pe)].nanos_waited, nanos);
  }

 private:
  ThreadLog();
  static ThreadLog& adopt();
  static std::size_t first_slot(Call call) {
    const std::uint64_t key =
        reinterpret_cast<std::uintptr_t>(call.caller) ^ reinterpret_cast<std::uintptr_t>(call.name);
    return key * 0x9e3779b97f4a7c15 >> (64 - std::countr_zero(slots));
  }
  Site& search(Call call, Kind kind, bool is_blocking);
  Site& find_or_add(Call call, Kind kind, bool is_blocking);

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local ThreadLog* own = nullptr;

  SparseTable<Site> sites_{slots};  // Open addressing.
  SparseTable<Traffic> traffic_;    // By PE.
  Site* open_site_ = nullptr;
  Nanos open_since_ = 0;
  SizeCounts sizes_{};
  std::size_t site_count_ = 0;
  std::uint32_t number_ = 0;
  std::atomic<bool> is_in_use_{true};
  ThreadLog* older_ = nullptr;
};

}  // namespace twill::observe
