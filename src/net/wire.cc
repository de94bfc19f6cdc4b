#include "net/wire.h"

#include <algorithm>
#include <bit>
#include <cassert>

#include "base/hash.h"

namespace twill::net {
namespace {

static_assert(sizeof(Header) == 24 && sizeof(MessageSlot) == 128 && sizeof(CollectiveSlot) == 128);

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

std::uint64_t digest_of(std::span<const std::uint64_t> words) {
  std::uint64_t digest = 0;
  for (std::size_t i = 0; i < words.size(); ++i) digest += mix(i, words[i]);
  return digest;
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

std::span<const std::byte> CollectiveSlot::used() const {
  const std::size_t size = header.ring_or_size == in_overflow
                               ? sizeof(std::size_t)
                               : std::min<std::size_t>(header.ring_or_size, payload.size());
  return std::as_bytes(std::span(this, 1))
      .first(offsetof(CollectiveSlot, payload) + round_up(size, word_size));
}

std::uint64_t CollectiveSlot::digest_of_contents() const {
  const auto words = std::bit_cast<std::array<std::uint64_t, sizeof *this / word_size>>(*this);
  return digest_of(std::span(words).first(used().size() / word_size).subspan(1)) | 1;
}

}  // namespace twill::net
