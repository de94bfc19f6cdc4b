#include "net/active_messages.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "net/peer.h"

namespace twill::net {
namespace {

using Purpose = BufferPool::Purpose;

// It carries the job's secret, so it is no stranger's.
[[noreturn, gnu::noinline]] void refuse(std::size_t size) {
  throw Error(concat("refused a malformed message of ", format_bytes(size),
                     " from the fabric.\nCheck that all PEs use one Twill build."));
}

Header header_of(std::span<const std::byte> message) {
  Header header{};
  std::memcpy(&header, message.data(), sizeof header);
  return header;
}

// Only shared workers take part in collectives.
std::size_t inbox_size(const ProtocolTable& protocols, WorkerId me) {
  const auto has = [&](Protocol protocol) {
    return protocols.has(Use::message, protocol) ||
           (me.is_shared() && protocols.has(Use::collective, protocol));
  };
  if (has(Protocol::overflow_write)) return MessageRing::end_of_overflows;
  return has(Protocol::ring_message) || has(Protocol::awaited_ring_message)
             ? MessageRing::end_of_rings
             : MessageRing::start_of_rings;
}

}  // namespace

ActiveMessages::ActiveMessages(const WorkerParts& parts, WorkerId me, MessageHandler& handler)
    : parts_(parts),
      me_(me),
      handler_(handler),
      inbox_(parts.buffers.add_inbox(inbox_size(parts.protocols, me))),
      ring_count_(inbox_.size() < MessageRing::end_of_rings ? 0 : MessageRing::count),
      polls_rings_(parts.protocols.has(Use::message, Protocol::ring_message)) {
  parts.buffers.register_with(parts.endpoint);
  add_field(card_, Field::inbox,
            parts.endpoint.register_memory(inbox_, fabric::Exposure::remote).card);
  if (!me.is_shared()) add_field(card_, Field::address, parts.endpoint.address());
  for (std::size_t i = 0; i < receive_buffers(); ++i)
    post_receive(parts.operations.take(Operation::Kind::receive, nullptr, parts.buffers.take()));
}

[[gnu::flatten]] void ActiveMessages::send(Peer& peer, std::span<std::byte> message,
                                           MessageKind kind, Ack ack) {
  assert(message.size() >= sizeof(Header) && message.size() <= parts_.buffers.size());
  MessageStream& stream = peer.messages;
  Header header{parts_.network.secret(),
                me_,
                stream.next_out_++,
                stream.next_in_,
                stream.batches_applied_here_,
                kind,
                ack};
  header.allowance = allowance() & 31U;
  header.holds_items = peer.items.knows_of_those_here = peer.items.are_held_here();
  std::memcpy(message.data(), &header, sizeof header);
  if (stream.backlog_.empty() && greet(peer) && transmit(peer, message)) return;
  mark_stuck(peer);
  stream.backlog_.push_back(message);
}

// Batches that come early, or when there is no buffer for their reply, are held. The more peers
// there are, the less each may have on its way.
std::uint8_t ActiveMessages::allowance() const {
  constexpr int for_all = 25;
  constexpr int least = 10;
  return static_cast<std::uint8_t>(
      std::max(least, for_all - static_cast<int>(std::bit_width(parts_.peers.all().size()))));
}

bool ActiveMessages::greet(Peer& peer) {
  if (peer.messages.has_greeted_) [[likely]]
    return true;
  if (!parts_.buffers.has(Purpose::greeting)) return false;
  fabric::Bytes card = card_;
  add_number(card, Field::ordinal, peer.ordinal());
  if (card.size() > body_capacity) throw Error("the provider's address does not fit in a message");
  Header header{parts_.network.secret(), me_, 0, 0, 0, MessageKind::greeting, Ack::optional};
  header.allowance = allowance() & 31U;
  std::byte* const message = parts_.buffers.take();
  std::memcpy(message, &header, sizeof header);
  std::copy(card.begin(), card.end(), message + sizeof header);
  peer.messages.has_greeted_ = transmit(peer, {message, sizeof header + card.size()});
  if (!peer.messages.has_greeted_) parts_.buffers.give_back(message);
  return peer.messages.has_greeted_;
}

// A message that finds no room in a ring is sent.
Protocol ActiveMessages::protocol_for(const Peer& peer, std::span<const std::byte> message) const {
  const MessageStream& stream = peer.messages;
  const Header header = header_of(message);
  const Protocol protocol = parts_.protocols.choose(
      is_of_collective(header.kind) ? Use::collective : Use::message, message.size());
  if (protocol == Protocol::injected_message || protocol == Protocol::sent_message) return protocol;
  const std::size_t places =
      protocol == Protocol::overflow_write ? MessageRing::overflows : MessageRing::slots;
  if (stream.has_greeted_ && stream.ordinal_there_ - 1 < ring_count_ && !parts_.peers.may_close() &&
      header.order - stream.received_there_ < places)
    return protocol;
  return parts_.protocols.choose(Use::message, message.size()) == Protocol::sent_message
             ? Protocol::sent_message
             : Protocol::injected_message;
}

bool ActiveMessages::transmit(Peer& peer, std::span<std::byte> message) {
  fabric::Endpoint& endpoint = parts_.endpoint;
  const Protocol protocol = protocol_for(peer, message);
  if (protocol == Protocol::sent_message || protocol == Protocol::overflow_write) {
    Operation& operation = parts_.operations.take(Operation::Kind::send, &peer, message.data());
    const bool is_taken =
        protocol == Protocol::overflow_write
            ? write_to_ring(peer, message, &operation)
            : endpoint.send(peer.destination(), message, parts_.buffers.descriptor(), operation);
    if (!is_taken) parts_.operations.give_back(operation);
    return is_taken;
  }
  const bool is_taken = protocol == Protocol::injected_message
                            ? endpoint.inject(peer.destination(), message)
                            : write_to_ring(peer, message, nullptr);
  if (is_taken) parts_.buffers.give_back(message.data());
  return is_taken;
}

bool ActiveMessages::write_to_ring(Peer& peer, std::span<std::byte> message, Operation* overflow) {
  const std::uint64_t ordinal = peer.messages.ordinal_there_;
  const std::uint32_t order = header_of(message).order;
  const auto at = [&](std::size_t offset) {
    return fabric::Target{peer.destination(), peer.messages.inbox_.base + offset,
                          peer.messages.inbox_.key};
  };
  std::span in_slot = message;
  if (overflow != nullptr) {
    const std::uint64_t size = message.size();
    in_slot = {message.data() + size, sizeof size};
    std::memcpy(in_slot.data(), &size, sizeof size);
  }
  const std::span<const std::byte> sealed = MessageSlot::seal(in_slot);
  const fabric::Piece slot{at(MessageRing::end_of_slot(ordinal, order) - sealed.size()), sealed};
  const std::array pieces{
      fabric::Piece{at(MessageRing::start_of_overflow(ordinal, order)), message}, slot};
  if (overflow != nullptr
          ? !parts_.endpoint.write_pieces(pieces, fabric::Confirm::buffer_free, *overflow)
          : !parts_.endpoint.inject_write(slot.to, slot.data))
    return false;
  ++parts_.counters[Counter::ring_messages];
  return true;
}

bool ActiveMessages::transmit_backlog(Peer& peer) {
  auto& backlog = peer.messages.backlog_;
  while (!backlog.empty() && greet(peer) && transmit(peer, backlog.front())) backlog.pop_front();
  return backlog.empty();
}

void ActiveMessages::on_sent(Operation& send) {
  parts_.buffers.give_back(send.buffer);
  parts_.operations.give_back(send);
}

void ActiveMessages::post_receive(Operation& receive) {
  if (parts_.endpoint.receive({receive.buffer, parts_.buffers.size()}, parts_.buffers.descriptor(),
                              receive))
    return;
  unposted_.push_back(&receive);
  parts_.chores_due.set();
}

void ActiveMessages::mark_stuck(Peer& peer) {
  if (!std::exchange(peer.messages.is_stuck_, true)) stuck_.push_back(&peer);
  parts_.chores_due.set();
}

// Delivering may send a reply, but only to a peer that is listed already.
void ActiveMessages::retry() {
  for (Operation* const receive : std::exchange(unposted_, {})) post_receive(*receive);
  std::erase_if(stuck_, [&](Peer* peer) {
    do {
      deliver_held(*peer);
    } while (read_ring(*peer));
    peer->messages.is_stuck_ =
        !transmit_direct_reply(*peer) || !transmit_backlog(*peer) || !peer->messages.held_.empty();
    return !peer->messages.is_stuck_;
  });
}

void ActiveMessages::on_received(Operation& receive, std::size_t size) {
  const std::span<const std::byte> message(receive.buffer,
                                           size <= parts_.buffers.size() ? size : 0);
  if (const auto header = decode_header(message, parts_.network.secret())) {
    if (header->source.pe() >= parts_.network.settings().job_size) refuse(size);
    Peer& source = parts_.peers.at(header->source);
    if (header->kind == MessageKind::direct_atomic) {
      serve_direct_atomic(source, message);
      return post_receive(receive);
    }
    if (header->order != source.messages.next_in_) read_ring(source);
    accept(source, *header, message);
  } else {
    ++parts_.counters[Counter::stray_messages];
  }
  post_receive(receive);
}

void ActiveMessages::serve_direct_atomic(Peer& source, std::span<const std::byte> message) {
  ++parts_.counters[Counter::messages_received];
  source.life.hear();
  const std::optional<std::uint64_t> old =
      me_.is_shared() && source.messages.is_greeted()
          ? apply_direct_atomic(message.subspan(sizeof(Header)), parts_.network.batch_targets())
          : std::nullopt;
  if (!old) refuse(message.size());
  ++parts_.counters[Counter::answers];
  source.messages.direct_reply_ = DirectReply::of(*old);
  if (!transmit_direct_reply(source)) mark_stuck(source);
}

bool ActiveMessages::transmit_direct_reply(Peer& peer) {
  DirectReply& reply = peer.messages.direct_reply_;
  const auto [base, key] = peer.messages.inbox_;
  if (reply.is_whole() && !parts_.endpoint.inject_write({peer.destination(), base, key},
                                                        std::as_bytes(std::span(&reply, 1))))
    return false;
  reply = {};
  return true;
}

MessageRing ActiveMessages::ring_of(const Peer& peer) const {
  return {inbox_, peer.ordinal(), peer.messages.next_in_};
}

bool ActiveMessages::read_rings() {
  const auto peers = parts_.peers.all();
  bool any = false;
  for (const auto& peer : peers.first(std::min(peers.size(), ring_count_))) {
    if (!ring_of(*peer).is_empty()) any = read_ring(*peer) || any;
  }
  return any;
}

bool ActiveMessages::read_ring(Peer& peer) {
  bool any = false;
  for (MessageSlot copy; peer.ordinal() <= ring_count_ && !ring_of(peer).is_empty(); any = true) {
    const std::span<const std::byte> message = ring_of(peer).take(copy);
    if (message.empty()) break;
    const auto header = decode_header(message, parts_.network.secret());
    if (!header) refuse(message.size());
    accept(peer, *header, message);
  }
  return any;
}

[[gnu::flatten]] void ActiveMessages::accept(Peer& source, const Header& header,
                                             std::span<const std::byte> message) {
  ++parts_.counters[Counter::messages_received];
  source.life.hear();
  if (header.order == source.messages.next_in_ && deliver(source, message)) return;
  source.messages.held_[header.order].assign(message.begin(), message.end());
  held_bytes_ += message.size();
  std::uint64_t& most = parts_.counters[Counter::most_held_bytes];
  most = std::max(most, held_bytes_);
  mark_stuck(source);
}

void ActiveMessages::deliver_held(Peer& peer) {
  auto& held = peer.messages.held_;
  for (;;) {
    const auto next = held.find(peer.messages.next_in_);
    if (next == held.end() || !deliver(peer, next->second)) return;
    held_bytes_ -= next->second.size();
    held.erase(next);
  }
}

bool ActiveMessages::deliver(Peer& peer, std::span<const std::byte> message) {
  MessageStream& stream = peer.messages;
  const Header header = header_of(message);
  const auto body = message.subspan(sizeof header);
  const bool is_batch = header.kind == MessageKind::batch;
  const bool needs_buffer = is_batch || header.ack == Ack::wanted;
  if (needs_buffer && !parts_.buffers.has(Purpose::reply)) return false;
  if (stream.is_greeted() == (header.kind == MessageKind::greeting)) refuse(message.size());

  std::byte* const reply = needs_buffer ? parts_.buffers.take() : nullptr;
  const auto [verdict, reply_size] =
      header.kind == MessageKind::greeting
          ? MessageHandler::Outcome{take_greeting(peer, body)}
          : handler_.handle(peer, header.kind, body, is_batch ? reply + sizeof header : nullptr);
  // A reply's data is in place before its batch counts as applied.
  if (verdict == Verdict::malformed || !peer.ordering.acknowledge(header.applied))
    refuse(message.size());
  peer.ordering.set_allowance(std::size_t{1} << header.allowance);
  peer.items.are_held_there = header.holds_items;
  stream.received_there_ = header.received;
  ++stream.next_in_;
  if (is_batch) ++stream.batches_applied_here_;
  if (header.ack == Ack::wanted) {
    send(peer, {reply, sizeof header + reply_size}, MessageKind::reply, Ack::optional);
  } else if (needs_buffer) {
    parts_.buffers.give_back(reply);
  }
  return true;
}

Verdict ActiveMessages::take_greeting(Peer& peer, std::span<const std::byte> card) {
  const std::uint64_t ordinal = decode_number(card, Field::ordinal).value_or(0);
  const auto inbox = decode_field(card, Field::inbox);
  const auto address = decode_field(card, Field::address);
  if (ordinal == 0 || !inbox || peer.is_guest() != address.has_value()) return Verdict::malformed;
  if (address) parts_.peers.set_address(peer, *address);
  peer.messages.ordinal_there_ = ordinal;
  peer.messages.inbox_ = parts_.endpoint.domain().import_region(*inbox);
  return Verdict::accepted;
}

}  // namespace twill::net
