#include "comm/remote_access.h"

#include <algorithm>

#include "comm/worker_call.h"

namespace twill::comm::remote {
namespace {

using net::Ack;
using net::Room;
using net::WriteMarker;

// Whether the batch that an entry joins leaves at once, or waits for more.
enum class Departure : bool { now, later };

// What an operation has to do with: the way to its PE may depend on it.
struct Cargo {
  Location remote;
  std::span<const std::byte> local{};
};

// One operation's way to its PE.
class Route {
 public:
  Route(Workers& workers, Context& context, int pe, Cargo cargo)
      : call_(workers, context), can_(call_.capabilities()), context_(context), pe_(pe) {
    take_way();
    if (hop_ != 0) [[unlikely]]
      consider_going_direct(cargo);
    if (hop_ == 0) call_->lone().admit(*peer_);
  }

  bool is_small(std::size_t size) const { return size <= call_->batch_limit(); }

  void put(Location to, std::span<const std::byte> data, Mode mode) {
    const bool short_put = is_short(data.size());
    if (data.size() <= call_->aggregator().put_limit() || short_put) {
      const Departure departure = departure_for(false);
      if (departure == Departure::now && short_put) return put_lone(to, data);
      if (departure == Departure::later ||
          (is_small(data.size()) && (peer_->ordering.has_batches() || hop_ != 0)))
        return finish(add_pieces(to, data, departure));
    }
    if (needs_messages(to, data)) return put_in_messages(to, data, net::EntryKind::put);
    const WorkerCall::Ticket ticket = write(to, data, mode);
    if (mode == Mode::blocking) call_.await(*peer_, ticket);
  }

  void get(std::span<std::byte> data, Location from, Mode mode) {
    const bool small = is_small(data.size());
    if (small && mode == Mode::nonblocking && departure_for(true) == Departure::later)
      return finish(add_get(data, from, Departure::later));
    // On a stream a message each way is the faster, and the target's CPU loads a word at once.
    if ((small && peer_->ordering.has_batches()) || (can_.is_stream() && is_short(data.size())) ||
        !call_->network().is_exposed(from.segment) || hop_ != 0) {
      get_in_messages(data, from);
      if (mode == Mode::blocking) call_.await(*peer_, peer_->ordering.all_batches());
      return;
    }
    if (peer_->ordering.has_batches()) call_.await_batches(*peer_);
    const WorkerCall::Ticket ticket = post(call_->transfers().begin_read(data, from));
    if (mode == Mode::blocking) call_.await(*peer_, ticket);
  }

  // An adapter's atomics are not atomic against the CPU's, which peers on the node use.
  void atomic(Location at, const Atomic& atomic, void* result, Mode mode) {
    const bool fetches = result != nullptr;
    const Departure departure =
        make_room(Room::for_atomic(atomic, fetches),
                  mode == Mode::blocking ? Departure::now : departure_for(fetches));
    peer_->batch.add_atomic(at + hop_, atomic, result);
    finish(departure, fetches || departure == Departure::later ? Ack::wanted : ack_for_lone());
    if (mode == Mode::blocking) call_.await(*peer_, peer_->ordering.all_batches());
  }

  void put_signal(Location to, std::span<const std::byte> data, Location flag, const Atomic& signal,
                  Mode mode) {
    // A copy at each end costs less than a second operation, well beyond the limit for batching.
    const bool one_message =
        data.size() <= std::min(4 * call_->batch_limit(), net::message_capacity / 2) ||
        is_short(data.size());
    WorkerCall::Ticket ticket;
    if (!one_message && needs_messages(to, data)) {
      put_in_messages(to, data, net::EntryKind::put);
    } else if (!one_message) {
      ticket = write(to, data, mode);
      if (!can_.ordered) call_.await(*peer_, peer_->ordering.all_transfers());
    }

    // A signal ends a stream of puts, and somebody waits for it. Only a stream of signals is held.
    const bool held =
        is_small(data.size()) && departure_for(false) == Departure::later &&
        (!peer_->batch.is_open() || peer_->batch.has_signal() || context_.in_session());
    Room room = Room::for_atomic(signal, false);
    if (one_message) room.entry += Room::for_put(data.size()).entry;
    const Departure departure = make_room(room, held ? Departure::later : Departure::now);
    if (one_message && !data.empty()) {
      peer_->batch.add_put(to + hop_, data);
      peer_->ordering.note_batched_put();
    }
    peer_->batch.add_signal(flag + hop_, signal);
    finish(departure, Ack::optional);
    if (mode == Mode::blocking) call_.await(*peer_, ticket);
  }

  Departure add_put(Location to, std::span<const std::byte> data, Departure departure,
                    net::EntryKind kind = net::EntryKind::put) {
    departure = make_room(Room::for_put(data.size()), departure);
    peer_->batch.add_put(to + hop_, data, kind);
    if (kind == net::EntryKind::put) peer_->ordering.note_batched_put();
    return departure;
  }

