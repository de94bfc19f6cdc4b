#include "decoders.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "net/batch.h"
#include "net/collective_stream.h"
#include "net/message_ring.h"

namespace twill::fuzz {
namespace {

using namespace net;
using Input = std::span<const std::byte>;

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

bool lies_in(Input part, Input whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

// Zeros fill what the input lacks.
template <typename Layout>
Layout filled_from(Input input) {
  Layout layout{};
  std::copy_n(input.begin(), std::min(input.size(), sizeof layout),
              reinterpret_cast<std::byte*>(&layout));
  return layout;
}

void check_header(Input input) {
  const auto header = decode_header(input, secret);
  require(header.has_value() ==
              (input.size() >= sizeof(Header) && filled_from<std::uint64_t>(input) == secret),
          "a header is taken if and only if it is whole and has the secret");
}

void check_card(Input card) {
  for (unsigned id = 0; id <= static_cast<unsigned>(field_of(SegmentId::constants)); ++id) {
    const auto field = static_cast<Field>(id);
    const auto value = decode_field(card, field);
    require(decode_number(card, field).has_value() == (value && value->size() >= word_size),
            "a number is a field of at least a word");
    if (!value) continue;
    require(field != Field::end && lies_in(*value, card), "a field lies in its card");
    Bytes again;
    add_field(again, field, *value);
    require(std::ranges::equal(decode_field(again, field).value_or(card), *value),
            "a field survives encoding");
  }
}

class CheckedDevice : public DeviceServer {
 public:
  void write(std::size_t offset, Input data) override {
    reach(offset, Bytes(data.begin(), data.end()).size());
  }
  void read(std::size_t offset, std::span<std::byte> data) override {
    reach(offset, data.size());
    std::ranges::fill(data, std::byte{1});
  }
  std::uint64_t atomic(std::size_t offset, const Atomic& atomic) override {
    reach(offset, atomic.size);
    require(offset % atomic.size == 0, "an atomic is aligned");
    return 0;
  }
  bool serve(std::size_t offset, Input request) override {
    reach(offset, 1);
    has_refused = request.back() == std::byte{0};
    return !has_refused;
  }

  bool was_used = false;
  bool has_refused = false;

 private:
  void reach(std::size_t offset, std::size_t size) {
    require(offset + size <= segment_size, "the device is reached within its heap");
    was_used = true;
  }
};

// Each buffer is an allocation of its own, so AddressSanitizer sees a step outside it.
void check_batch(Input body, bool has_device) {
  const Bytes untouched(segment_size, std::byte{0x5a});
  std::vector<Bytes> memory(segment_count, untouched);
  memory[index_of(SegmentId::globals_4)].clear();
  Segments segments;
  for (std::size_t id = 0; id < segment_count; ++id)
    segments.set(static_cast<SegmentId>(id), memory[id]);
  CheckedDevice device;
  static Bytes results(body_capacity);

  // What it takes is a batch too.
  const bool is_lone = apply_lone_atomic(body, segments).has_value();
  const auto size = apply_batch(body, segments, has_device ? &device : nullptr, results.data());
  require(!is_lone || size == 4 || size == 8, "a lone atomic fetches one word");
  require(size.value_or(0) <= body_capacity, "the results fit in a reply");
  const bool is_malformed = !size && !device.has_refused;
  require(!is_malformed || !device.was_used, "a malformed batch does not reach the device");
  for (std::size_t id = 0; id < segment_count; ++id) {
    const auto segment = static_cast<SegmentId>(id);
    if (!is_malformed && is_writable(segment) && segment != SegmentId::device_heap) continue;
    require(
        memory[id].empty() || std::memcmp(memory[id].data(), untouched.data(), segment_size) == 0,
        "only a well-formed batch writes, and only to writable host memory");
  }
}

void check_ring_slot(Input input) {
  auto slot = filled_from<MessageSlot>(input);
  const auto bytes = std::as_writable_bytes(std::span(&slot, 1));
  MessageRing ring(bytes.data(), 1, 0);
  require(ring.is_empty() || lies_in(ring.take(), slot.bytes), "a message lies in its slot");
  require(ring.is_empty(), "a message is taken once");

  if (input.empty() || input.size() > MessageSlot::capacity) return;
  std::array<std::byte, sizeof slot> buffer{};
  std::ranges::copy(input, buffer.begin());
  const Input sealed = MessageSlot::seal(std::span(buffer).first(input.size()));
  std::ranges::copy(sealed.first(sealed.size() - 1), bytes.last(sealed.size()).begin());
  require(ring.is_empty(), "a partial message stays");
  bytes.back() = sealed.back();
  require(std::ranges::equal(ring.take(), input), "a message survives a slot");
}

class CollectiveReceiver {
 public:
  CollectiveReceiver() { stream_.give_ring(1, std::as_writable_bytes(std::span(status_))); }

  void play(Event event, Input bytes) {
    if (event == Event::message) return read_message(bytes);
    if (event == Event::give_overflow) {
      static const Bytes buffers(CollectiveStream::slots * CollectiveStream::overflow_size);
      return stream_.give_overflow(buffers.data());
    }
    auto slot = filled_from<CollectiveSlot>(bytes);
    // The fuzzer could not guess the digest, but a faulty peer would compute it.
    if (event == Event::sealed_slot) slot.digest = slot.digest_of_contents();
    const std::size_t offset =
        StatusLayout::collective_rings + slots_written_++ % CollectiveStream::slots * sizeof slot;
    std::memcpy(&status_[offset / word_size], slot.used().data(), slot.used().size());
    stream_.read_slots(spares_);
    for (CollectiveMessage taken; stream_.take(slot.header.key, taken, spares_);)
      require(taken.payload.size() <= CollectiveStream::overflow_size, "a payload is bounded");
  }

 private:
  void read_message(Input body) {
    if (stream_.read_message(body, spares_) != Verdict::accepted) return;
    CollectiveMessage taken;
    bool is_filed = false;
    while (stream_.take(filled_from<CollectiveHeader>(body).key, taken, spares_)) {
      is_filed |= std::ranges::equal(taken.payload, body.subspan(sizeof(CollectiveHeader)));
    }
    require(is_filed, "an accepted message can be taken");
    // What the peer says of its ring decides where this side writes.
    std::array<std::byte, sizeof(CollectiveHeader)> answer{};
    stream_.write_message({0, {}, {}}, answer.data());
    const std::size_t offset = stream_.free_slot(0).value_or(StatusLayout::collective_rings);
    require(offset >= StatusLayout::collective_rings &&
                offset + sizeof(CollectiveSlot) <= StatusLayout::markers,
            "a slot lies among the peer's rings");
  }

  std::vector<std::uint64_t> status_ = std::vector<std::uint64_t>(
      (StatusLayout::collective_rings + CollectiveStream::ring_size) / word_size);
  CollectiveStream::Spares spares_;
  CollectiveStream stream_;
  std::size_t slots_written_ = 0;
};

void check_collectives(Input input) {
  CollectiveReceiver receiver;
  while (input.size() >= 2) {
    const auto event = static_cast<Event>(input[0] & std::byte{3});
    const Input bytes =
        input.subspan(2, std::min(std::to_integer<std::size_t>(input[1]), input.size() - 2));
    receiver.play(event, Bytes(bytes.begin(), bytes.end()));
    input = input.subspan(2 + bytes.size());
  }
}

}  // namespace

void check(Input input) {
  if (input.empty()) return;
  const Input rest = input.subspan(1);
  switch (static_cast<Decoder>(input.front())) {
    case Decoder::header:
      return check_header(rest);
    case Decoder::card:
      return check_card(rest);
    case Decoder::batch:
      check_batch(rest, false);
      return check_batch(rest, true);
    case Decoder::ring_slot:
      return check_ring_slot(rest);
    case Decoder::collectives:
      return check_collectives(rest);
  }
}

}  // namespace twill::fuzz
