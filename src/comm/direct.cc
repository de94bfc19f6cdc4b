// Operations that the engine posts as FI_RMA and FI_ATOMIC.
#include <algorithm>

#include "comm/engine.h"

namespace twill::comm {
namespace {

// Pieces of a large transfer are in flight together, and each one's completion is a sign of life.
constexpr std::size_t largest_piece = 4 << 20;
constexpr WriteMarker no_marker;

}  // namespace

fabric::Target Engine::target(Location at, const Peer& peer) const {
  const fabric::RemoteRegion& region =
      remote_[index_of(at.segment)][static_cast<std::size_t>(peer.pe)];
  return {peer.pe, region.base + at.offset, region.key};
}

// Nothing if the bytes must pass through the pool. Registering them instead would need a cache,
// which goes stale when the program maps memory again, and fails on read-only pages.
std::optional<void*> Engine::descriptor_of(std::span<const std::byte> bytes) const {
  for (const LocalRegion& region : local_) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) -
                               reinterpret_cast<std::uintptr_t>(region.bytes.data());
    if (offset < region.bytes.size() && bytes.size() <= region.bytes.size() - offset) {
      return region.descriptor;
    }
  }
  return traits().local_registration ? std::nullopt : std::optional<void*>(nullptr);
}

bool Engine::is_on_device(std::span<const std::byte> bytes) const {
  if (segments_[SegmentId::device_heap].storage.empty()) return false;
  const auto at = segments_.locate(bytes.data());
  return at && at->on_device();
}

template <typename Post>
void Engine::post(Guard& guard, Peer& peer, const Post& attempt) {
  constexpr unsigned posts_between_polls = 32;
  if (++posts_ % posts_between_polls == 0) progress();
  if (attempt()) [[likely]]
    return;
  for (Waiter waiter;; pause(guard, waiter, peer)) {
    peer.refusing = true;
    progress();
    if (attempt()) break;
  }
  peer.refusing = false;
}

Operation& Engine::new_operation(Guard& guard, Operation::Kind kind, Peer& peer, bool with_buffer) {
  const auto has_buffer = [&] {
    return !with_buffer || buffers_.has(BufferPool::Purpose::own_operation);
  };
  for (Waiter waiter; !operations_.has_room() || !has_buffer(); pause(guard, waiter, peer)) {
    messenger_.close_all_batches();
    progress();
  }
  return operations_.take(kind, &peer, with_buffer ? buffers_.take() : nullptr);
}

std::uint64_t Engine::write(Guard& guard, Peer& peer, Location to, std::span<const std::byte> data,
                            Mode mode) {
  if (peer.has_batched_put || peer.lone_puts.overlaps(WriteMarker::of(to, data.size())) ||
      peer.batches_applied < peer.fenced_batches ||
      !peer.pending.done_through(peer.fenced_operations))
    await_cpu_work(guard, peer);

  // Nobody polls the other segments.
  const bool marked = may_tear() && to.segment < SegmentId::status && peer.lane_there != 0U;
  const bool framed = marked && traits().landing == fabric::Landing::stream && !is_on_device(data);
  if (marked && !framed) announce(guard, peer, WriteMarker::of(to, data.size()));

  // Proof of delivery costs the target a message, and saves quiet a round trip. So it is asked for
  // with the write after which the program called quiet the last time.
  const bool quiet_likely = ++peer.writes_since_quiet == peer.writes_before_quiet;
  const bool prove = !traits().ordered || (traits().confirms_delivery && quiet_likely);
  if (!prove && !marked && data.size() <= traits().inject_size && !is_on_device(data)) {
    post(guard, peer, [&] { return endpoint_.inject_write(target(to, peer), data); });
    peer.writes_unconfirmed = peer.unproven = true;
    return 0;
  }

  const std::optional<void*> descriptor = descriptor_of(data);
  const bool copied = !descriptor || (mode == Mode::blocking &&
                                      data.size() <= message_capacity / 2 && !is_on_device(data));
  const std::size_t step =
      copied ? message_capacity : std::min(largest_piece, traits().max_transfer);
  for (std::size_t done = 0, size = 0; done < data.size(); done += size) {
    // An adapter cuts a write into packets from its start, which must therefore be a word's.
    constexpr std::size_t shortest_packet = 256;
    const bool misaligned = !may_tear() && (to.offset + done) % sizeof(std::uint64_t) != 0;
    size = piece_size(to + done, data.size() - done, misaligned ? shortest_packet : step);
    auto piece = data.subspan(done, size);
    const bool proves = prove && (!traits().ordered || done + size == data.size());
    const auto confirm = proves ? fabric::Confirm::delivery : fabric::Confirm::buffer_free;
    Operation& operation = new_operation(guard, Operation::Kind::transfer, peer, copied);
    if (copied)
      piece = {static_cast<std::byte*>(std::memcpy(operation.buffer, piece.data(), size)), size};
    operation.marker = WriteMarker::of(to + done, size);
    post(guard, peer, [&] {
      if (!framed) {
        return endpoint_.write(target(to + done, peer), piece,
                               copied ? buffers_.descriptor() : *descriptor, confirm, operation);
      }
      const fabric::Target marker = target(StatusLayout::marker(*peer.lane_there), peer);
      return endpoint_.write_pieces(
          std::array{fabric::Piece{marker, std::as_bytes(std::span(&operation.marker, 1))},
                     fabric::Piece{target(to + done, peer), piece},
                     fabric::Piece{marker, std::as_bytes(std::span(&no_marker, 1))}},
          confirm, operation);
    });
    peer.pending.add(operation);
    peer.writes_unconfirmed = peer.unproven = !proves;
  }
  if (marked && !framed) {
    peer.announcing = false;
    peer.announced = peer.pending.issued();
    announced_.push_back(&peer);
  }
  return copied ? 0 : peer.pending.issued();
}

