#include "net/aggregator.h"

#include "net/peer.h"

namespace twill::net {

using Purpose = BufferPool::Purpose;

Aggregator::Aggregator(const WorkerParts& parts, ActiveMessages& messages)
    : parts_(parts), messages_(messages), bursts_(parts.protocols.longest_gap()) {}

bool Aggregator::count_small(Peer& peer, Reach reach, bool in_session) {
  if (peer.batch.is_open() || in_session) {
    count(peer.batch);
    return true;
  }
  return reach == Reach::routed
             ? bursts_.count_routed(now())
             : bursts_.count_unbatched(peer.batch.streak_, reach == Reach::fetch, now());
}

bool Aggregator::may_carry(const StepHabit& habit) const {
  return parts_.protocols.choose(Use::put_before_flag, habit.data_size()) == Protocol::held_put;
}

bool Aggregator::count_data(OpenBatch& batch, std::size_t size) {
  batch.habit_.note_data(size, {parts_.peers.fences(), bursts_.run()});
  return batch.habit_.expects_flag() && may_carry(batch.habit_);
}

bool Aggregator::count_flag(OpenBatch& batch, bool is_message) {
  if (!batch.habit_.has_fenced_data(parts_.peers.fences())) return false;
  batch.habit_.note_flag(is_message && may_carry(batch.habit_));
  if (bursts_.streams_steps(batch.streak_)) return false;
  bursts_.count_step(batch.streak_);
  return true;
}

bool Aggregator::stretch(OpenBatch& batch, Room room) const {
  constexpr std::size_t long_entry = 128;
  if (room.entry >= long_entry && batch.is_open()) batch.writer_.lengthen(parts_.buffers.size());
  return batch.fits(room);
}

[[gnu::flatten]] bool Aggregator::make_room(Peer& peer, Room room) {
  if (peer.batch.fits(room)) return true;
  if (peer.batch.is_open()) send(peer, Ack::optional);
  if (!peer.ordering.may_open_batch()) {
    // The allowance may have shrunk since the last batch left.
    if (!peer.ordering.awaits_ack()) ping(peer);
    return false;
  }
  if (!parts_.buffers.has(Purpose::own_operation)) return false;
  open(peer);
  if (!std::exchange(peer.batch.is_listed_, true)) open_.push_back(&peer);
  [[maybe_unused]] const bool fits = stretch(peer.batch, room);
  assert(fits);
  return true;
}

void Aggregator::open(Peer& peer) {
  peer.batch.writer_ = BatchWriter(parts_.buffers.take());
  peer.batch.has_signal_ = peer.batch.is_held_ = false;
  peer.batch.size_at_fence_ = 0;
  peer.ordering.open_batch();
}

bool Aggregator::ping(Peer& peer) {
  if (!peer.batch.is_open()) {
    if (!parts_.buffers.has(Purpose::reply)) return false;
    open(peer);
  }
  send(peer, Ack::wanted);
  return true;
}

void Aggregator::send(Peer& peer, Ack ack) {
  assert(peer.batch.is_open());
  const BatchWriter batch = std::exchange(peer.batch.writer_, {});
  ack = peer.ordering.send_batch(batch.message().size() - sizeof(Header),
                                 batch.has_results() ? Ack::wanted : ack);
  peer.life.note_sent(ack);
  ++parts_.counters[Counter::batches];
  if (batch.message().size() != sizeof(Header))
    ++parts_.counters[batch.has_results() ? Counter::reads : Counter::writes];
  messages_.send(peer, batch.message(), MessageKind::batch, ack);
}

void Aggregator::send_all() {
  for (Peer* const peer : open_) {
    peer->batch.is_listed_ = false;
    if (peer->batch.is_open()) send(*peer, Ack::optional);
  }
  open_.clear();
}

void Aggregator::send_overdue() {
  for (Peer* const peer : open_) {
    if (peer->batch.is_open() && peer->batch.is_held_) peer->batch.habit_.note_overdue();
  }
  send_all();
}

void Aggregator::fence(bool in_session) {
  constexpr std::size_t many_operations = 128;  // In bytes of entries.
  for (Peer* const peer : open_) {
    OpenBatch& batch = peer->batch;
    const std::size_t size = batch.writer_.message().size();
    const bool ends_data = size >= std::exchange(batch.size_at_fence_, size) + many_operations ||
                           batch.is_held_ ||
                           (batch.habit_.data_size() != 0 && !bursts_.streams_steps(batch.streak_));
    // The next entry may also have to wait for the transfers, which only the slow path sees.
    if ((ends_data && !in_session) ||
        (parts_.protocols.keeps_order() ? peer->ordering.has_stripes()
                                        : peer->ordering.has_transfers()))
      batch.writer_.stop();
  }
}

Verdict Aggregator::take_reply(Peer& peer, std::span<const std::byte> body) {
  for (auto& destinations = peer.batch.destinations_; !body.empty(); destinations.pop_front()) {
    if (destinations.empty() || destinations.front().size() > body.size())
      return Verdict::malformed;
    const std::span<std::byte> destination = destinations.front();
    shm::copy(destination.data(), body.data(), destination.size());
    body = body.subspan(destination.size());
  }
  return Verdict::accepted;
}

}  // namespace twill::net
