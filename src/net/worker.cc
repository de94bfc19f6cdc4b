#include "net/worker.h"

#include <algorithm>

#include "net/failure.h"

namespace twill::net {
namespace {

// One open batch for each peer, as far as 64 MiB go, and enough besides to keep a link busy.
std::size_t buffer_count(const Network& network) {
  const std::size_t direct = network.settings().routes ? PeerTable::most_direct : 0;
  return std::min<std::size_t>(network.usual_peers() + direct + 160, 4096);
}

// All PEs come to the same size. With many peers, batches are short anyway.
std::size_t buffer_size(const Network& network) {
  return network.capabilities().long_messages && buffer_count(network) <= 1000 ? long_batch_capacity
                                                                               : message_capacity;
}

fabric::WaitDescriptor descriptor_for(const Network& network) {
  // The provider then polls its sockets one by one, which is the faster way while they are few.
  constexpr int few = 16;
  const fabric::Sleep sleep = network.capabilities().sleep;
  return sleep == fabric::Sleep::on_sockets ||
                 (sleep == fabric::Sleep::on_sockets_if_few && network.settings().job_size <= few)
             ? fabric::WaitDescriptor::none
             : fabric::WaitDescriptor::wanted;
}

}  // namespace

Worker::Worker(const Network& network, unsigned index)
    : network_(network),
      is_shared_(index == 0),
      batch_limit_(Aggregator::limit_for(network)),
      lock_(network.settings().many_threads),
      buffers_(buffer_count(network), buffer_size(network)),
      domain_(network.choice(), static_cast<int>(network.usual_peers())),
      endpoint_(domain_, descriptor_for(network)),
      peers_(network, domain_),
      parts_{network, network.capabilities(), endpoint_, buffers_, operations_, peers_, counters_},
      messages_(parts_, WorkerId(network.settings().my_pe, index), *this),
      aggregator_(parts_, messages_),
      transfers_(parts_),
      markers_(parts_, aggregator_),
      collectives_(parts_, messages_),
      liveness_(parts_, aggregator_),
      lone_(parts_, is_shared_, messages_.lone_reply()) {
  // The provider pins pools for this worker, and as much again here for the workers of its peers.
  if (!is_shared_) endpoint_.reserve_pinned(2 * network.choice().pool_bytes);
}

Counters Worker::counters() {
  lock_.assert_held();
  counters_[Counter::posts] = endpoint_.operations_posted();
  counters_[Counter::peers] = peers_.all().size();
  counters_[Counter::small_operations] = aggregator_.operations();
  counters_[Counter::lock_waits] = lock_.waits();
  return counters_;
}

void Worker::expose(SegmentId segment, fabric::Bytes& card) {
  lock_.assert_held();
  assert(is_shared_);
  const std::span<std::byte> bytes = network_.segments()[segment].storage;
  if (bytes.empty()) return;
  const fabric::Region region = endpoint_.register_memory(bytes, fabric::Exposure::remote);
  transfers_.add_region(bytes, region.descriptor);
  add_field(card, field_of(segment), region.card);
}

void Worker::set_wake_ups(const WakeUps* wake_ups) {
  lock_.assert_held();
  wake_ups_ = wake_ups;
}

void Worker::progress() {
  lock_.assert_held();
  const unsigned polls = this->polls() + 1;
  polls_.store(polls, std::memory_order_relaxed);
  std::array<fabric::Completion, 16> completions;
  for (int count = completions.size(), rounds = 0; count == completions.size() && rounds < 8;
       ++rounds) {
    count = endpoint_.poll(completions);
    if (count < 0) [[unlikely]] {
      take_failure();
      break;
    }
    for (const auto& completion : std::span(completions).first(static_cast<std::size_t>(count)))
      complete(completion);
  }
  if (messages_.has_retries()) [[unlikely]]
    messages_.retry();
  messages_.read_rings();
  if (markers_.has_withdrawals()) [[unlikely]]
    markers_.withdraw();
  if (!buffers_.has(BufferPool::Purpose::own_operation)) [[unlikely]]
    aggregator_.send_all();
  if (tick_due_.load(std::memory_order_relaxed)) [[unlikely]]
    tick();
  if (polls % polls_between_clock_reads == 0) [[unlikely]]
    keep_time();
}

void Worker::progress_while_waiting() {
  lock_.assert_held();
  if (std::exchange(operations_at_poll_, aggregator_.operations()) == aggregator_.operations())
    aggregator_.flush();
  progress();
}

bool Worker::serve() {
  lock_.assert_held();
  aggregator_.flush();
  progress();
  tick();
  return has_work();
}

// Asking the provider may land more.
bool Worker::may_sleep() {
  lock_.assert_held();
  return endpoint_.may_sleep() && !messages_.read_rings();
}

bool Worker::has_work() const {
  return messages_.has_retries() || markers_.has_withdrawals() ||
         operations_.in_use() > messages_.receive_buffers();
}

void Worker::complete(const fabric::Completion& completion) {
  // Some providers report injected operations too.
  if (completion.request == nullptr) return;
  auto& operation = *static_cast<Operation*>(completion.request);
  switch (operation.kind) {
    case Operation::Kind::transfer:
      return transfers_.on_completed(operation);
    case Operation::Kind::send:
      return messages_.on_sent(operation);
    case Operation::Kind::receive:
      return messages_.on_received(operation, completion.size);
    case Operation::Kind::lone:
      return lone_.on_completed();
  }
}

// What fails on its way in may be a stranger's. If it was a peer's, that peer will notice.
void Worker::take_failure() {
  const fabric::Failure failure = endpoint_.take_failure();
  auto* const operation = static_cast<Operation*>(failure.request);
  if (operation != nullptr && operation->kind == Operation::Kind::receive)
    return messages_.on_received(*operation, 0);
  if ((operation == nullptr && failure.incoming) || liveness_.expects_shutdown()) return;
  throw PeerLost(concat(
      "an operation ", operation != nullptr ? concat("to PE ", operation->peer->pe(), " ") : "",
      "over ", network_.choice().provider, " on ", network_.choice().device,
      " failed: ", failure.cause,
      ".\nThe PE has died, or the link to it is down. `oshrun oshinfo --check` tests the links."));
}

[[gnu::flatten]] Worker::Outcome Worker::handle(Peer& source, MessageKind kind,
                                                std::span<const std::byte> body, std::byte* reply) {
  lock_.assert_held();
  if (kind == MessageKind::batch) {
    // A private worker is only ever pinged.
    if (!is_shared_ && !body.empty()) return {Verdict::malformed};
    if (!body.empty()) ++counters_[Counter::applied_batches];
    const auto results =
        apply_batch(body, network_.batch_targets(), network_.device_server(), reply);
    return {results ? Verdict::accepted : Verdict::malformed, results.value_or(0)};
  }
  if (kind == MessageKind::reply) return {Aggregator::take_reply(source, body)};
  if (kind == MessageKind::collective) return {collectives_.on_message(source, body)};
  if (kind != MessageKind::overflow || !network_.capabilities().is_stream())
    return {Verdict::malformed};
  collectives_.on_overflow_offer(source, body);
  return {Verdict::accepted};
}

// A PE that keeps polling keeps the time itself, and is left alone. In a large job, one PE's
// interruption would hold up everybody's collective.
void Worker::keep_time() {
  const Clock::time_point time = now();
  if (time - last_put_off_ < WakeUps::look_interval / 2) return;
  last_put_off_ = time;
  if (wake_ups_ != nullptr) wake_ups_->set_alarm();
  if (time - last_tick_ >= WakeUps::look_interval) tick();
}

void Worker::tick() {
  constexpr std::chrono::milliseconds active_for(50);
  tick_due_.store(false, std::memory_order_relaxed);
  aggregator_.send_all();
  last_tick_ = now();
  const std::uint64_t traffic =
      endpoint_.operations_posted() + counters_[Counter::messages_received];
  if (std::exchange(traffic_at_tick_, traffic) != traffic || has_work()) last_traffic_ = last_tick_;
  is_active_.store(last_tick_ - last_traffic_ < active_for, std::memory_order_relaxed);
  liveness_.audit(last_tick_);
}

}  // namespace twill::net
