#include "net/dispatcher.h"

namespace twill::net {
namespace {

using Kind = Access::Kind;

void go_in_entries(Access& access, Access::Departure departure,
                   Access::Answer answer = Access::Answer::wanted) {
  access.step = Access::Step::add_entries;
  access.departure = departure;
  access.answer = answer;
}

Access::Step step_before_transfer(const Access& access) {
  return access.is_striped() ? Access::Step::meet_rails : Access::Step::clear_way;
}

}  // namespace

[[gnu::flatten]] Status Dispatcher::advance(Access& access) {
  // Another thread's quiet may have taken the peer off the list.
  if (access.step != Step::find_way && access.step != Step::done) touch(access);
  while (check_or_ask(access.awaited)) {
    if (access.step == Step::done) return Status::done;
    if (!take_step(access)) return Status::refused;
  }
  return Status::waiting;
}

// Items earn no direct connection: their owner must be in the library in any case.
bool Dispatcher::add_parcel(ContextState& context, const shm::Parcel& parcel, int pe) {
  Access access{Kind::put, context, pe, {}, {}};
  access.way = parts_.peers.way_to(pe);
  Peer& peer = *access.way.peer;
  if (!finish_detour(peer, access.awaited) || holder_of_items(peer, pe) != nullptr) return false;
  touch(access);
  access.departure = parts_.network.settings().batch ? Departure::later : Departure::now;
  if (!make_room(access, Room::for_put(parcel.bytes.size()))) return false;
  peer.batch.add_parcel(access.way.hop, parcel);
  parts_.aggregator.count(peer.batch);
  if (access.departure == Departure::now) parts_.aggregator.send(peer, Ack::optional);
  return true;
}

bool Dispatcher::check_or_ask(const Awaited& awaited) {
  if (awaited.is_done()) return true;
  if (!awaited.peer->ordering.has_asked_for(awaited.ticket.batches))
    parts_.aggregator.ping(*awaited.peer);
  return false;
}

bool Dispatcher::finish_detour(Peer& peer, Awaited& awaited) {
  if (peer.ordering.is_plain()) return true;
  const auto [gateway, ticket] = peer.ordering.detour();
  if (gateway != nullptr && !check_or_ask(awaited = {gateway, ticket})) return false;
  peer.ordering.end_detour();
  return true;
}

bool Dispatcher::take_step(Access& access) {
  switch (access.step) {
    case Step::find_way:
      return find_way(access);
    case Step::ask_admission:
      return ask_admission(access);
    case Step::take_admission:
      if (access.admitted_before < NodeRoutes::most_direct) parts_.peers.make_direct(access.pe);
      access.step = Step::find_way;
      return true;
    case Step::choose:
      if (parts_.protocols.provider_runs_atomics()) [[unlikely]] {
        if (access.kind == Kind::atomic && access.is_for_provider(parts_.protocols))
          return choose_provider_atomic(access), true;
        access.way.peer->ordering.keep_program_order(0, true);
      }
      if (access.kind == Kind::put) choose_put(access);
      if (access.kind == Kind::get) choose_get(access);
      if (access.kind == Kind::atomic && !choose_flag(access)) {
        go_in_entries(access, access.mode == Mode::blocking ? Departure::now : count_small(access),
                      access.local.empty() ? Answer::if_quiet_is_likely : Answer::wanted);
      }
      return true;
    case Step::add_entries:
      return add_entries(access);
    case Step::greet:
      return greet(access);
    case Step::meet_rails:
      return DirectPosts(parts_).meet_rails(access);
    case Step::clear_way:
      clear_way(access);
      return true;
    case Step::announce:
      if (!parts_.markers.announce(*access.way.peer,
                                   WriteMarker::of(access.remote, access.local.size())))
        return false;
      access.await_batches();
      access.step = Step::post;
      return true;
    case Step::post:
      return DirectPosts(parts_).post(access);
    case Step::choose_signal:
      choose_signal(access);
      return true;
    case Step::add_signal:
      return add_signal(access);
    case Step::post_atomic:
      return DirectPosts(parts_).post_atomic(access);
    case Step::done:
      break;
  }
  return true;
}

// A gateway costs a copy, and its PE may be computing. So bulk and lone operations go directly, as
// far as both ends have room for another connection.
bool Dispatcher::find_way(Access& access) {
  PeerTable& peers = parts_.peers;
  access.way = peers.way_to(access.pe);
  if (!finish_detour(*access.way.peer, access.awaited)) return true;
  touch(access);
  access.step = Step::choose;
  if (access.way.hop == 0) return true;
  if (!parts_.network.has_routes_to(access.remote.segment) ||
      parts_.network.is_on_device(access.local) || access.is_for_provider(parts_.protocols)) {
    peers.make_direct(access.pe);
    access.step = Step::find_way;
  } else if (!access.context.keeps_to_routes &&
             (access.local.size() >= message_capacity || peers.has_earned_direct(access.pe)) &&
             peers.claim_direct_request(access.pe)) {
    access.step = Step::ask_admission;
  }
  return true;
}

// The reply also shows that all earlier operations have been applied, which keeps their order.
bool Dispatcher::ask_admission(Access& access) {
  constexpr Atomic count{AtomicOp::add, word_size, 1};
  if (!make_room(access, Room::for_atomic(count, true))) return false;
  access.way.peer->batch.add_atomic(StatusLayout::admissions + access.way.hop, count,
                                    &access.admitted_before);
  access.await_batches();
  access.step = Step::take_admission;
  return true;
}

void Dispatcher::choose_put(Access& put) {
  const std::size_t size = put.local.size() * (put.blocks != nullptr ? put.blocks->count : 1);
  if (put.pace == Pace::by_message) return go_in_entries(put, Departure::now);
  if (put.flag) {
    put.step = Step::choose_signal;
    if (carries_data(put)) return;
    if (parts_.protocols.choose(Use::signalled_put, size) != Protocol::held_put) {
      choose_write(put);
      if (put.step != Step::add_entries) return;
    }
    return go_in_entries(put, Departure::later);
  }
  if (size <= word_size && choose_flag(put)) return;
  const bool is_streamed =
      put.blocks != nullptr ? put.context.in_session()
                            : parts_.protocols.choose(Use::streamed_put, size) != Protocol::none &&
                                  count_small(put) == Departure::later;
  const bool awaits_flag = size > word_size && !parts_.network.is_on_device(put.local) &&
                           parts_.aggregator.count_data(put.way.peer->batch, size);
  if (is_streamed) return go_in_entries(put, Departure::later);
  if (awaits_flag) return go_in_entries(put, Departure::with_flag, Answer::optional);
  put.blocks != nullptr ? go_in_entries(put, Departure::now, Answer::optional) : choose_write(put);
}

// Returns whether it is one, which leaves at once with any data that has waited for it.
bool Dispatcher::choose_flag(Access& update) {
  const bool is_put = update.kind == Kind::put;
  if (update.context.in_session() || update.blocks != nullptr || (!is_put && !update.local.empty()))
    return false;
  const bool is_message =
      !is_put || parts_.protocols.choose(Use::put, update.local.size()) == Protocol::message_put;
  if (!parts_.aggregator.count_flag(update.way.peer->batch, is_message)) return false;
  is_put ? choose_write(update) : go_in_entries(update, Departure::now);
  if (is_message) update.answer = Answer::unless_one_comes;
  return true;
}

void Dispatcher::choose_write(Access& put) {
  const PeerOrdering& ordering = put.way.peer->ordering;
  const bool is_on_host = !parts_.network.is_on_device(put.local);
  put.protocol = parts_.protocols.choose(is_on_host ? Use::put : Use::device_put, put.local.size());
  if (put.protocol == Protocol::message_put)
    return go_in_entries(put, Departure::now, Answer::if_quiet_is_likely);
  // The acknowledgement lets later operations go directly again. A word that is written directly to
  // a GPU would need a message anyway, to flush it.
  if (put.way.hop != 0 || !parts_.network.is_exposed(put.remote) ||
      (put.remote.on_device() && put.local.size() <= word_size) ||
      (is_small(put) && ordering.has_batches()) ||
      (is_on_host && put.local.size() < least_bulk && ordering.has_fenced_batches()))
    return go_in_entries(put, Departure::now);
  const bool is_marked =
      put.protocol == Protocol::framed_write || put.is_announced(parts_.protocols);
  // Nobody polls the other segments with the CPU, and only the first rail reaches them.
  if (put.remote.segment >= SegmentId::status && (is_marked || put.is_striped()))
    put.protocol = Protocol::rdma_write;
  put.step =
      is_marked && put.protocol != Protocol::rdma_write ? Step::greet : step_before_transfer(put);
}

// The peer's greeting tells where this worker's marker is, if it has one.
bool Dispatcher::greet(Access& put) {
  Peer& peer = *put.way.peer;
  if (!peer.messages.is_greeted()) {
    if (!parts_.aggregator.ping(peer)) return false;
    put.await_batches();
    return true;
  }
  put.step = step_before_transfer(put);
  if (WriteMarkers::has_marker_at(peer)) return true;
  put.protocol = Protocol::rdma_write;
  put.step = Step::clear_way;
  if (!parts_.network.is_on_device(put.local)) go_in_entries(put, Departure::now);
  return true;
}

void Dispatcher::clear_way(Access& put) {
  if (put.way.peer->ordering.would_overtake(WriteMarker::of(put.remote, put.local.size())))
    put.await_batches();
  put.step = put.is_announced(parts_.protocols) ? Step::announce : Step::post;
}

void Dispatcher::choose_get(Access& get) {
  const bool may_batch =
      is_small(get) && get.mode == Mode::nonblocking && get.pace != Pace::by_message;
  if (may_batch && (get.pace == Pace::more_follow || count_small(get) == Departure::later))
    return go_in_entries(get, Departure::later);
  get.protocol = parts_.protocols.choose(Use::get, get.local.size());
  if (get.protocol == Protocol::message_get || get.pace == Pace::by_message || get.way.hop != 0 ||
      !parts_.network.is_exposed(get.remote) ||
      (is_small(get) && get.way.peer->ordering.has_batches()))
    return go_in_entries(get, Departure::now);
  if (get.is_striped() &&
      (get.remote.segment >= SegmentId::status || parts_.network.is_on_device(get.local)))
    get.protocol = Protocol::rdma_read;
  get.await_batches();
  get.step = get.is_striped() ? Step::meet_rails : Step::post;
}

bool Dispatcher::add_entries(Access& access) {
  if (access.kind == Kind::atomic) {
    if (!make_room(access, Room::for_atomic(access.atomic, !access.local.empty()))) return false;
    access.way.peer->batch.add_atomic(access.remote + access.way.hop, access.atomic,
                                      access.local.data());
  } else if (!(access.blocks != nullptr ? add_blocks(access) : add_bytes(access))) {
    return false;
  }
  depart(access);
  if (access.kind != Kind::put && access.mode == Mode::blocking) access.await_batches();
  access.step = access.step_after_data();
  return true;
}

bool Dispatcher::add_blocks(Access& put) {
  const Blocks& all = *put.blocks;
  for (std::size_t& done = put.added; done < all.count;) {
    Blocks some = all;
    some.count = std::min(all.count - done, (max_payload - sizeof(StridedHeader)) / all.size);
    if (!make_room(put, Room::for_blocks(some))) return false;
    put.way.peer->batch.add_blocks(
        put.remote + static_cast<std::size_t>(all.dest_offset(done)) + put.way.hop,
        put.local.data() + all.source_offset(done), some);
    put.way.peer->ordering.note_batched_put();
    done += some.count;
  }
  return true;
}

bool Dispatcher::add_bytes(Access& access) {
  Peer& peer = *access.way.peer;
  for (std::size_t& done = access.added; done < access.local.size();) {
    const auto piece = access.local.subspan(
        done, piece_size(access.remote + done, access.local.size() - done, max_payload));
    const Location there = access.remote + done + access.way.hop;
    const bool is_put = access.kind == Kind::put;
    if (!make_room(access, is_put ? Room::for_put(piece.size()) : Room::for_get(piece.size())))
      return false;
    is_put ? peer.batch.add_put(there, piece, access.entry) : peer.batch.add_get(piece, there);
    if (access.protocol == Protocol::message_put) {
      peer.ordering.note_lone_put(WriteMarker::of(there, piece.size()));
    } else if (is_put && access.entry == EntryKind::put) {
      peer.ordering.note_batched_put();
    }
    done += piece.size();
  }
  return true;
}

// A signal ends a stream of puts, and somebody waits for it. Only a stream of signals is held.
void Dispatcher::choose_signal(Access& put) {
  if (put.is_for_provider(parts_.protocols)) return choose_provider_atomic(put);
  OpenBatch& batch = put.way.peer->batch;
  const bool is_flag = !put.context.in_session() && parts_.aggregator.count_flag(batch, true);
  const bool is_held = !is_flag && is_small(put) && count_small(put) == Departure::later &&
                       (!batch.is_open() || batch.has_signal() || put.context.in_session());
  put.departure = is_held ? Departure::later : Departure::now;
  put.answer = Answer::optional;
  put.step = Step::add_signal;
}

bool Dispatcher::add_signal(Access& put) {
  Peer& peer = *put.way.peer;
  const bool with_data = carries_data(put) && !put.local.empty();
  Room room = Room::for_atomic(put.atomic, false);
  if (with_data) room.entry += Room::for_put(put.local.size()).entry;
  if (!make_room(put, room)) return false;
  if (with_data) {
    peer.batch.add_put(put.remote + put.way.hop, put.local);
    peer.ordering.note_batched_put();
  }
  peer.batch.add_signal(put.flag.value_or(Location{}) + put.way.hop, put.atomic);
  depart(put);
  if (put.mode == Mode::blocking) put.awaited = {&peer, put.buffer_free};
  put.step = Step::done;
  return true;
}

void Dispatcher::choose_provider_atomic(Access& access) {
  const AtomicOp op = access.atomic.op;
  const bool fetches = !access.flag && !access.local.empty();
  access.way.peer->ordering.keep_program_order(
      1 + 2 * static_cast<unsigned>(op) + (fetches ? 1 : 0),
      !access.flag && op != AtomicOp::swap && op != AtomicOp::compare_swap);
  access.await_batches();
  access.step = Step::post_atomic;
}

bool Dispatcher::is_small(const Access& access) const {
  return parts_.protocols.choose(Use::streamed_get, access.local.size()) == Protocol::batch;
}

bool Dispatcher::carries_data(const Access& signalled_put) const {
  const std::size_t size = signalled_put.local.size();
  return size == 0 ||
         parts_.protocols.choose(Use::signalled_put, size) == Protocol::signalled_message;
}

Access::Departure Dispatcher::count_small(const Access& access) {
  using Reach = Aggregator::Reach;
  const bool fetches = access.kind != Kind::put && !access.local.empty();
  const Reach reach = access.way.hop != 0 ? Reach::routed : fetches ? Reach::fetch : Reach::update;
  return parts_.network.settings().batch &&
                 parts_.aggregator.count_small(*access.way.peer, reach, access.context.in_session())
             ? Departure::later
             : Departure::now;
}

void Dispatcher::touch(Access& access) {
  access.context.touched.add(*access.way.peer);
  access.way.peer->ordering.see_fences(parts_.peers.fences());
}

bool Dispatcher::make_room(Access& access, Room room) {
  Peer& peer = *access.way.peer;
  Aggregator& aggregator = parts_.aggregator;
  if (would_pass_fence(peer)) return false;
  if (Aggregator::take_request_to_end(peer.batch)) access.departure = Departure::now;
  if (peer.batch.fits(room)) return true;
  if (peer.batch.is_open() && !aggregator.stretch(peer.batch, room)) {
    aggregator.send(peer, Ack::optional);
    parts_.poller.poll();
  }
  return aggregator.make_room(peer, room);
}

// An acknowledgement costs the target a message. It saves a round trip if quiet or a direct write
// follows.
Ack Dispatcher::choose_ack(const Access& access) {
  if (access.answer == Answer::wanted) return Ack::wanted;
  if (access.answer == Answer::optional) return Ack::optional;
  Peer& peer = *access.way.peer;
  peer.ordering.count_lone_update();
  if (peer.ordering.expects_quiet() || parts_.protocols.acknowledges_all()) return Ack::wanted;
  const bool one_comes = access.answer == Answer::unless_one_comes && peer.messages.take_answer();
  return peer.ordering.has_unproven_writes() && !one_comes ? Ack::wanted : Ack::optional;
}

void Dispatcher::depart(Access& access) {
  Peer& peer = *access.way.peer;
  if (access.departure == Departure::with_flag) peer.batch.hold();
  if (access.departure == Departure::now) {
    parts_.aggregator.send(peer, choose_ack(access));
    parts_.aggregator.note_post();
  }
  if (access.way.hop == 0) return;
  if (access.departure == Departure::now && !access.context.keeps_to_routes &&
      !parts_.aggregator.is_scattering())
    parts_.peers.count_lone_operation(access.pe);
  // Another thread has made the PE direct while this one waited for room.
  if (parts_.peers.is_direct(access.pe)) access.await_batches();
}

}  // namespace twill::net
