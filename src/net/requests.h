// What callers hand to a worker, and keep while it is under way.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "net/transfers.h"

namespace twill::net {

// Whether a call waits until its local buffer is free or filled, or leaves that to quiet.
enum class Mode : std::uint8_t { blocking, nonblocking };

// Unless it is done, the caller makes progress and calls again.
enum class Status : std::uint8_t { done, refused, waiting };

// The peers that a flush must look at, each with its latest ticket. The worker's lock guards all
// but `any`.
//
// Invariant: a peer leaves only when it is quiet, and no entry moves to a later place. So a thread
// that goes from the last to the first misses none, whatever others do while it waits.
class TouchedPeers {
 public:
  bool any() const { return any_.load(std::memory_order_acquire); }
  std::size_t size() const { return count_; }
  Awaited& operator[](std::size_t place) { return list_[place]; }
  bool contains(const Peer& peer) const {
    return peer.ordinal() < room_ && is_listed_[peer.ordinal()] != 0;
  }

  // False if it would have to allocate.
  bool try_add(Peer& peer) {
    if (peer.ordinal() >= room_) [[unlikely]]
      return false;
    if (is_listed_[peer.ordinal()] == 0) [[unlikely]] {
      is_listed_[peer.ordinal()] = 1;
      list_[count_++] = {&peer, {}};
    }
    any_.store(true, std::memory_order_relaxed);
    return true;
  }
  void add(Peer& peer) {
    if (try_add(peer)) return;
    room_ = 2 * peer.ordinal();
    list_.resize(room_);
    is_listed_.resize(room_);
    try_add(peer);
  }

  // A lone peer keeps its entry, which it will mostly need again.
  void forget_quiet() {
    if (count_ == 1) [[likely]]
      return any_.store(!list_[0].peer->ordering.is_quiet(), std::memory_order_release);
    forget_if([](const Peer& peer) { return peer.ordering.is_quiet(); });
  }
  template <typename Done>
  void forget_if(const Done& is_done) {
    std::size_t kept = 0;
    for (const Awaited& entry : std::span(list_).first(count_)) {
      if (is_done(*entry.peer)) {
        is_listed_[entry.peer->ordinal()] = 0;
      } else {
        list_[kept++] = entry;
      }
    }
    count_ = kept;
    any_.store(kept != 0, std::memory_order_release);
  }
  // Also frees the memory.
  void clear() {
    list_ = std::vector<Awaited>();
    is_listed_ = std::vector<std::uint8_t>();
    count_ = room_ = 0;
    any_ = false;
  }

 private:
  std::vector<Awaited> list_;
  std::vector<std::uint8_t> is_listed_;  // By ordinal.
  std::size_t count_ = 0;
  std::size_t room_ = 0;  // In both.
  std::atomic<bool> any_{false};
};

// What a worker needs to know of a context.
struct ContextState {
  bool in_session() const { return batch_session.load(std::memory_order_relaxed); }

  bool keeps_to_routes = false;  // Its operations earn no PE a direct connection.
  std::atomic<bool> batch_session{false};
  TouchedPeers touched;
};

// What the caller knows of the operations that follow.
enum class Pace : std::uint8_t {
  unknown,
  more_follow,  // A small get waits for them in a batch.
  by_message,   // It leaves at once, and does not wait for a connection.
};

// A put, a get or an atomic that may take several steps. Sizes are not 0, but for a signal's data.
struct Access {
  enum class Kind : std::uint8_t { put, get, atomic };

  // An aggregate would be cleared first, with a string instruction that is slow to start.
  Access(Kind its_kind, ContextState& its_context, int target, Location there,
         std::span<std::byte> here, Mode its_mode = Mode::nonblocking)
      : kind(its_kind),
        context(its_context),
        pe(target),
        remote(there),
        local(here),
        mode(its_mode) {}

  Kind kind;
  ContextState& context;
  int pe;
  Location remote;
  std::span<std::byte> local;  // Of an atomic: for its result, if it fetches.
  Mode mode;
  Pace pace = Pace::unknown;
  Atomic atomic{};
  std::optional<Location> flag;  // Of a put with a signal, which `atomic` then describes.
  EntryKind entry = EntryKind::put;
  const Blocks* blocks = nullptr;  // Of a strided put. `local` is the first.

  // --- How far it has come, which only the Dispatcher and its DirectPosts change.
  enum class Step : std::uint8_t {
    find_way,
    ask_admission,
    take_admission,
    choose,
    add_entries,
    greet,
    meet_rails,
    clear_way,
    announce,
    post,
    choose_signal,
    add_signal,
    post_atomic,
    done,
  };
  enum class Departure : std::uint8_t { now, later, with_flag };
  enum class Answer : std::uint8_t { optional, wanted, if_quiet_is_likely, unless_one_comes };

  bool is_striped() const {
    return protocol == Protocol::striped_write || protocol == Protocol::striped_read;
  }
  bool is_announced(const ProtocolTable& table) const {
    return protocol == Protocol::announced_write ||
           (protocol == Protocol::striped_write && table.may_tear());
  }
  // Whether it is, or ends with, an atomic that the provider runs.
  bool is_for_provider(const ProtocolTable& table) const {
    return (kind == Kind::atomic || flag) &&
           table.provider_runs_atomics(flag.value_or(remote).segment);
  }
  Step step_after_data() const { return flag ? Step::choose_signal : Step::done; }
  void await_batches() { awaited = {way.peer, way.peer->ordering.batches_so_far()}; }

  Step step = Step::find_way;
  Way way{};
  Awaited awaited{};  // Before the next step.
  Protocol protocol = Protocol::none;
  Departure departure = Departure::now;
  Answer answer = Answer::wanted;
  std::size_t added = 0;  // Bytes, or blocks.
  std::uint64_t admitted_before = 0;
  std::optional<Transfer> transfer;
  std::vector<Stripe> stripes;
  PeerOrdering::Ticket buffer_free{};
};

struct CollectiveSend {
  int pe;
  OutgoingCollective rest;
  bool is_sent = false;
};

// What a flush waits for.
enum class FlushGoal : std::uint8_t {
  free_sources,
  delivery,
  last_contact,  // Delivery, and a peer that has only been written to or read learns of this
                 // worker.
  credits,       // Delivery, also of what the provider has sent by itself.
};

}  // namespace twill::net
