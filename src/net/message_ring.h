// Short messages, written straight into a ring of slots at their receiver. That spares the
// provider a receive and its completion. It suits a stream, whose writes wake their target.
#pragma once

#include <cstdint>
#include <span>

#include "net/wire.h"

namespace twill::net {

// The provider writes the slots only while the worker, whose lock the reader holds, calls it.
class MessageRing {
 public:
  static constexpr std::size_t slots = 16;
  // A worker looks at every ring in every poll, so only its first peers get one.
  static constexpr std::size_t lanes = 64;
  static constexpr std::size_t inbox_size = lanes * slots * sizeof(MessageSlot);

  // Where in an inbox the slot ends for the message that has this place in its sender's order.
  static std::size_t end_of(std::uint64_t lane, std::uint32_t order) {
    return ((lane - 1) * slots + order % slots + 1) * sizeof(MessageSlot);
  }

  MessageRing(std::byte* inbox, std::uint64_t lane, std::uint32_t order)
      : next_(reinterpret_cast<MessageSlot*>(inbox + end_of(lane, order))[-1]) {}

  bool is_empty() const { return next_.end.back() == 0; }
  // The bytes stay until the sender is told that the message was handled.
  std::span<const std::byte> take() {
    const std::span<const std::byte> message = next_.message();
    next_.end.back() = 0;
    return message;
  }

 private:
  MessageSlot& next_;
};

}  // namespace twill::net
