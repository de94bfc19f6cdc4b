#include "net/transfers.h"

namespace twill::net {
namespace {

using fabric::Direction;
using Proof = PeerOrdering::Proof;

// One piece is registered while those before it are on the wire.
constexpr std::size_t registered_piece = 1 << 20;
constexpr std::size_t most_registrations = 8;
constexpr WriteMarker landed;

}  // namespace

void Transfers::expose(SegmentId segment, fabric::Bytes& card) {
  const std::span<std::byte> bytes = parts_.network.segments()[segment].storage;
  if (bytes.empty()) return;
  const fabric::Region region = parts_.endpoint.register_memory(bytes, fabric::Exposure::remote);
  state_.regions.push_back({bytes, region.descriptor});
  add_field(card, field_of(segment), region.card);
}

// A further rail is polled as a chore.
bool Transfers::count_if_taken(bool is_taken) {
  if (!state_.further_rail) return is_taken;
  state_.under_way += is_taken ? 1 : 0;
  parts_.chores_due.set();
  return is_taken;
}

bool Transfers::post_atomic(Peer& peer, Location at, const Atomic& atomic,
                            std::span<std::byte> result, fabric::Fence fence) {
  BufferPool& buffers = parts_.buffers;
  if (!parts_.operations.has_room() || !buffers.has(BufferPool::Purpose::own_operation))
    return false;
  Operation& fetch = parts_.operations.take(Operation::Kind::copied_read, &peer, buffers.take());
  // Even a copy of nothing needs a place.
  fetch.result = result.empty() ? std::span(fetch.buffer + word_size, 0) : result;
  if (!peer.life.note_taken(parts_.endpoint.atomic(parts_.peers.target(peer, at), atomic,
                                                   fetch.buffer, buffers.descriptor(), fence,
                                                   fetch))) {
    buffers.give_back(fetch.buffer);
    parts_.operations.give_back(fetch);
    return false;
  }
  peer.ordering.post_read(fetch);
  ++parts_.counters[result.empty() ? Counter::writes : Counter::reads];
  return true;
}

void Transfers::choose_staging(Transfer& transfer) const {
  const std::span<const std::byte> bytes = transfer.local_;
  for (const TransferState::Region& region : state_.regions) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                               reinterpret_cast<std::uintptr_t>(region.bytes.data());
    if (offset < region.bytes.size() && bytes.size() <= region.bytes.size() - offset) {
      transfer.descriptor_ = region.descriptor;
      return;
    }
  }
  transfer.staging_ = parts_.protocols.choose(Use::local_buffer, bytes.size());
  if (transfer.staging_ == Protocol::registered_buffer &&
      !(parts_.network.choice().registers_buffers &&
        parts_.endpoint.reserve_for_transfers(most_registrations * registered_piece)))
    transfer.staging_ = Protocol::copied_buffer;
}

Transfer Transfers::begin_write(Peer& peer, Location to, std::span<const std::byte> data,
                                WriteOptions options) {
  Transfer write(Direction::write, to, {const_cast<std::byte*>(data.data()), data.size()});
  peer.ordering.count_lone_update();
  const Protocol quiet = parts_.protocols.choose(Use::quiet);
  write.is_stripe_ = options.is_stripe;
  write.proves_ = options.is_stripe || quiet == Protocol::delivery_complete ||
                  quiet == Protocol::read_after_completion ||
                  (quiet == Protocol::predicted_delivery && peer.ordering.expects_quiet());
  write.is_framed_ = options.framed;
  choose_staging(write);
  if (options.wants_buffer_back && data.size() <= message_capacity / 2 &&
      !parts_.network.is_on_device(data))
    write.staging_ = Protocol::copied_buffer;
  return write;
}

Transfer Transfers::begin_read(std::span<std::byte> data, Location from, bool is_stripe) const {
  Transfer read(Direction::read, from, data);
  read.is_stripe_ = is_stripe;
  choose_staging(read);
  return read;
}

bool Transfers::post(Peer& peer, Transfer& transfer) {
  while (!transfer.local_.empty()) {
    if (transfer.next_size_ == 0 && !prepare_piece(peer, transfer)) return false;
    if (!peer.life.note_taken(post_pulse(peer, transfer) &&
                              count_if_taken(post_piece(peer, transfer))))
      return false;
    ++parts_.counters[transfer.direction_ == Direction::write ? Counter::writes : Counter::reads];
    const std::size_t size = std::exchange(transfer.next_size_, 0);
    if (transfer.direction_ == Direction::write) peer.life.note_written(size);
    transfer.remote_ = transfer.remote_ + size;
    transfer.local_ = transfer.local_.subspan(size);
  }
  return true;
}

// Only in order can a response be stuck behind writes. Whatever proves the next piece proves this.
bool Transfers::post_pulse(Peer& peer, const Transfer& transfer) {
  if (!peer.life.is_pulse_due(transfer.next_size_) || state_.further_rail ||
      transfer.direction_ != Direction::write || !parts_.protocols.keeps_order() ||
      parts_.peers.may_close() ||
      parts_.protocols.choose(Use::message, word_size) == Protocol::sent_message)
    return true;
  const std::uint64_t beat = parts_.endpoint.operations_posted();
  const Location at = StatusLayout::pulse(parts_.network.settings().my_pe);
  if (!parts_.endpoint.inject_write(parts_.peers.target(peer, at),
                                    std::as_bytes(std::span(&beat, 1))))
    return false;
  peer.life.note_pulse();
  return true;
}

