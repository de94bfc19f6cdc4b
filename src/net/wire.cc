#include "net/wire.h"

#include <algorithm>
#include <bit>
#include <cassert>

namespace twill::net {
namespace {

static_assert(sizeof(Header) == 24 && sizeof(MessageSlot) == 128);
static_assert(std::endian::native == std::endian::little, "a seal's size must land last");

template <typename Layout>
std::optional<Layout> decode_prefix(std::span<const std::byte> bytes) {
  if (bytes.size() < sizeof(Layout)) return std::nullopt;
  Layout layout{};
  std::memcpy(&layout, bytes.data(), sizeof layout);
  return layout;
}

struct [[gnu::packed]] FieldHeader {
  Field field;
  std::uint16_t size;
};

// Both halves of each product count, so that no change to one word is undone by one to the next.
std::uint64_t seal_of(std::span<const std::byte> padded, std::size_t size) {
  std::uint64_t digest = size;
  for (std::size_t i = 0; i < padded.size(); i += word_size) {
    std::uint64_t word = 0;
    std::memcpy(&word, &padded[i], sizeof word);
    const __uint128_t product =
        __uint128_t{digest ^ word ^ 0xd6e8feb86659fd93} * 0x9e3779b97f4a7c15;
    digest = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  }
  return digest >> 8 | size << 56;
}

}  // namespace

std::optional<Header> decode_header(std::span<const std::byte> message, std::uint64_t secret) {
  const auto header = decode_prefix<Header>(message);
  return header && header->secret == secret ? header : std::nullopt;
}

void add_field(std::vector<std::byte>& card, Field field, std::span<const std::byte> value) {
  assert(value.size() <= UINT16_MAX);
  const FieldHeader header{field, static_cast<std::uint16_t>(value.size())};
  for (const auto bytes : {std::as_bytes(std::span(&header, 1)), value})
    card.insert(card.end(), bytes.begin(), bytes.end());
}

std::optional<std::span<const std::byte>> decode_field(std::span<const std::byte> card,
                                                       Field field) {
  while (const auto header = decode_prefix<FieldHeader>(card)) {
    card = card.subspan(sizeof *header);
    if (header->field == Field::end || header->size > card.size()) break;
    if (header->field == field) return card.first(header->size);
    card = card.subspan(header->size);
  }
  return std::nullopt;
}

void add_number(std::vector<std::byte>& card, Field field, std::uint64_t number) {
  add_field(card, field, std::as_bytes(std::span(&number, 1)));
}

std::optional<std::uint64_t> decode_number(std::span<const std::byte> card, Field field) {
  const auto value = decode_field(card, field);
  return value ? decode_prefix<std::uint64_t>(*value) : std::nullopt;
}

std::optional<CollectiveHeader> decode_collective_header(std::span<const std::byte> body) {
  return decode_prefix<CollectiveHeader>(body);
}

std::span<const std::byte> MessageSlot::seal(std::span<std::byte> message) {
  const std::span padded(message.data(), round_up(message.size(), word_size));
  std::memset(message.data() + message.size(), 0, word_size);
  const std::uint64_t seal = seal_of(padded, message.size());
  std::memcpy(padded.data() + padded.size(), &seal, sizeof seal);
  return {padded.data(), padded.size() + sizeof seal};
}

std::span<const std::byte> MessageSlot::message() const {
  const std::size_t size = std::min<std::size_t>(end >> 56, capacity);
  const auto padded = std::as_bytes(std::span(words)).last(round_up(size, word_size));
  return padded.first(end == seal_of(padded, size) ? size : 0);
}

}  // namespace twill::net
