#include "net/aggregator.h"

#include "net/peer.h"

namespace twill::net {
namespace {

using namespace std::chrono_literals;
using Purpose = BufferPool::Purpose;

// An adapter posts an operation in far less time than a CPU, so fewer are worth batching.
bool has_adapter(const fabric::Capabilities& capabilities) {
  return capabilities.local_registration || !capabilities.may_tear();
}

}  // namespace

std::size_t Aggregator::limit_for(const Network& network) {
  return !network.settings().batch ? 0 : has_adapter(network.capabilities()) ? 256 : 4096;
}

Aggregator::Aggregator(const WorkerParts& parts, ActiveMessages& messages)
    : parts_(parts),
      messages_(messages),
      put_limit_(parts.network.settings().batch && parts.buffers.size() > message_capacity
                     ? message_capacity
                     : limit_for(parts.network)),
      bursts_(has_adapter(parts.capabilities) ? 10us : 50us) {}

bool Aggregator::should_batch(Peer& peer, Reach reach, bool in_session) {
  if (!parts_.network.settings().batch) return false;
  if (!peer.batch.is_open() && !in_session) {
    const bool opens = reach == Reach::routed
                           ? bursts_.opens_routed_batch(now())
                           : bursts_.opens_batch(peer.batch.streak_, reach == Reach::fetch, now());
    if (!opens) return false;
  } else {
    count(peer.batch);
  }
  is_streaming_.store(true, std::memory_order_relaxed);
  return true;
}

bool Aggregator::stretch(OpenBatch& batch, Room room) const {
  constexpr std::size_t long_entry = 128;
  if (room.entry >= long_entry && batch.is_open()) batch.writer_.lengthen(parts_.buffers.size());
  return batch.fits(room);
}

bool Aggregator::make_room(Peer& peer, Room room) {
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
  peer.batch.has_signal_ = false;
  peer.batch.size_at_fence_ = 0;
  peer.ordering.open_batch();
}

bool Aggregator::request_ack(Peer& peer) { return peer.ordering.has_asked_for_all() || ping(peer); }

bool Aggregator::ping(Peer& peer) {
  if (!peer.batch.is_open()) {
    if (!parts_.buffers.has(Purpose::reply)) return false;
    open(peer);
  }
  send(peer, Ack::wanted);
  return true;
}

[[gnu::flatten]] void Aggregator::send(Peer& peer, Ack ack) {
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

void Aggregator::end_long_batches() {
  constexpr std::size_t many_operations = 128;  // In bytes of entries.
  for (Peer* const peer : open_) {
    OpenBatch& batch = peer->batch;
    const std::size_t size = batch.writer_.message().size();
    if (size >= std::exchange(batch.size_at_fence_, size) + many_operations) batch.writer_.stop();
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
