#include "comm/messenger.h"

#include <algorithm>

#include "base/error.h"

namespace twill::comm {
namespace {

constexpr std::uint64_t window = 16;

using Purpose = BufferPool::Purpose;

[[noreturn]] void refuse(std::size_t size) {
  fatal(concat("refused a malformed message of ", format_bytes(size),
               " from the fabric.\nCheck that all PEs use one Twill build, and that no other "
               "program sends to their ports."));
}

Header header_of(std::span<const std::byte> message) {
  Header header{};
  std::memcpy(&header, message.data(), sizeof header);
  return header;
}

bool accept_results(Peer& peer, std::span<const std::byte> body) {
  for (; !body.empty(); peer.destinations.pop_front()) {
    if (peer.destinations.empty() || peer.destinations.front().size() > body.size()) return false;
    const std::span<std::byte> destination = peer.destinations.front();
    shm::copy(destination.data(), body.data(), destination.size());
    body = body.subspan(destination.size());
  }
  return true;
}

}  // namespace

Messenger::Messenger(fabric::Endpoint& endpoint, BufferPool& buffers, OperationPool& operations,
                     const Segments& segments, int my_pe, int job_size)
    : endpoint_(endpoint),
      buffers_(buffers),
      operations_(operations),
      segments_(segments),
      my_pe_(my_pe),
      peers_(static_cast<std::size_t>(job_size)),
      mailroom_(segments[SegmentId::status].storage.first(StatusLayout::message_rings)) {
  buffers_.register_with(endpoint_);
  for (std::size_t i = 0; i < receive_buffers; ++i) {
    post_receive(operations_.take(Operation::Kind::receive, nullptr, buffers_.take()));
  }
}

Peer& Messenger::add_peer(int pe) {
  auto& slot = peers_[static_cast<std::size_t>(pe)];
  slot = std::make_unique<Peer>(pe);
  known_.push_back(slot.get());
  if (known_.size() <= StatusLayout::lanes)
    slot->lane_here = static_cast<std::uint32_t>(known_.size());
  if (endpoint_.traits().landing == fabric::Landing::stream)
    rings_given_ = std::min(known_.size(), StatusLayout::ring_lanes);
  return *slot;
}

bool Messenger::is_being_written(const WriteMarker& range) const {
  const std::span markers(
      reinterpret_cast<const WriteMarker*>(segments_.address(StatusLayout::marker(1))),
      std::min(known_.size(), StatusLayout::lanes));
  return std::any_of(markers.begin(), markers.end(),
                     [&](const WriteMarker& marker) { return marker.overlaps(range); });
}

bool Messenger::open_batch(Peer& peer) {
  if (peer.batches_sent - peer.batches_applied >= window) return false;
  if (!buffers_.has(Purpose::own_operation)) {
    close_all_batches();
    return false;
  }
  peer.batch = BatchWriter(buffers_.take());
  peer.batch_of_signals = false;
  peer.batch_size_at_fence = 0;
  if (!std::exchange(peer.listed_open, true)) open_.push_back(&peer);
  return true;
}

void Messenger::close_batch(Peer& peer, Answer answer) {
  const BatchWriter batch = std::exchange(peer.batch, {});
  ++peer.batches_sent;
  const std::uint64_t unasked =
      peer.batches_sent - std::max(peer.batches_asked, peer.batches_applied);
  if (batch.has_results() || unasked >= window / 2) answer = Answer::wanted;
  if (answer == Answer::wanted) peer.batches_asked = peer.batches_sent;
  peer.unproven = answer != Answer::wanted;
  // The batch follows them on the connection, so its answer proves them too.
  peer.writes_unconfirmed = false;
  send(peer, batch.message(), MessageKind::batch, answer);
}

void Messenger::close_all_batches() {
  for (Peer* const peer : open_) {
    peer->listed_open = false;
    if (peer->batch.is_open()) close_batch(*peer, Answer::optional);
  }
  open_.clear();
}

bool Messenger::ask_for_answer(Peer& peer) {
  const bool covered = std::max(peer.batches_asked, peer.batches_applied) == peer.batches_sent;
  return (covered && !peer.batch.is_open()) || ping(peer);
}

bool Messenger::ping(Peer& peer) {
  if (!peer.batch.is_open()) {
    if (!buffers_.has(Purpose::answer)) return false;
    peer.batch = BatchWriter(buffers_.take());
  }
  close_batch(peer, Answer::wanted);
  return true;
}

bool Messenger::send_mail(Peer& peer, const Draft& letter) {
  if (!buffers_.has(Purpose::answer)) return false;
  std::byte* const message = buffers_.take();
  std::byte* const end = mailroom_.write_message(peer.mail, letter, message + sizeof(Header));
  // Later letters can go in cells again once the batches before this one are answered for.
  const bool asks = std::max(peer.batches_asked, peer.batches_applied) != peer.batches_sent;
  if (asks) peer.batches_asked = peer.batches_sent;
  peer.unproven = true;
  send(peer, {message, end}, MessageKind::mail, asks ? Answer::wanted : Answer::optional);
  return true;
}

bool Messenger::take_mail(Peer& peer, std::uint64_t key, Letter& letter) {
  if (mailroom_.read_cells(peer.mail)) peer.heard = true;
  if (peer.mail.needs_annexes) [[unlikely]]
    offer_annexes(peer);
  return mailroom_.take(peer.mail, key, letter);
}

void Messenger::offer_annexes(Peer& peer) {
  peer.mail.needs_annexes = false;
  if (endpoint_.traits().landing != fabric::Landing::stream ||
      !buffers_.has(Purpose::own_operation))
    return;
  const auto annexes = buffers_.add_inbox(Mailroom::cells_in_ring * Mailroom::annex_size);
  const fabric::RemoteRegion region =
      endpoint_.register_memory(annexes, fabric::Exposure::remote_write).remote;
  peer.mail.my_annexes = annexes.data();
  std::byte* const message = buffers_.take();
  std::memcpy(message + sizeof(Header), &region, sizeof region);
  peer.unproven = true;
  send(peer, {message, sizeof(Header) + sizeof region}, MessageKind::annexes, Answer::optional);
}

void Messenger::send(Peer& peer, std::span<std::byte> message, MessageKind kind, Answer answer) {
  const Header header{static_cast<std::uint32_t>(my_pe_),
                      peer.next_order_out++,
                      peer.next_order_in,
                      peer.batches_received,
                      peer.lane_here,
                      kind,
                      static_cast<std::uint8_t>(answer),
                      0};
  std::memcpy(message.data(), &header, sizeof header);
  if (peer.backlog.empty() && transmit(peer, message)) return;
  mark_stuck(peer);
  peer.backlog.push_back(message);
}

bool Messenger::has_ring_slot(const Peer& peer, std::span<const std::byte> message) const {
  const fabric::Traits& traits = endpoint_.traits();
  const std::uint32_t lane = peer.lane_there.value_or(0);
  return traits.landing == fabric::Landing::stream && lane != 0 &&
         lane <= StatusLayout::ring_lanes && message.size() <= MessageRing::longest_message &&
         sizeof(MessageRing::Slot) <= traits.inject_size &&
         header_of(message).order - peer.received_there < MessageRing::slots;
}

bool Messenger::transmit(Peer& peer, std::span<std::byte> message) {
  if (has_ring_slot(peer, message)) {
    const fabric::RemoteRegion& status = status_regions_[static_cast<std::size_t>(peer.pe)];
    const std::size_t offset =
        ring_offset(*peer.lane_there) + MessageRing::offset_of(header_of(message).order);
    if (!endpoint_.inject_write({peer.pe, status.base + offset, status.key},
                                MessageRing::pack(message).used()))
      return false;
    buffers_.give_back(message.data());
    return true;
  }
  if (message.size() <= endpoint_.traits().inject_size) {
    if (!endpoint_.inject(peer.pe, message)) return false;
    buffers_.give_back(message.data());
    return true;
  }
  Operation& operation = operations_.take(Operation::Kind::send, &peer, message.data());
  if (endpoint_.send(peer.pe, message, buffers_.descriptor(), operation)) return true;
  operations_.give_back(operation);
  return false;
}

void Messenger::post_receive(Operation& receive) {
  if (!endpoint_.receive({receive.buffer, message_capacity}, buffers_.descriptor(), receive)) {
    unposted_.push_back(&receive);
  }
}

void Messenger::mark_stuck(Peer& peer) {
  if (std::find(stuck_.begin(), stuck_.end(), &peer) == stuck_.end()) stuck_.push_back(&peer);
}

void Messenger::retry() {
  for (Operation* const receive : std::exchange(unposted_, {})) post_receive(*receive);
  for (Peer* const peer : stuck_) {
    while (!peer->backlog.empty() && transmit(*peer, peer->backlog.front()))
      peer->backlog.pop_front();
    deliver_held(*peer);
  }
  std::erase_if(stuck_,
                [](const Peer* peer) { return peer->backlog.empty() && peer->held.empty(); });
}

void Messenger::on_received(Operation& receive, std::size_t size) {
  if (size < sizeof(Header) || size > message_capacity) refuse(size);
  const std::span<const std::byte> message(receive.buffer, size);
  const Header header = header_of(message);
  if (header.source >= peers_.size()) refuse(size);
  Peer& source = peer(static_cast<int>(header.source));
  if (header.order != source.next_order_in && source.lane_here - 1 < rings_given_)
    read_ring(source);
  accept(source, message);
  post_receive(receive);
}

bool Messenger::read_ring(Peer& peer) {
  bool any = false;
  for (MessageRing::Slot slot; ring_of(peer).take(peer.next_order_in, slot); any = true)
    accept(peer, slot.message());
  return any;
}

void Messenger::accept(Peer& source, std::span<const std::byte> message) {
  const std::uint32_t order = header_of(message).order;
  source.heard = true;
  if (order == source.next_order_in && deliver(source, message)) return;
  source.held[order].assign(message.begin(), message.end());
  mark_stuck(source);
}

void Messenger::deliver_held(Peer& peer) {
  for (;;) {
    const auto next = peer.held.find(peer.next_order_in);
    if (next == peer.held.end() || !deliver(peer, next->second)) return;
    peer.held.erase(next);
  }
}

bool Messenger::deliver(Peer& peer, std::span<const std::byte> message) {
  const Header header = header_of(message);
  if ((header.kind == MessageKind::batch || header.wants_answer != 0) &&
      !buffers_.has(Purpose::answer))
    return false;
  const auto body = message.subspan(sizeof header);
  const std::uint32_t newly_applied =
      header.applied - static_cast<std::uint32_t>(peer.batches_applied);
  if (newly_applied > peer.batches_sent - peer.batches_applied || header.lane > StatusLayout::lanes)
    refuse(message.size());
  peer.lane_there = header.lane;
  peer.received_there = header.received;
  bool accepted = false;
  if (header.kind == MessageKind::batch) {
    accepted = accept_batch(peer, body, header.wants_answer != 0);
  } else if (header.kind == MessageKind::results) {
    accepted = accept_results(peer, body);
  } else if (header.kind == MessageKind::mail) {
    const Mailroom::Outcome outcome = mailroom_.read_message(peer.mail, body);
    if (outcome == Mailroom::Outcome::early) return false;
    accepted = outcome == Mailroom::Outcome::accepted;
    if (header.wants_answer != 0)
      send(peer, {buffers_.take(), sizeof(Header)}, MessageKind::results, Answer::optional);
  } else if (header.kind == MessageKind::annexes) {
    accepted = body.size() == sizeof(fabric::RemoteRegion);
    if (accepted) std::memcpy(&peer.mail.their_annexes.emplace(), body.data(), body.size());
  }
  if (!accepted) refuse(message.size());
  ++peer.next_order_in;
  peer.batches_applied += newly_applied;
  if (peer.has_batches()) return true;
  peer.has_batched_put = false;
  peer.lone_puts = {};
  return true;
}

bool Messenger::accept_batch(Peer& peer, std::span<const std::byte> body, bool wants_answer) {
  std::byte* const answer = buffers_.take();
  const auto results = apply_batch(body, segments_, device_, answer + sizeof(Header));
  if (!results) return false;
  ++peer.batches_received;
  if (wants_answer) {
    send(peer, {answer, sizeof(Header) + *results}, MessageKind::results, Answer::optional);
  } else {
    buffers_.give_back(answer);
  }
  return true;
}

}  // namespace twill::comm
