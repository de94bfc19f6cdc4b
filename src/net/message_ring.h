// Short messages, written straight into a ring of slots at their receiver. That spares the
// provider a receive and its completion. It suits a stream, whose writes wake their target.
#pragma once

#include <cstdint>
#include <optional>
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

  // Where in an inbox the message goes that has this place in its sender's order.
  static std::size_t offset_of(std::uint64_t lane, std::uint32_t order) {
    return ((lane - 1) * slots + order % slots) * sizeof(MessageSlot);
  }

  MessageRing(std::byte* inbox, std::uint64_t lane, std::uint32_t order)
      : next_(*reinterpret_cast<MessageSlot*>(inbox + offset_of(lane, order))) {}

  bool is_empty() const { return next_.check == 0; }
  // The message, in `copy`, if all of it has landed. Its slot is then free again.
  std::optional<std::span<const std::byte>> take(MessageSlot& copy) {
    if (is_empty()) return std::nullopt;
    copy = next_;
    const auto message = copy.decode();
    if (message) next_.check = 0;
    return message;
  }

 private:
  MessageSlot& next_;
};

}  // namespace twill::net
