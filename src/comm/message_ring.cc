#include "comm/message_ring.h"

#include <algorithm>

#include "base/hash.h"

namespace twill::comm {
namespace {

constexpr std::uint64_t size_mask = 0xff;

std::size_t size_in(std::uint64_t check) {
  return std::min<std::size_t>(check & size_mask, MessageRing::longest_message);
}

std::size_t words_for(std::size_t size) { return round_up(size, entry_word) / entry_word; }

std::uint64_t check_of(const MessageRing::Slot& slot, std::size_t size) {
  std::uint64_t digest = 0;
  for (std::size_t i = 0; i < words_for(size); ++i) digest += mix(i, slot.words[i]);
  return (digest & ~size_mask) | size;
}

}  // namespace

std::span<const std::byte> MessageRing::Slot::used() const {
  return std::as_bytes(std::span(this, 1)).first((1 + words_for(size_in(check))) * entry_word);
}

std::span<const std::byte> MessageRing::Slot::message() const {
  return std::as_bytes(std::span(words)).first(size_in(check));
}

MessageRing::Slot MessageRing::pack(std::span<const std::byte> message) {
  Slot slot{};
  std::memcpy(slot.words.data(), message.data(), message.size());
  slot.check = check_of(slot, message.size());
  return slot;
}

bool MessageRing::take(std::uint32_t order, Slot& slot) {
  std::uint64_t* const shared = words_at(order);
  slot.check = shared[0];
  const std::size_t size = size_in(slot.check);
  std::copy_n(shared + 1, words_for(size), slot.words.begin());
  if (size < sizeof(Header) || slot.check != check_of(slot, size)) return false;
  shared[0] = 0;
  return true;
}

}  // namespace twill::comm