std::size_t Transfers::longest_piece(const Transfer& transfer) const {
  if (transfer.direction_ == Direction::write && !parts_.protocols.may_tear() &&
      transfer.remote_.offset % word_size != 0)
    return shortest_packet;
  const std::size_t most = transfer.staging_ == Protocol::copied_buffer       ? message_capacity
                           : transfer.staging_ == Protocol::registered_buffer ? registered_piece
                                                                              : SIZE_MAX;
  return std::min(most, parts_.protocols.longest_piece());
}

bool Transfers::prepare_piece(Peer& peer, Transfer& transfer) {
  const std::span<std::byte> piece = transfer.local_.first(
      piece_size(transfer.remote_, transfer.local_.size(), longest_piece(transfer)));
  if (!parts_.operations.has_room() ||
      (transfer.staging_ == Protocol::registered_buffer && state_.pieces == most_registrations) ||
      (transfer.staging_ == Protocol::copied_buffer &&
       !parts_.buffers.has(BufferPool::Purpose::own_operation)))
    return false;
  transfer.next_ = &parts_.operations.take(Operation::Kind::transfer, &peer);
  if (transfer.staging_ == Protocol::registered_buffer) {
    transfer.next_->registration = parts_.endpoint.try_register(piece, transfer.direction_);
    if (!transfer.next_->registration.handle) {
      ++parts_.counters[Counter::refused_registrations];
      parts_.operations.give_back(*transfer.next_);
      transfer.staging_ = Protocol::copied_buffer;
      return prepare_piece(peer, transfer);
    }
    ++state_.pieces;
    parts_.counters[Counter::registered_bytes] += piece.size();
  } else if (transfer.staging_ == Protocol::copied_buffer) {
    Operation& operation = *transfer.next_;
    operation.buffer = parts_.buffers.take();
    if (transfer.direction_ == Direction::write) {
      shm::copy(operation.buffer, piece.data(), piece.size());
    } else {
      operation.kind = Operation::Kind::copied_read;
      operation.result = piece;
    }
    parts_.counters[Counter::copied_bytes] += piece.size();
  }
  transfer.next_size_ = piece.size();
  return true;
}

bool Transfers::post_piece(Peer& peer, Transfer& transfer) {
  std::span<std::byte> local = transfer.local_.first(transfer.next_size_);
  Operation& operation = *transfer.next_;
  void* descriptor = transfer.descriptor_;
  if (operation.registration.handle) descriptor = operation.registration.descriptor;
  if (operation.buffer != nullptr) {
    descriptor = pool_descriptor();
    local = {operation.buffer, local.size()};
  }
  if (transfer.direction_ == Direction::write) {
    if (!post_write(peer, transfer, local, descriptor)) return false;
    if (operation.buffer != nullptr) return true;
  } else {
    if (!parts_.endpoint.read(target(peer, transfer.remote_), local, descriptor, operation))
      return false;
    transfer.is_stripe_ ? peer.ordering.post_stripe(operation) : peer.ordering.post_read(operation);
  }
  transfer.ticket_ = peer.ordering.all_transfers();
  return true;
}

bool Transfers::post_write(Peer& peer, const Transfer& transfer, std::span<std::byte> local,
                           void* descriptor) {
  Operation& operation = *transfer.next_;
  // On an ordered fabric the last piece proves the others.
  const bool proves = transfer.proves_ &&
                      (!parts_.protocols.keeps_order() || local.size() == transfer.local_.size());
  const auto confirm = proves ? fabric::Confirm::delivery : fabric::Confirm::buffer_free;
  const fabric::Piece piece{target(peer, transfer.remote_), local};
  if (transfer.is_framed_) {
    operation.marker = WriteMarker::of(transfer.remote_, local.size());
    const fabric::Target marker =
        parts_.peers.target(peer, StatusLayout::marker(peer.messages.ordinal_there()));
    const std::array pieces{fabric::Piece{marker, std::as_bytes(std::span(&operation.marker, 1))},
                            piece, fabric::Piece{marker, std::as_bytes(std::span(&landed, 1))}};
    if (!parts_.endpoint.write_pieces(pieces, confirm, operation)) return false;
  } else if (!parts_.endpoint.write(piece, descriptor, confirm, transfer.fence_, operation)) {
    return false;
  }
  if (proves && parts_.protocols.completes_early())
    operation.kind = Operation::Kind::unproven_write;
  if (transfer.is_stripe_) return peer.ordering.post_stripe(operation), true;
  peer.ordering.post_write(operation, proves ? Proof::by_completion : Proof::none);
  peer.life.note_sent(proves ? Ack::wanted : Ack::optional);
  return true;
}

void Transfers::prove_writes() {
  std::erase_if(state_.unproven, [&](Operation* write) {
    Peer& peer = *write->peer;
    write->kind = Operation::Kind::flush;
    return peer.life.note_taken(count_if_taken(parts_.endpoint.read(
        target(peer, {SegmentId::status, 0}), parts_.buffers.sink(), pool_descriptor(), *write)));
  });
}

void Transfers::release_local_end(BufferPool& buffers, TransferState& state, Operation& operation) {
  if (operation.buffer != nullptr) buffers.give_back(operation.buffer);
  if (!operation.registration.handle) return;
  operation.registration = {};
  --state.pieces;
}

}  // namespace twill::net
