#include "net/worker.h"

#include <algorithm>

#include "net/failure.h"

namespace twill::net {

Worker::Worker(const Network& network, unsigned index)
    : network_(network),
      is_shared_(index == 0),
      lock_(network.settings().many_threads),
      buffers_(network.buffers_of_worker(), network.protocols().buffer_size()),
      domain_(network.choice(), static_cast<int>(network.usual_peers())),
      endpoint_(domain_, network.protocols().sleep() >= fabric::Sleep::on_sockets
                             ? fabric::WaitDescriptor::none
                             : fabric::WaitDescriptor::wanted),
      peers_(network, domain_),
      rails_(parts()),
      messages_(parts(), WorkerId(network.settings().my_pe, index), *this),
      aggregator_(parts(), messages_),
      items_(parts(), messages_),
      markers_(parts(), aggregator_),
      direct_atomics_(parts(), WorkerId(network.settings().my_pe, index), messages_.direct_reply()),
      collectives_(parts(), messages_),
      liveness_(parts(), aggregator_) {
  // The provider pins pools for this worker, and as much again here for the workers of its peers.
  if (is_shared_) return;
  endpoint_.reserve_pinned(2 * network.choice().pool_bytes);
  rails_.open({});
}

bool Worker::add_parcel(ContextState& context, shm::ParcelLabel label,
                        std::span<const std::byte> bytes, int pe) {
  return dispatcher().add_parcel(context, {label, bytes}, pe);
}

int Worker::full_inbox_before(int pe) {
  lock_.assert_held();
  const Peer* const holder = dispatcher().holder_of_items(*peers_.way_to(pe).peer, pe);
  const int owner = holder != nullptr ? holder->items.full_inbox_there : -1;
  return owner < network_.settings().job_size ? owner : -1;
}

Status Worker::advance(CollectiveSend& send) {
  lock_.assert_held();
  Peer& peer = peers_.make_direct(send.pe);
  if (send.rest.is_notice)
    return collectives_.leave_notice(peer, {send.rest.key, send.rest.tag}) ? Status::done
                                                                           : Status::refused;
  if (!send.is_sent) {
    if (Awaited detour; !dispatcher().finish_detour(peer, detour)) return Status::waiting;
    peer.ordering.see_fences(peers_.fences());
    if (dispatcher().would_pass_fence(peer)) return Status::waiting;
    aggregator_.send_all();
    send.is_sent = collectives_.send(peer, send.rest);
  }
  // The PE may now compute, and its partner would wait for the progress thread to retry.
  return send.is_sent && !peer.messages.has_backlog() ? Status::done : Status::refused;
}

bool Worker::take_collective(int pe, std::uint64_t key, CollectiveMessage& message) {
  lock_.assert_held();
  return collectives_.take(peers_.at(pe), key, message);
}

std::vector<std::pair<int, CollectiveTag>> Worker::unclaimed_collectives() {
  lock_.assert_held();
  messages_.read_rings();
  std::vector<std::pair<int, CollectiveTag>> unclaimed;
  for (const auto& peer : peers_.all()) {
    for (const CollectiveMessage& message : peer->collectives.arrived()) {
      if (!message.is_notice) unclaimed.emplace_back(peer->pe(), message.tag);
    }
  }
  return unclaimed;
}

// An operation that follows looks at the count.
void Worker::fence(const ContextState& context) {
  lock_.assert_held();
  peers_.count_fence();
  aggregator_.fence(context.in_session());
}

void Worker::list_ways(const ContextState& context, std::span<const int> pes, TouchedPeers& list) {
  lock_.assert_held();
  for (const int pe : pes) {
    for (Peer* const peer : {peers_.find(pe), peers_.find_gateway_to(pe)}) {
      if (peer != nullptr && context.touched.contains(*peer)) list.add(*peer);
    }
  }
}

void Worker::list_all_peers(TouchedPeers& list) {
  lock_.assert_held();
  for (const auto& peer : peers_.all()) list.add(*peer);
}

bool Worker::prepare_to_close(Peer& peer, FlushGoal goal) {
  if (goal == FlushGoal::last_contact) {
    collectives_.send_notices();
    const bool quiesces = network_.protocols().choose(Use::close) == Protocol::quiesced_close;
    return !(peer.life.is_unproven() || quiesces) || aggregator_.ping(peer);
  }
  // A read follows credits too, and draws none. A guest has no memory but its inbox.
  chores_due_.set();
  progress();
  if (!peer.is_guest()) return transfers().post_flush(peer);
  const auto [base, key] = peer.messages.inbox();
  return transfers().post_flush(peer, {peer.destination(), base, key});
}

void Worker::update_completed() {
  lock_.assert_held();
  progress();
  if (!completions_.advance()) return;
  aggregator_.send_all();
  std::vector<Awaited> awaited;
  for (const auto& peer : peers_.all()) {
    if (!peer->ordering.is_quiet() &&
        !begin_flush(awaited.emplace_back(Awaited{peer.get(), {}}), FlushGoal::delivery))
      return;
  }
  completions_.set_checkpoint({counters_[Counter::writes], counters_[Counter::reads]},
                              std::move(awaited));
  completions_.advance();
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
  transfers().expose(segment, card);
}

void Worker::open_rails(std::span<const SegmentId> exposed, fabric::Bytes& card) {
  lock_.assert_held();
  add_field(card, Field::next_rail, rails_.open(exposed));
}

void Worker::declare_quiesced() {
  lock_.assert_held();
  endpoint_.declare_quiesced();
  rails_.declare_quiesced();
}

void Worker::add_region(std::span<const std::byte> bytes, void* descriptor) {
  lock_.assert_held();
  transfer_state_.regions.push_back({bytes, descriptor});
}

void Worker::set_wake_ups(const WakeUps* wake_ups) {
  lock_.assert_held();
  wake_ups_ = wake_ups;
}

void Worker::complete_many(int count) {
  for (int rounds = 1;; count = endpoint_.poll(polled_), ++rounds) {
    if (count < 0) return take_failure();
    for (const auto& completion : std::span(polled_).first(static_cast<std::size_t>(count)))
      complete(completion);
    if (count < std::ssize(polled_) || rounds == 8) return;
  }
}

void Worker::do_chores() {
  chores_due_.set(false);
  if (!rails_.empty() && rails_.progress()) chores_due_.set();
  if (messages_.has_retries()) messages_.retry();
  if (items_.has_retries()) items_.retry();
  if (markers_.has_withdrawals()) markers_.withdraw();
  if (transfers().owes_proofs()) transfers().prove_writes();
  if (!buffers_.has(BufferPool::Purpose::own_operation)) aggregator_.send_all();
  if (tick_due_.load(std::memory_order_relaxed)) tick();
  if (polls() % polls_between_clock_reads == 0) keep_time();
  if (messages_.has_retries() || items_.has_retries() || markers_.has_withdrawals() ||
      transfers().owes_proofs())
    chores_due_.set();
}

bool Worker::serve() {
  lock_.assert_held();
  aggregator_.send_overdue();
  aggregator_.end_burst();
  // psm3 looks at idle sockets in one poll of some twenty.
  const bool is_blind = network_.protocols().sleep() == fabric::Sleep::in_naps;
  for (unsigned left = is_blind ? polls_between_clock_reads : 1; left != 0; --left) {
    if (!rails_.empty()) chores_due_.set();
    progress();
  }
  tick();
  return has_work();
}

// Asking the provider may land more.
bool Worker::prepare_to_sleep() {
  lock_.assert_held();
  return endpoint_.prepare_to_sleep() && !messages_.read_rings();
}

bool Worker::has_work() const {
  return messages_.has_retries() || items_.has_retries() || markers_.has_withdrawals() ||
         operations_.in_use() > messages_.receive_buffers();
}

// What fails on its way in may be a stranger's. If it was a peer's, that peer will notice.
void Worker::take_failure() {
  const fabric::Failure failure = endpoint_.take_failure();
  auto* const operation = static_cast<Operation*>(failure.request);
  if (operation != nullptr && operation->kind == Operation::Kind::receive)
    return messages_.on_received(*operation, 0);
  if ((operation == nullptr && failure.incoming) || peers_.may_close()) return;
  throw_peer_lost(network_.choice(), operation != nullptr ? operation->peer->pe() : -1,
                  failure.cause);
}

Worker::Outcome Worker::handle(Peer& source, MessageKind kind, std::span<const std::byte> body,
                               std::byte* reply) {
  lock_.assert_held();
  if (kind == MessageKind::batch) {
    // A private worker is only ever pinged.
    if (!is_shared_ && !body.empty()) return {Verdict::malformed};
    if (!body.empty()) ++counters_[Counter::applied_batches];
    ItemDelivery::From items(items_, source);
    const auto results =
        apply_batch(body, network_.batch_targets(), network_.device_server(), &items, reply);
    if (results.value_or(0) != 0) ++counters_[Counter::answers];
    return {results ? Verdict::accepted : Verdict::malformed, results.value_or(0)};
  }
  if (kind == MessageKind::nudge) return last_nudge_ = now(), Outcome{Verdict::accepted};
  if (kind == MessageKind::full_inbox) return {ItemDelivery::take_full_inbox(source, body)};
  if (kind == MessageKind::reply) return {Aggregator::take_reply(source, body)};
  return {is_of_collective(kind) ? collectives_.on_message(source, kind, body)
                                 : Verdict::malformed};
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

// A target that naps polls too seldom for what gives it no sign: transfers of a provider with no
// descriptor, and all that comes by a further rail. Peers are taken to be like this PE, whose
// sockets are not watched once it has a private worker.
void Worker::nudge_targets() {
  const ProtocolTable& protocols = network_.protocols();
  const bool is_silent = protocols.needs_target() && endpoint_.wait_fd() < 0 &&
                         (protocols.sleep() != fabric::Sleep::on_sockets || !is_shared_);
  if ((!is_silent && rails_.empty()) || peers_.may_close() ||
      last_tick_ - last_nudge_sent_ < WakeUps::look_interval / 2 ||
      (operations_.in_use() == messages_.receive_buffers() && !rails_.is_meeting()))
    return;
  last_nudge_sent_ = last_tick_;
  for (const auto& peer : peers_.all()) {
    const bool needs_polls = is_silent ? peer->ordering.has_transfers()
                                       : protocols.needs_target() && peer->ordering.has_stripes();
    if ((needs_polls || last_tick_ < peer->rails_met_by) && !peer->messages.has_backlog() &&
        buffers_.has(BufferPool::Purpose::own_operation))
      messages_.send(*peer, {buffers_.take(), sizeof(Header)}, MessageKind::nudge, Ack::optional);
  }
}

bool Worker::is_target_of_transfers() const {
  lock_.assert_held();
  return network_.protocols().needs_target() &&
         (last_tick_ - last_nudge_ < 3 * WakeUps::look_interval ||
          (is_shared_ && markers_.is_landing({0, UINT64_MAX})));
}

void Worker::tick() {
  constexpr std::chrono::milliseconds active_for(50);
  tick_due_.store(false, std::memory_order_relaxed);
  aggregator_.send_overdue();
  collectives_.send_notices();
  last_tick_ = now();
  nudge_targets();
  const std::uint64_t traffic =
      endpoint_.operations_posted() + counters_[Counter::messages_received];
  if (std::exchange(traffic_at_tick_, traffic) != traffic || has_work()) last_traffic_ = last_tick_;
  is_active_.store(last_tick_ - last_traffic_ < active_for, std::memory_order_relaxed);
  fetches_.store(static_cast<unsigned>(counters_[Counter::reads] + counters_[Counter::answers]),
                 std::memory_order_relaxed);
  liveness_.audit(last_tick_);
}

}  // namespace twill::net
