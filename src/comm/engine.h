// All traffic over the fabric. An operation goes directly, by FI_RMA or FI_ATOMIC, or in a message
// that the target's CPU applies. Small operations to one peer always take effect in program order.
//
// engine.cc routes operations, direct.cc posts the direct ones, progress.cc completes them,
// letters.cc carries mail, helper.cc stands in for a PE that is busy elsewhere, and departure.cc
// ends the traffic.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/options.h"
#include "comm/context.h"
#include "comm/engine_lock.h"
#include "comm/messenger.h"

namespace twill::comm {

class Engine {
 public:
  struct Settings {
    int my_pe = 0;
    int job_size = 1;
    bool many_threads = false;
    bool batch = true;
    Seconds timeout{};
  };

  // Throws Error.
  Engine(fabric::Choice choice, const Segments& segments, const Settings& settings);
  ~Engine() { stop_helper(); }

  // Set-up. Once the helper has started, `with_endpoint` is the way to the endpoint.
  fabric::RemoteRegion expose(SegmentId segment);
  void set_remote_regions(SegmentId segment, std::vector<fabric::RemoteRegion> by_pe);
  // Lets transfers use registered local memory in place.
  void add_local_region(std::span<const std::byte> bytes, void* descriptor);
  void set_device_server(DeviceServer* server);
  template <typename Use>
  auto with_endpoint(const Use& use) {
    const Guard guard(lock_);
    return use(endpoint_);
  }
  const fabric::Choice& choice() const { return endpoint_.choice(); }
  const fabric::Traits& traits() const { return endpoint_.traits(); }
  void start_helper();
  void stop_helper();
  void admit_any_thread() { lock_.admit_any_thread(); }

  // Sizes are not 0. A segment with no remote regions is reached by messages.
  void put(Context& context, Location to, const void* from, std::size_t size, int pe, Mode mode);
  void get(Context& context, void* to, Location from, std::size_t size, int pe, Mode mode);
  // `result` is null for an atomic that does not fetch.
  void atomic(Context& context, Location at, const Atomic& atomic, void* result, int pe, Mode mode);
  void put_signal(Context& context, Location to, const void* from, std::size_t size, Location flag,
                  const Atomic& signal, int pe, Mode mode);

  // The blocks of one call are a burst for certain. Quiet completes the gets.
  void put_blocks(Context& context, Location to, const std::byte* from, Blocks blocks, int pe);
  void get_blocks(Context& context, std::byte* to, Location from, Blocks blocks, int pe);

  // These go in messages that leave at once, and do not wait for a connection. Quiet completes
  // them.
  void put_by_message(Context& context, Location to, std::span<const std::byte> data, int pe,
                      EntryKind kind = EntryKind::put);
  void get_by_message(Context& context, std::span<std::byte> data, Location from, int pe);

  void fence(Context& context);
  void quiet(Context& context);
  void quiet_pes(const Context& context, std::span<const int> pes);
  // Waits until the sources of the context's puts are free, and forgets them. The context is one
  // thread's, and all its other operations are complete.
  void release_sources(Context& context);
  // Completes everything, mail included.
  void drain();
  // Those that the end of the traffic connects to.
  std::vector<int> known_pes() const;
  // Peers may close from now on, so that their silence and their resets are no failures.
  void expect_departures();
  // Collective, once all PEs have drained. Afterwards nothing is unread or on its way here.
  void come_to_rest(const std::function<void()>& barrier);

  // A long body arrives in pieces, each a letter with the same heading. It is free on return.
  void send_mail(int pe, Draft letter);
  // The oldest letter from `pe` under `key`. Polls once if there is none yet.
  bool take_mail(int pe, std::uint64_t key, Letter& letter);

  // Whether a word that a peer puts may be seen half written.
  bool may_tear() const { return traits().landing != fabric::Landing::whole_words; }
  // Returns what `look` does; or false, and does not call it, while a write is landing on `words`.
  template <typename Look>
  bool look_at_whole(Location words, std::size_t size, const Look& look) {
    const std::lock_guard guard(lock_);
    return !messenger_.is_being_written(WriteMarker::of(words, size)) && look();
  }

  // Makes progress for a caller that waits or tests.
  void poll();
  // Sends the open batches now.
  void flush();

 private:
  using Guard = std::unique_lock<EngineLock>;
  enum class Route : std::uint8_t { direct, message, batch };

  struct Ticket {
    Peer* peer;
    std::uint64_t operations;
    std::uint64_t batches;
    bool done() const {
      return peer->pending.done_through(operations) && peer->batches_applied >= batches;
    }
  };

  struct LocalRegion {
    std::span<const std::byte> bytes;
    void* descriptor;
  };

  // engine.cc
  Peer& touch(Context& context, int pe);
  template <typename Add>
  bool join_batch(const Context& context, int pe, Room room, const Add& add);
  Route route_small(const Context& context, Peer& peer, bool fetches);
  Route make_room(Guard& guard, Peer& peer, Room room, Route route);
  // The answer to a lone message lets later operations go directly again.
  void finish(Peer& peer, Route route, Messenger::Answer answer = Messenger::Answer::wanted);
  void put_slowly(Context& context, int pe, Location to, std::span<const std::byte> data,
                  Mode mode);
  void get_slowly(Context& context, int pe, std::span<std::byte> data, Location from, Mode mode);
  void atomic_slowly(Context& context, int pe, Location at, const Atomic& atomic, void* result,
                     Mode mode);
  void write_messages(Guard& guard, Peer& peer, Location to, std::span<const std::byte> data,
                      EntryKind kind);
  void read_messages(Guard& guard, Peer& peer, std::span<std::byte> data, Location from);
  bool is_short(std::size_t size) const;
  bool needs_messages(Guard& guard, Peer& peer, Location to, std::span<const std::byte> data);
  void finish_lone(Peer& peer);