  Departure add_get(std::span<std::byte> data, Location from, Departure departure) {
    departure = make_room(Room::for_get(data.size()), departure);
    peer_->batch.add_get(data, from + hop_);
    return departure;
  }

  [[gnu::noinline]] Departure add_pieces(Location to, std::span<const std::byte> data,
                                         Departure departure,
                                         net::EntryKind kind = net::EntryKind::put) {
    for (std::size_t done = 0, size = 0; done < data.size(); done += size) {
      size = net::piece_size(to + done, data.size() - done, net::max_payload);
      departure = add_put(to + done, data.subspan(done, size), departure, kind);
    }
    return departure;
  }

  void put_in_messages(Location to, std::span<const std::byte> data, net::EntryKind kind) {
    finish(add_pieces(to, data, Departure::now, kind));
  }

  void get_in_messages(std::span<std::byte> data, Location from) {
    for (std::size_t done = 0, size = 0; done < data.size(); done += size) {
      size = net::piece_size(from + done, data.size() - done, net::max_payload);
      add_get(data.subspan(done, size), from + done, Departure::now);
    }
    finish(Departure::now);
  }

  // The acknowledgement of a lone message lets later operations go directly again.
  void finish(Departure departure, Ack ack = Ack::wanted) {
    if (departure == Departure::now) {
      call_->aggregator().send(*peer_, ack);
      call_->aggregator().note_post();
    }
    if (hop_ == 0) return;
    if (departure == Departure::now && !context_.keeps_to_routes &&
        !call_->aggregator().is_scattering())
      call_->peers().count_lone_operation(pe_);
    // Another thread has made the PE direct while this one waited for room.
    if (call_->peers().is_direct(pe_)) call_.await_batches(*peer_);
  }

 private:
  void take_way() {
    const net::Way way = call_.touch(context_, pe_);
    peer_ = way.peer;
    hop_ = way.hop;
  }

  // A gateway costs a copy, and its PE may be computing. So bulk and lone operations go directly,
  // as far as both ends have room for another connection.
  [[gnu::noinline]] void consider_going_direct(Cargo cargo) {
    const bool must =
        !net::is_routable(cargo.remote.segment) || call_->network().is_on_device(cargo.local);
    const bool should = !context_.keeps_to_routes && (cargo.local.size() >= net::message_capacity ||
                                                      call_->peers().has_earned_direct(pe_));
    if (!must && !(should && call_->peers().may_ask_for_direct(pe_))) return;
    std::uint64_t admitted = 0;
    if (!must)
      atomic(net::StatusLayout::admissions, {AtomicOp::add, 8, 1}, &admitted, Mode::blocking);
    if (admitted < net::PeerTable::most_direct) call_.direct_peer(pe_);
    take_way();
  }

  // The target's CPU stores a word at once, so that even a plain load never sees half of it.
  bool is_short(std::size_t size) const {
    return can_.may_tear() &&
           size <= net::MessageSlot::capacity - sizeof(net::Header) - net::word_size;
  }

  Departure departure_for(bool fetches) {
    using Reach = net::Aggregator::Reach;
    const Reach reach = hop_ != 0 ? Reach::routed : fetches ? Reach::fetch : Reach::update;
    return call_->aggregator().should_batch(*peer_, reach, context_.in_session()) ? Departure::later
                                                                                  : Departure::now;
  }

  // The departure changes if a fence has asked that this entry end its batch.
  Departure make_room(Room room, Departure departure) {
    net::Aggregator& aggregator = call_->aggregator();
    if (net::Aggregator::must_end(peer_->batch)) departure = Departure::now;
    if (peer_->batch.is_open() && !aggregator.stretch(peer_->batch, room)) {
      aggregator.send(*peer_, Ack::optional);
      call_->progress();
    }
    call_.retry(*peer_, [&] { return aggregator.make_room(*peer_, room); });
    return departure;
  }

  // An acknowledgement costs the target a message, which on a stream is a system call. It saves a
  // round trip if quiet or a direct write follows.
  Ack ack_for_lone() {
    return peer_->ordering.expects_quiet() || peer_->ordering.has_unproven_writes() ||
                   !can_.is_stream()
               ? Ack::wanted
               : Ack::optional;
  }

  void put_lone(Location to, std::span<const std::byte> data) {
    make_room(Room::for_put(data.size()), Departure::now);
    peer_->batch.add_put(to + hop_, data);
    peer_->ordering.note_lone_put(WriteMarker::of(to + hop_, data.size()));
    finish(Departure::now, ack_for_lone());
  }