// The marker must be in place before the first byte lands, and a peer has one at a time.
void Engine::announce(Guard& guard, Peer& peer, WriteMarker marker) {
  for (Waiter waiter; peer.announcing || peer.announced; pause(guard, waiter, peer)) progress();
  peer.announcing = true;
  write_messages(guard, peer, StatusLayout::marker(*peer.lane_there),
                 std::as_bytes(std::span(&marker, 1)), EntryKind::put);
  await(guard, {&peer, 0, peer.batches_sent});
}

void Engine::withdraw_announcements() {
  std::erase_if(announced_, [&](Peer* peer) {
    if (!peer->pending.done_through(*peer->announced)) return false;
    if (peer->batch.is_open()) messenger_.close_batch(*peer, Messenger::Answer::optional);
    if (!messenger_.open_batch(*peer)) return false;
    peer->batch.add_put(StatusLayout::marker(*peer->lane_there), &no_marker, sizeof no_marker);
    messenger_.close_batch(*peer, Messenger::Answer::wanted);
    peer->announced.reset();
    return true;
  });
}

void Engine::read(Guard& guard, Peer& peer, std::span<std::byte> data, Location from) {
  const std::optional<void*> descriptor = descriptor_of(data);
  const std::size_t step =
      descriptor ? std::min(largest_piece, traits().max_transfer) : message_capacity;
  for (std::size_t done = 0; done < data.size(); done += step) {
    auto piece = data.subspan(done, std::min(step, data.size() - done));
    Operation& operation = new_operation(guard, Operation::Kind::transfer, peer, !descriptor);
    if (!descriptor) {
      operation.result = piece;
      piece = {operation.buffer, piece.size()};
    }
    post(guard, peer, [&] {
      return endpoint_.read(target(from + done, peer), piece,
                            descriptor.value_or(buffers_.descriptor()), operation);
    });
    peer.pending.add(operation);
    peer.writes_unconfirmed = false;
  }
}

void Engine::apply_atomic(Guard& guard, Peer& peer, Location at, const Atomic& atomic,
                          void* result) {
  Operation& operation = new_operation(guard, Operation::Kind::atomic, peer, false);
  if (result != nullptr) operation.result = {static_cast<std::byte*>(result), atomic.size};
  post(guard, peer, [&] {
    return endpoint_.atomic(target(at, peer), atomic, result != nullptr, operation.words,
                            operation);
  });
  peer.pending.add(operation);
  ++peer.atomics_pending;
  peer.writes_unconfirmed = false;
}

// A read comes back only after the writes before it have landed.
void Engine::confirm_writes(Guard& guard, Peer& peer) {
  Operation& operation = new_operation(guard, Operation::Kind::transfer, peer, false);
  post(guard, peer, [&] {
    return endpoint_.read(target({SegmentId::status, 0}, peer), buffers_.sink(),
                          buffers_.descriptor(), operation);
  });
  peer.pending.add(operation);
  peer.writes_unconfirmed = false;
}

}  // namespace twill::comm
