#include "comm/engine.h"

#include <algorithm>

namespace twill::comm {
namespace {

using namespace std::chrono_literals;
using Answer = Messenger::Answer;

// One open batch for each peer, as far as 64 MiB go, and enough besides to keep a link busy.
std::size_t buffer_count(int job_size) {
  return std::min<std::size_t>(static_cast<std::size_t>(job_size) + 160, 4096);
}

}  // namespace

// An adapter posts an operation in far less time than TCP, so fewer are worth batching.
Engine::Engine(fabric::Choice choice, const Segments& segments, const Settings& settings)
    : settings_(settings),
      segments_(segments),
      lock_(settings.many_threads),
      buffers_(buffer_count(settings.job_size)),
      endpoint_(std::move(choice), settings.job_size),
      messenger_(endpoint_, buffers_, operations_, segments, settings.my_pe, settings.job_size),
      bursts_(traits().local_registration ? 10us : 50us),
      small_limit_(!settings.batch               ? 0
                   : traits().local_registration ? 256
                                                 : 4096) {}

fabric::RemoteRegion Engine::expose(SegmentId segment) {
  const Guard guard(lock_);
  const std::span<std::byte> bytes = segments_[segment].storage;
  if (bytes.empty()) return {};
  const fabric::Region region = endpoint_.register_memory(bytes, fabric::Exposure::remote_write);
  local_.push_back({bytes, region.descriptor});
  return region.remote;
}

void Engine::set_remote_regions(SegmentId segment, std::vector<fabric::RemoteRegion> by_pe) {
  const Guard guard(lock_);
  remote_[index_of(segment)] = std::move(by_pe);
  messenger_.set_status_regions(remote_[index_of(SegmentId::status)]);
}

void Engine::add_local_region(std::span<const std::byte> bytes, void* descriptor) {
  const Guard guard(lock_);
  local_.push_back({bytes, descriptor});
}

void Engine::set_device_server(DeviceServer* server) {
  const Guard guard(lock_);
  messenger_.set_device_server(server);
}

Peer& Engine::touch(Context& context, int pe) {
  if (!context.has_touched(pe)) {
    context.is_touched.resize(static_cast<std::size_t>(settings_.job_size));
    context.is_touched[static_cast<std::size_t>(pe)] = true;
    context.touched.push_back(pe);
    context.any_touched.store(true, std::memory_order_relaxed);
  }
  Peer& peer = messenger_.peer(pe);
  if (std::exchange(peer.fences_seen, fences_) != fences_) {
    peer.fenced_batches = peer.batches_sent + (peer.batch.is_open() ? 1 : 0);
    peer.fenced_operations = peer.atomics_pending != 0 ? peer.pending.issued() : 0;
  }
  return peer;
}

// The target's CPU stores a word at once, so that even a plain load never sees half of it.
bool Engine::is_short(std::size_t size) const {
  return may_tear() && size <= MessageRing::longest_message - sizeof(Header) - entry_word;
}

bool Engine::needs_messages(Guard& guard, Peer& peer, Location to,
                            std::span<const std::byte> data) {
  // Up to here, copying costs less than a round trip.
  constexpr std::size_t medium = 64 << 10;
  if (!is_exposed(to.segment)) return true;
  if (may_tear() && !peer.lane_there) {
    for (Waiter waiter; !messenger_.ping(peer); pause(guard, waiter, peer)) progress();
    await(guard, {&peer, 0, peer.batches_sent});
  }
  if (is_on_device(data)) return false;
  if (may_tear() && peer.lane_there == 0U) return true;
  return data.size() <= medium && (traits().landing == fabric::Landing::any_order ||
                                   peer.batches_applied < peer.fenced_batches);
}

// An answer costs the target a message. It saves a round trip if quiet or a direct write follows.
void Engine::finish_lone(Peer& peer) {
  const bool quiet_likely = ++peer.writes_since_quiet == peer.writes_before_quiet;
  const bool wanted =
      quiet_likely || peer.writes_unconfirmed || traits().landing != fabric::Landing::stream;
  finish(peer, Route::message, wanted ? Answer::wanted : Answer::optional);
}

Engine::Route Engine::route_small(const Context& context, Peer& peer, bool fetches) {
  if (!settings_.batch) return Route::direct;
  if (peer.batch.is_open() || context.batch_session.load(std::memory_order_relaxed)) {
    bursts_.count(peer.streak);
    return Route::batch;
  }
  return bursts_.opens_batch(peer.streak, fetches, Clock::now()) ? Route::batch : Route::direct;
}

// Returns the route, which changes if a fence has asked that this entry end its batch.
Engine::Route Engine::make_room(Guard& guard, Peer& peer, Room room, Route route) {
  for (Waiter waiter;;) {
    if (peer.batch.resume()) route = Route::message;
    if (peer.batch.fits(room)) return route;
    if (peer.batch.is_open()) {
      messenger_.close_batch(peer, Answer::optional);
      progress();
      continue;
    }
    if (messenger_.open_batch(peer)) return route;
    progress();
    pause(guard, waiter, peer);
  }
}

void Engine::finish(Peer& peer, Route route, Answer answer) {
  if (route == Route::message) messenger_.close_batch(peer, answer);
  if (route != Route::batch) bursts_.posted(Clock::now());
}

void Engine::put_slowly(Context& context, int pe, Location to, std::span<const std::byte> data,
                        Mode mode) {
  Guard guard(lock_);
  Peer& peer = touch(context, pe);
  if (data.size() <= small_limit_ || is_short(data.size())) {
    Route route = route_small(context, peer, false);
    if (route == Route::direct && is_short(data.size())) {
      make_room(guard, peer, Room::for_put(data.size()), Route::message);
      peer.batch.add_put(to, data.data(), data.size());
      const auto [start, end] = WriteMarker::of(to, data.size());
      const auto [first, last] = peer.lone_puts;
      peer.lone_puts = {last == 0 ? start : std::min(first, start), std::max(last, end)};
      return finish_lone(peer);
    }
    if (route == Route::direct && (peer.has_cpu_work() || !is_exposed(to.segment)))
      route = Route::message;
    if (route != Route::direct) {
      route = make_room(guard, peer, Room::for_put(data.size()), route);
      peer.add_put(to, data);
      return finish(peer, route);
    }
  }
  if (needs_messages(guard, peer, to, data))
    return write_messages(guard, peer, to, data, EntryKind::put);
  const std::uint64_t last = write(guard, peer, to, data, mode);
  finish(peer, Route::direct);
  if (mode == Mode::blocking) await(guard, {&peer, last, 0});
}

void Engine::get_slowly(Context& context, int pe, std::span<std::byte> data, Location from,
                        Mode mode) {
  Guard guard(lock_);
  Peer& peer = touch(context, pe);
  const bool small = data.size() <= small_limit_;
  if (small && mode == Mode::nonblocking && route_small(context, peer, true) == Route::batch) {
    const Route route = make_room(guard, peer, Room::for_get(data.size()), Route::batch);
    peer.add_get(data, from);
    return finish(peer, route);
  }
  const bool streams = traits().landing == fabric::Landing::stream;
  if ((small && peer.has_cpu_work()) || (streams && is_short(data.size())) ||
      !is_exposed(from.segment)) {
    read_messages(guard, peer, data, from);
    if (mode == Mode::blocking) await(guard, {&peer, 0, peer.batches_sent});
    return;
  }
  await_cpu_work(guard, peer);
  read(guard, peer, data, from);
  finish(peer, Route::direct);
  if (mode == Mode::blocking) await(guard, {&peer, peer.pending.issued(), 0});
}

void Engine::atomic_slowly(Context& context, int pe, Location at, const Atomic& atomic,
                           void* result, Mode mode) {
  Guard guard(lock_);
  Peer& peer = touch(context, pe);
  const bool fetch = result != nullptr;
  Route route = mode == Mode::blocking ? Route::direct : route_small(context, peer, fetch);
  // RxM applies an atomic as it polls, before the engine sees a batch that came earlier.
  if (route == Route::direct && traits().cpu_atomics &&
      traits().landing != fabric::Landing::stream && !peer.has_batches() && !at.on_device()) {
    apply_atomic(guard, peer, at, atomic, result);
    finish(peer, Route::direct);
    if (mode == Mode::blocking) await(guard, {&peer, peer.pending.issued(), 0});
    return;
  }
  if (route == Route::direct) route = Route::message;
  route = make_room(guard, peer, Room::for_atomic(atomic, fetch), route);
  peer.add_atomic(at, atomic, result);
  if (route == Route::message && !fetch) return finish_lone(peer);
  finish(peer, route);
  if (mode == Mode::blocking) await(guard, {&peer, 0, peer.batches_sent});
}

void Engine::put_signal(Context& context, Location to, const void* from, std::size_t size,
                        Location flag, const Atomic& signal, int pe, Mode mode) {
  Guard guard(lock_);
  Peer& peer = touch(context, pe);
  const std::span data(static_cast<const std::byte*>(from), size);
  // A copy at each end costs less than a second operation, well beyond the limit for batching.
  const bool one_message =
      size <= std::min(4 * small_limit_, message_capacity / 2) || is_short(size);
  std::uint64_t last = 0;
  if (!one_message && needs_messages(guard, peer, to, data)) {
    write_messages(guard, peer, to, data, EntryKind::put);
  } else if (!one_message) {
    last = write(guard, peer, to, data, mode);
    if (!traits().ordered) await(guard, start_completing(guard, peer));
  }

  // A signal ends a stream of puts, and somebody waits for it. Only a stream of signals is held.
  const bool held = size <= small_limit_ && route_small(context, peer, false) == Route::batch &&
                    (!peer.batch.is_open() || peer.batch_of_signals ||
                     context.batch_session.load(std::memory_order_relaxed));
  Room room = Room::for_atomic(signal, false);
  if (one_message) room.entry += Room::for_put(size).entry;
  const Route route = make_room(guard, peer, room, held ? Route::batch : Route::message);
  if (one_message && size != 0) peer.add_put(to, data);
  peer.add_atomic(flag, signal, nullptr);
  peer.batch_of_signals = true;
  finish(peer, route, Answer::optional);
  if (mode == Mode::blocking) await(guard, {&peer, last, 0});
}

void Engine::write_messages(Guard& guard, Peer& peer, Location to, std::span<const std::byte> data,
                            EntryKind kind) {
  for (std::size_t done = 0, size = 0; done < data.size(); done += size) {
    size = piece_size(to + done, data.size() - done, max_payload);
    make_room(guard, peer, Room::for_put(size), Route::message);
    peer.batch.add_put(to + done, &data[done], size, kind);
    peer.has_batched_put = peer.has_batched_put || kind == EntryKind::put;
  }
  finish(peer, Route::message);
}

void Engine::read_messages(Guard& guard, Peer& peer, std::span<std::byte> data, Location from) {
  for (std::size_t done = 0; done < data.size(); done += max_payload) {
    const std::size_t size = std::min(max_payload, data.size() - done);
    make_room(guard, peer, Room::for_get(size), Route::message);
    peer.add_get(data.subspan(done, size), from + done);
  }
  finish(peer, Route::message);
}

void Engine::put_blocks(Context& context, Location to, const std::byte* from, Blocks blocks,
                        int pe) {
  for (std::size_t i = 0; i < blocks.count; ++i) {
    const Location there = to + static_cast<std::size_t>(blocks.dest_offset(i));
    const std::span data(from + blocks.source_offset(i), blocks.size);
    if (blocks.size > small_limit_) {
      put_slowly(context, pe, there, data, Mode::blocking);
      continue;
    }
    Guard guard(lock_);
    Peer& peer = touch(context, pe);
    make_room(guard, peer, Room::for_put(blocks.size), Route::batch);
    peer.add_put(there, data);
  }
  if (!context.batch_session.load(std::memory_order_relaxed)) flush();
}

void Engine::get_blocks(Context& context, std::byte* to, Location from, Blocks blocks, int pe) {
  for (std::size_t i = 0; i < blocks.count; ++i) {
    const Location there = from + static_cast<std::size_t>(blocks.source_offset(i));
    const std::span data(to + blocks.dest_offset(i), blocks.size);
    if (blocks.size > small_limit_) {
      get_slowly(context, pe, data, there, Mode::nonblocking);
      continue;
    }
    Guard guard(lock_);
    Peer& peer = touch(context, pe);
    make_room(guard, peer, Room::for_get(blocks.size), Route::batch);
    peer.add_get(data, there);
  }
}

void Engine::put_by_message(Context& context, Location to, std::span<const std::byte> data, int pe,
                            EntryKind kind) {
  Guard guard(lock_);
  write_messages(guard, touch(context, pe), to, data, kind);
}

void Engine::get_by_message(Context& context, std::span<std::byte> data, Location from, int pe) {
  Guard guard(lock_);
  read_messages(guard, touch(context, pe), data, from);
}

// It waits for nothing: a direct write that follows looks at the count of fences.
void Engine::fence(Context& context) {
  if (!traits().ordered) return quiet(context);
  const Guard guard(lock_);
  ++fences_;
  if (context.batch_session.load(std::memory_order_relaxed)) return;
  // After many operations and a fence comes a flag, which should not wait for the batch to fill.
  constexpr std::size_t many_operations = 128;
  for (Peer* const peer : messenger_.peers_with_batches()) {
    const std::size_t size = peer->batch.message().size();
    if (size >= std::exchange(peer->batch_size_at_fence, size) + many_operations)
      peer->batch.stop();
  }
}

}  // namespace twill::comm
