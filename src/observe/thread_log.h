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
  bool is_tallied;  // Its calls need nothing but counts and coarse time.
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

  Site& site_of(const Operation& operation);

  [[gnu::always_inline]] void begin(Site& site, Nanos now) {
    add_to(site.counts.calls, 1);
    poke(open_since_, now);
    poke(open_site_, &site);
  }

  [[gnu::always_inline]] void count_transfer(Site& site, const shm::Node& node, int pe,
                                             std::size_t bytes) {
    Traffic& traffic = traffic_[static_cast<unsigned>(pe)];
    add_to(site.counts.bytes, bytes);
    add_to(traffic.calls, 1);
    add_to(traffic.bytes, bytes);
    add_to(
        sizes_[std::min<std::size_t>(std::bit_width(bytes == 0 ? 0 : bytes - 1), size_classes - 1)],
        1);
    if (!node.is_mapped(pe)) add_to(site.counts.fabric_calls, 1);
  }

  [[gnu::always_inline]] void end(Site& site, Nanos now) {
    poke<Site*>(open_site_, nullptr);
    if (now == open_since_) [[likely]]
      return;
    add_to(site.counts.nanos, static_cast<std::uint64_t>(now - open_since_));
    if (site.deserves_exact_time()) site.is_tallied = false;
  }

  void note_wait_for(int pe, std::uint64_t nanos) {
    add_to(traffic_[static_cast<unsigned>(pe)].nanos_waited, nanos);
  }

 private:
  friend class Tally;

  ThreadLog();
  static ThreadLog& adopt();
  // The call's own, or else the free one that it would get.
  [[gnu::always_inline]] Site& slot_for(Call call) {
    const std::uint64_t key =
        reinterpret_cast<std::uintptr_t>(call.caller) ^ reinterpret_cast<std::uintptr_t>(call.name);
    for (std::size_t slot = key * 0x9e3779b97f4a7c15 >> (64 - std::countr_zero(slots));;
         slot = (slot + 1) % slots) {
      Site& site = sites_[slot];
      if ((site.caller == call.caller && site.name == call.name) || site.name == nullptr) [[likely]]
        return site;
    }
  }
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

// Counts and times a call until it is destroyed, if the call's site is one that is tallied.
class Tally {
 public:
  Tally() = default;
  [[gnu::always_inline]] explicit Tally(Call call) { begin(call); }
  [[gnu::always_inline]] Tally(Call call, const shm::Node& node, int pe, std::size_t bytes) {
    if (begin(call)) log_->count_transfer(*site_, node, pe, bytes);
  }
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  [[gnu::always_inline]] ~Tally() {
    if (site_ != nullptr) log_->end(*site_, coarse_time.load(std::memory_order_relaxed));
  }

  [[gnu::always_inline]] bool begin(Call call) {
    log_ = ThreadLog::own;
    if (log_ == nullptr) [[unlikely]]
      return false;
    Site& site = log_->slot_for(call);
    if (!site.is_tallied) [[unlikely]]
      return false;
    site_ = &site;
    log_->begin(site, coarse_time.load(std::memory_order_relaxed));
    return true;
  }
  explicit operator bool() const { return site_ != nullptr; }

 private:
  ThreadLog* log_ = nullptr;
  Site* site_ = nullptr;
};

}  // namespace twill::observe