  // direct.cc
  bool is_exposed(SegmentId segment) const { return !remote_[index_of(segment)].empty(); }
  fabric::Target target(Location at, const Peer& peer) const;
  std::optional<void*> descriptor_of(std::span<const std::byte> bytes) const;
  bool is_on_device(std::span<const std::byte> bytes) const;
  template <typename Post>
  void post(Guard& guard, Peer& peer, const Post& attempt);
  Operation& new_operation(Guard& guard, Operation::Kind kind, Peer& peer, bool with_buffer);
  // Returns the operation to wait for before the caller's buffer is free, or 0.
  std::uint64_t write(Guard& guard, Peer& peer, Location to, std::span<const std::byte> data,
                      Mode mode);
  void announce(Guard& guard, Peer& peer, WriteMarker marker);
  void withdraw_announcements();
  void read(Guard& guard, Peer& peer, std::span<std::byte> data, Location from);
  void apply_atomic(Guard& guard, Peer& peer, Location at, const Atomic& atomic, void* result);
  void confirm_writes(Guard& guard, Peer& peer);

  // letters.cc. Both return false if the letter must go in a message.
  bool write_cell(Peer& peer, const Draft& letter);
  bool write_with_annex(Peer& peer, std::span<const std::byte> body, fabric::Piece cell);

  // progress.cc
  void progress();
  void complete(Operation& operation, std::size_t size);
  void fail_operation();
  void progress_while_waiting();
  void pause(Guard& guard, Waiter& waiter, Peer& peer);
  void await(Guard& guard, const Ticket& ticket);
  Ticket start_completing(Guard& guard, Peer& peer);
  void await_cpu_work(Guard& guard, Peer& peer);
  void complete_peers(Guard& guard, std::span<const int> pes);
  void tick();
  void audit(Clock::duration elapsed);

  // departure.cc
  void flush_connections();

  // helper.cc
  void put_off_helper();
  void run_helper();
  void serve_while_claimed();

  Settings settings_;
  const Segments& segments_;
  EngineLock lock_;
  // The provider holds pointers into the pools until the endpoint closes.
  BufferPool buffers_;
  OperationPool operations_;
  fabric::Endpoint endpoint_;
  Messenger messenger_;
  BurstDetector bursts_;
  std::size_t small_limit_;  // 0 with batching off.
  std::array<std::vector<fabric::RemoteRegion>, segment_count> remote_;
  std::vector<LocalRegion> local_;
  std::vector<Peer*> announced_;
  std::uint64_t fences_ = 0;
  std::uint64_t operations_at_poll_ = 0;
  unsigned posts_ = 0;
  bool departures_expected_ = false;
  Clock::time_point last_tick_;
  Clock::time_point last_put_off_;
  Clock::time_point last_audit_ = Clock::now();

  std::atomic<unsigned> polls_{0};
  std::atomic<bool> tick_due_{false};
  std::atomic<bool> stopping_{false};
  UniqueFd alarm_;  // Wakes the helper for its next look.
  std::thread helper_;
};

// A cut between the pieces of a transfer falls between words.
inline std::size_t piece_size(Location at, std::size_t left, std::size_t most) {
  return left <= most ? left : most - (at.offset + most) % sizeof(std::uint64_t);
}

// The way of nearly all operations in a stream. False if there is no open batch with room.
template <typename Add>
[[gnu::always_inline]] inline bool Engine::join_batch(const Context& context, int pe, Room room,
                                                      const Add& add) {
  constexpr std::uint64_t entries_between_polls = 2048;
  const std::lock_guard guard(lock_);
  if (!context.has_touched(pe)) return false;
  Peer& peer = messenger_.known_peer(pe);
  if (!peer.batch.fits(room)) return false;
  add(peer);
  bursts_.count(peer.streak);
  if (bursts_.operations() % entries_between_polls == 0) [[unlikely]]
    progress();
  return true;
}

[[gnu::always_inline]] inline void Engine::put(Context& context, Location to, const void* from,
                                               std::size_t size, int pe, Mode mode) {
  const std::span data(static_cast<const std::byte*>(from), size);
  const auto add = [&](Peer & peer) __attribute__((always_inline)) { peer.add_put(to, data); };
  if (size <= small_limit_ && join_batch(context, pe, Room::for_put(size), add)) return;
  put_slowly(context, pe, to, data, mode);
}

[[gnu::always_inline]] inline void Engine::get(Context& context, void* to, Location from,
                                               std::size_t size, int pe, Mode mode) {
  const std::span data(static_cast<std::byte*>(to), size);
  const auto add = [&](Peer & peer) __attribute__((always_inline)) { peer.add_get(data, from); };
  if (mode == Mode::nonblocking && size <= small_limit_ &&
      join_batch(context, pe, Room::for_get(size), add))
    return;
  get_slowly(context, pe, data, from, mode);
}

[[gnu::always_inline]] inline void Engine::atomic(Context& context, Location at,
                                                  const Atomic& atomic, void* result, int pe,
                                                  Mode mode) {
  const auto add = [&](Peer & peer) __attribute__((always_inline)) {
    peer.add_atomic(at, atomic, result);
  };
  if (mode == Mode::nonblocking &&
      join_batch(context, pe, Room::for_atomic(atomic, result != nullptr), add))
    return;
  atomic_slowly(context, pe, at, atomic, result, mode);
}

}  // namespace twill::comm