  [[gnu::noinline]] bool needs_messages(Location to, std::span<const std::byte> data) {
    if (!call_->network().is_exposed(to.segment) || hop_ != 0) return true;
    // Below this, copying costs less than the round trip of an announcement or a fence.
    const bool is_medium = data.size() < net::Transfers::least_registered;
    const bool can_copy = !call_->network().is_on_device(data);
    if (can_copy && is_medium &&
        (can_.landing == fabric::Landing::any_order || peer_->ordering.has_fenced_batches()))
      return true;
    if (!can_.may_tear()) return false;
    if (!peer_->messages.is_greeted()) {
      call_.retry(*peer_, [&] { return call_->aggregator().ping(*peer_); });
      call_.await_batches(*peer_);
    }
    return can_copy && !net::WriteMarkers::has_marker_at(*peer_);
  }

  [[gnu::noinline]] WorkerCall::Ticket write(Location to, std::span<const std::byte> data,
                                             Mode mode) {
    const WriteMarker range = WriteMarker::of(to, data.size());
    if (peer_->ordering.would_overtake(range)) call_.await_batches(*peer_);
    // Nobody polls the other segments with the CPU.
    const bool marked = can_.may_tear() && to.segment < SegmentId::status &&
                        net::WriteMarkers::has_marker_at(*peer_);
    const bool framed = marked && can_.is_stream() && !call_->network().is_on_device(data);
    if (marked && !framed) {
      call_.retry(*peer_, [&] { return call_->markers().announce(*peer_, range); });
      call_.await_batches(*peer_);
    }
    const WorkerCall::Ticket ticket = post(call_->transfers().begin_write(
        *peer_, to, data, {.wants_buffer_back = mode == Mode::blocking, .framed = framed}));
    if (marked && !framed) call_->markers().withdraw_when_done(*peer_);
    return ticket;
  }

  WorkerCall::Ticket post(net::Transfer transfer) {
    constexpr std::uint64_t posts_between_polls = 32;
    if (call_->endpoint().operations_posted() % posts_between_polls == 0) call_->progress();
    call_.retry(*peer_, [&] { return call_->transfers().post(*peer_, transfer); });
    call_->aggregator().note_post();
    return transfer.ticket();
  }

  WorkerCall call_;
  const fabric::Capabilities& can_;
  Context& context_;
  int pe_;
  net::Peer* peer_ = nullptr;  // The PE itself or, with a hop, its gateway.
  std::size_t hop_ = 0;
};

}  // namespace

// Flat, as each call on a lone put's way adds to its latency. The rarer ways stay out of line.
[[gnu::flatten]] void put_unbatched(Workers& workers, Context& context, Location to,
                                    std::span<const std::byte> data, int pe, Mode mode) {
  Route(workers, context, pe, {to, data}).put(to, data, mode);
}

void get_unbatched(Workers& workers, Context& context, std::span<std::byte> data, Location from,
                   int pe, Mode mode) {
  Route(workers, context, pe, {from, data}).get(data, from, mode);
}

void atomic_unbatched(Workers& workers, Context& context, Location at, const Atomic& atomic,
                      void* result, int pe, Mode mode) {
  Route(workers, context, pe, {at}).atomic(at, atomic, result, mode);
}

void put_signal(Workers& workers, Context& context, Location to, std::span<const std::byte> data,
                Location flag, const Atomic& signal, int pe, Mode mode) {
  Route(workers, context, pe, {flag, data}).put_signal(to, data, flag, signal, mode);
}

void put_blocks(Workers& workers, Context& context, Location to, const std::byte* from,
                Blocks blocks, int pe) {
  for (std::size_t i = 0; i < blocks.count; ++i) {
    const Location there = to + static_cast<std::size_t>(blocks.dest_offset(i));
    const std::span data(from + blocks.source_offset(i), blocks.size);
    Route route(workers, context, pe, {there, data});
    if (route.is_small(blocks.size)) {
      const bool is_last = i + 1 == blocks.count && !context.in_session();
      route.finish(route.add_put(there, data, is_last ? Departure::now : Departure::later),
                   Ack::optional);
    } else {
      route.put(there, data, Mode::blocking);
    }
  }
}

void get_blocks(Workers& workers, Context& context, std::byte* to, Location from, Blocks blocks,
                int pe) {
  for (std::size_t i = 0; i < blocks.count; ++i) {
    const Location there = from + static_cast<std::size_t>(blocks.source_offset(i));
    const std::span data(to + blocks.dest_offset(i), blocks.size);
    Route route(workers, context, pe, {there, data});
    if (route.is_small(blocks.size)) {
      route.add_get(data, there, Departure::later);
    } else {
      route.get(data, there, Mode::nonblocking);
    }
  }
}

void put_by_message(Workers& workers, Context& context, Location to,
                    std::span<const std::byte> data, int pe, net::EntryKind kind) {
  Route(workers, context, pe, {to}).put_in_messages(to, data, kind);
}

void get_by_message(Workers& workers, Context& context, std::span<std::byte> data, Location from,
                    int pe) {
  Route(workers, context, pe, {from}).get_in_messages(data, from);
}

}  // namespace twill::comm::remote
