#include "net/collective_stream.h"

#include <algorithm>
#include <atomic>
#include <bit>

namespace twill::net {
namespace {

static_assert(CollectiveStream::rings <= UINT8_MAX);

std::size_t slot_offset(std::uint8_t ring, std::uint8_t count) {
  return StatusLayout::collective_rings + (ring - 1U) * CollectiveStream::ring_size +
         count % CollectiveStream::slots * sizeof(CollectiveSlot);
}

std::size_t overflow_offset(std::uint8_t count) {
  return count % CollectiveStream::slots * CollectiveStream::overflow_size;
}

}  // namespace

// The first message is an active one even if a slot is free, or the peer would never learn of its
// ring.
std::optional<std::size_t> CollectiveStream::free_slot(std::size_t payload_size) const {
  const auto unread = static_cast<std::uint8_t>(slots_written_ - slots_freed_);
  if (!has_offered_ring_ || ring_there_ == 0 || unread >= slots) return std::nullopt;
  if (!fits_in_slot(payload_size) && !overflow_there_) return std::nullopt;
  return slot_offset(ring_there_, slots_written_);
}

fabric::RemoteRegion CollectiveStream::next_overflow() const {
  assert(overflow_there_);
  return {overflow_there_->base + overflow_offset(slots_written_), overflow_there_->key};
}

CollectiveSlot CollectiveStream::make_slot(const OutgoingCollective& message) const {
  const std::size_t size = message.payload.size();
  assert(size <= overflow_size);
  CollectiveSlot slot{
      0, {message.key, sent_, slots_read_, CollectiveSlot::in_overflow, message.tag}, {}};
  if (fits_in_slot(size)) {
    slot.header.ring_or_size = static_cast<std::uint8_t>(size);
    std::copy(message.payload.begin(), message.payload.end(), slot.payload.begin());
  } else {
    std::memcpy(slot.payload.data(), &size, sizeof size);
  }
  slot.digest = slot.digest_of_contents();
  return slot;
}

void CollectiveStream::count_slot() {
  assert(free_slot(0));
  ++sent_;
  ++slots_written_;
}

std::byte* CollectiveStream::write_message(const OutgoingCollective& message, std::byte* body) {
  assert(message.payload.size() <= longest_in_message);
  has_offered_ring_ = true;
  const CollectiveHeader header{message.key, sent_++, slots_read_, ring_here_, message.tag};
  std::memcpy(body, &header, sizeof header);
  return std::copy(message.payload.begin(), message.payload.end(), body + sizeof header);
}

void CollectiveStream::give_ring(std::uint8_t ring, std::span<std::byte> status) {
  assert(!has_ring() && ring != 0 && ring <= rings);
  ring_here_ = ring;
  status_ = status.data();
}

void CollectiveStream::give_overflow(const std::byte* buffers) {
  overflow_here_ = buffers;
  needs_overflow_ = false;
}

// It stays in bounds whatever the slot says.
std::span<const std::byte> CollectiveStream::payload_of(const CollectiveSlot& slot) const {
  if (slot.header.ring_or_size != CollectiveSlot::in_overflow || overflow_here_ == nullptr) {
    return std::span(slot.payload)
        .first(std::min<std::size_t>(slot.header.ring_or_size, slot.payload.size()));
  }
  std::size_t size = 0;
  std::memcpy(&size, slot.payload.data(), sizeof size);
  return {overflow_here_ + overflow_offset(slots_read_), std::min(size, overflow_size)};
}

bool CollectiveStream::read_slots(Spares& spares) {
  for (bool any = false; has_ring(); any = true) {
    auto* const shared =
        reinterpret_cast<std::uint64_t*>(status_ + slot_offset(ring_here_, slots_read_));
    std::array<std::uint64_t, sizeof(CollectiveSlot) / word_size> words;
    const std::atomic_ref digest(shared[0]);
    if (digest.load(std::memory_order_acquire) == 0) return any;
    for (std::size_t i = 0; i < words.size(); ++i)
      words[i] = std::atomic_ref(shared[i]).load(std::memory_order_acquire);
    const auto slot = std::bit_cast<CollectiveSlot>(words);
    if (slot.digest != slot.digest_of_contents() || slot.header.number != received_) return any;
    digest.store(0, std::memory_order_release);
    file(slot.header, payload_of(slot), spares);
    ++slots_read_;
  }
  return false;
}

Verdict CollectiveStream::read_message(std::span<const std::byte> body, Spares& spares) {
  const auto header = decode_collective_header(body);
  if (!header || header->ring_or_size > rings) return Verdict::malformed;
  read_slots(spares);
  if (header->number != received_) return Verdict::early;
  const auto payload = body.subspan(sizeof *header);
  ring_there_ = header->ring_or_size;
  needs_overflow_ = !fits_in_slot(payload.size()) && has_ring() && overflow_here_ == nullptr;
  file(*header, payload, spares);
  return Verdict::accepted;
}

void CollectiveStream::file(const CollectiveHeader& header, std::span<const std::byte> payload,
                            Spares& spares) {
  ++received_;
  slots_freed_ = header.slots_read;
  if (spares.empty()) spares.emplace_back();
  waiting_.splice(waiting_.end(), spares, spares.begin());
  CollectiveMessage& filed = waiting_.back();
  filed.key = header.key;
  filed.tag = header.tag;
  filed.payload.assign(payload.begin(), payload.end());
}

bool CollectiveStream::take(std::uint64_t key, CollectiveMessage& message, Spares& spares) {
  const auto found = std::find_if(waiting_.begin(), waiting_.end(),
                                  [key](const CollectiveMessage& each) { return each.key == key; });
  if (found == waiting_.end()) return false;
  std::swap(message, *found);
  spares.splice(spares.begin(), waiting_, found);
  return true;
}

}  // namespace twill::net
