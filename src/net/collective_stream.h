// The collective messages to and from one peer, which a PE picks up by key.
//
// A message is written straight into a ring slot at the receiver, which spares the provider a
// receive and its completion. A payload that does not fit goes to the slot's overflow buffer. With
// no free slot, or no such buffer, it goes in an active message, which also tells which ring its
// sender keeps for the receiver.
//
// Invariants: messages are filed in the order of their numbers, whichever way they came. No more
// slots are written than the ring has, until the peer has told that it has read some.
#pragma once

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "net/active_messages.h"

namespace twill::net {

struct CollectiveMessage {
  std::uint64_t key = 0;
  CollectiveTag tag{};
  std::vector<std::byte> payload;
};

struct OutgoingCollective {
  std::uint64_t key;
  const CollectiveTag& tag;
  std::span<const std::byte> payload;
};

class CollectiveStream {
 public:
  // Messages that have been taken, whose storage is used again.
  using Spares = std::list<CollectiveMessage>;

  static constexpr std::size_t slots = 4;
  static constexpr std::size_t ring_size = slots * sizeof(CollectiveSlot);
  static constexpr std::size_t rings =
      (StatusLayout::markers - StatusLayout::collective_rings) / ring_size;
  // The longest payloads. Cutting one at these sizes leaves its elements whole.
  static constexpr std::size_t overflow_size = 128 << 10;
  static constexpr std::size_t longest_in_message =
      (body_capacity - sizeof(CollectiveHeader)) / 64 * 64;

  static bool fits_in_slot(std::size_t size) { return size <= sizeof(CollectiveSlot::payload); }

  // --- Sending.
  // Where the next slot lies in the peer's status segment, if there is one for such a payload.
  std::optional<std::size_t> free_slot(std::size_t payload_size) const;
  // That slot's overflow buffer. It must be written before the slot.
  fabric::RemoteRegion next_overflow() const;
  CollectiveSlot make_slot(const OutgoingCollective& message) const;
  void count_slot();
  // Writes the body of an active message, and returns its end.
  std::byte* write_message(const OutgoingCollective& message, std::byte* body);
  void set_overflow_there(fabric::RemoteRegion region) { overflow_there_ = region; }

  // --- Receiving.
  bool has_ring() const { return ring_here_ != 0; }
  // Rings are numbered from 1.
  void give_ring(std::uint8_t ring, std::span<std::byte> status);
  // Whether the peer has had to send a long payload in an active message.
  bool needs_overflow() const { return needs_overflow_; }
  // `buffers` holds one for each slot.
  void give_overflow(const std::byte* buffers);
  // Returns whether there were any.
  bool read_slots(Spares& spares);
  Verdict read_message(std::span<const std::byte> body, Spares& spares);
  // Swaps the oldest message under `key` for `message`.
  bool take(std::uint64_t key, CollectiveMessage& message, Spares& spares);

 private:
  std::span<const std::byte> payload_of(const CollectiveSlot& slot) const;
  void file(const CollectiveHeader& header, std::span<const std::byte> payload, Spares& spares);

  // The counts wrap.
  std::uint16_t sent_ = 0;
  std::uint16_t received_ = 0;
  std::uint8_t slots_written_ = 0;
  std::uint8_t slots_freed_ = 0;  // Of those, as far as the peer has told.
  std::uint8_t slots_read_ = 0;
  std::uint8_t ring_here_ = 0;
  std::uint8_t ring_there_ = 0;
  bool has_offered_ring_ = false;
  bool needs_overflow_ = false;
  std::byte* status_ = nullptr;
  const std::byte* overflow_here_ = nullptr;
  std::optional<fabric::RemoteRegion> overflow_there_;
  std::list<CollectiveMessage> waiting_;
};

}  // namespace twill::net
