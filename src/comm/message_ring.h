// Short messages, written straight into a ring of slots at their receiver. That spares the
// provider a receive and its completion. It suits a fabric whose writes wake their target.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "comm/batch.h"

namespace twill::comm {

class MessageRing {
 public:
  static constexpr std::size_t slots = 16;

  struct Slot {
    // Only these are written.
    std::span<const std::byte> used() const;
    std::span<const std::byte> message() const;

    std::uint64_t check;  // A digest of the message, above its size. Never 0.
    std::array<std::uint64_t, 15> words;
  };

  static constexpr std::size_t bytes = slots * sizeof(Slot);
  static constexpr std::size_t longest_message = sizeof(Slot::words);

  // A message's slot follows from its place in the order of all messages from its sender.
  static std::size_t offset_of(std::uint32_t order) { return order % slots * sizeof(Slot); }
  static Slot pack(std::span<const std::byte> message);

  explicit MessageRing(std::byte* memory) : memory_(memory) {}

  bool is_empty_at(std::uint32_t order) const {
    return std::atomic_ref(*words_at(order)).load(std::memory_order_relaxed) == 0;
  }
  // True if all of the message has landed. Its slot is then free again.
  bool take(std::uint32_t order, Slot& slot);

 private:
  std::uint64_t* words_at(std::uint32_t order) const {
    return reinterpret_cast<std::uint64_t*>(memory_ + offset_of(order));
  }

  std::byte* memory_;
};

}  // namespace twill::comm
