// Small operations packed into one message, which the target's CPU applies in order.
//
// A message is a Header and a body. The body of a batch is a row of entries: a word with the
// kind, segment, size and offset, then a payload padded to whole words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "base/handles.h"
#include "memory/atomic.h"
#include "memory/segment.h"
#include "shm/copy.h"

namespace twill::comm {

// The most that RxM sends in one piece.
inline constexpr std::size_t message_capacity = 16384;

enum class MessageKind : std::uint8_t { batch, results, mail, annexes };

struct Header {
  std::uint32_t source;
  std::uint32_t order;     // Counts all messages from the source to this target.
  std::uint32_t received;  // How many of this target's messages the source has handled.
  std::uint32_t applied;   // How many of this target's batches the source has applied.
  std::uint32_t lane;      // The target's ring and marker at the source, from 1; or 0 for none.
  MessageKind kind;
  std::uint8_t wants_answer;
  std::uint16_t unused;
};

// The packed locations that a write is part-way through. `end` is 0 once it has landed.
struct WriteMarker {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  static WriteMarker of(Location at, std::size_t size) { return {at.packed(), at.packed() + size}; }
  bool overlaps(const WriteMarker& other) const { return start < other.end && other.start < end; }
};

// Where in the status segment peers write.
struct StatusLayout {
  static constexpr std::size_t message_rings = 128 << 10;
  static constexpr std::size_t ring_lanes = 64;
  static constexpr std::size_t markers = 256 << 10;
  static constexpr std::size_t lanes = 8192;
  static constexpr std::size_t size = markers + lanes * sizeof(WriteMarker);

  static Location marker(std::uint32_t lane) {
    return {SegmentId::status, markers + (lane - 1) * sizeof(WriteMarker)};
  }
};

inline constexpr std::size_t body_capacity = message_capacity - sizeof(Header);
inline constexpr std::size_t entry_word = sizeof(std::uint64_t);
inline constexpr std::size_t max_payload = body_capacity - entry_word;

enum class EntryKind : std::uint8_t { put, get, atomic, request };

// What an entry takes in its batch, and in the answer.
struct Room {
  std::size_t entry;
  std::size_t result = 0;

  static Room for_put(std::size_t size) { return {entry_word + round_up(size, entry_word)}; }
  static Room for_get(std::size_t size) { return {entry_word, size}; }
  static Room for_atomic(const Atomic& atomic, bool fetch) {
    return {entry_word * (atomic.op == AtomicOp::compare_swap ? 3 : 2), fetch ? atomic.size : 0U};
  }
};

class BatchWriter {
 public:
  static constexpr unsigned size_shift = offset_bits + 4;
  static constexpr unsigned kind_shift = size_shift + 14;
  // An atomic's size field holds its operation and these.
  static constexpr unsigned wide_flag = 8;
  static constexpr unsigned fetch_flag = 16;

  BatchWriter() = default;
  explicit BatchWriter(std::byte* message)
      : message_(message), next_(message + sizeof(Header)), limit_(message + message_capacity) {}

  bool is_open() const { return message_ != nullptr; }
  std::span<std::byte> message() const { return {message_, next_}; }
  bool has_results() const { return result_room_ != body_capacity; }

  bool fits(Room room) const {
    return room.entry <= static_cast<std::size_t>(limit_ - next_) && room.result <= result_room_;
  }

  // Nothing fits in a stopped batch, which makes the next entry take the engine's slow path.
  void stop() { limit_ = next_; }
  // Returns whether it was stopped.
  bool resume() {
    return is_open() &&
           std::exchange(limit_, message_ + message_capacity) != message_ + message_capacity;
  }

  void add_put(Location to, const void* from, std::size_t size, EntryKind kind = EntryKind::put) {
    add_entry(kind, to, size);
    // The padding would otherwise carry old bytes of the buffer.
    if (size % entry_word != 0) std::memset(next_ + size / entry_word * entry_word, 0, entry_word);
    shm::copy(next_, from, size);
    next_ += round_up(size, entry_word);
  }

  void add_get(Location from, std::size_t size) {
    add_entry(EntryKind::get, from, size);
    result_room_ -= size;
  }

  void add_atomic(Location at, const Atomic& atomic, bool fetch) {
    add_entry(EntryKind::atomic, at,
              static_cast<unsigned>(atomic.op) | (atomic.size == 8 ? wide_flag : 0) |
                  (fetch ? fetch_flag : 0));
    add_word(atomic.operand);
    if (atomic.op == AtomicOp::compare_swap) add_word(atomic.expected);
    if (fetch) result_room_ -= atomic.size;
  }

 private:
  void add_entry(EntryKind kind, Location at, std::uint64_t size) {
    add_word(static_cast<std::uint64_t>(kind) << kind_shift | size << size_shift | at.packed());
  }

  void add_word(std::uint64_t word) {
    std::byte* const at = std::exchange(next_, next_ + entry_word);
    std::memcpy(at, &word, entry_word);
  }

  std::byte* message_ = nullptr;
  std::byte* next_ = nullptr;
  std::byte* limit_ = nullptr;
  std::size_t result_room_ = body_capacity;
};

// Applies the entries that concern the device heap. Offsets are in bounds, and each call has
// taken effect when it returns. It runs under the engine's lock, on any thread.
class DeviceServer {
 public:
  virtual ~DeviceServer() = default;
  virtual void write(std::size_t offset, std::span<const std::byte> data) = 0;
  virtual void read(std::size_t offset, std::span<std::byte> data) = 0;
  virtual std::uint64_t atomic(std::size_t offset, const Atomic& atomic) = 0;
  // A request's bytes are the device path's own business. False refuses it.
  virtual bool serve(std::size_t offset, std::span<const std::byte> request) = 0;
};

// Checks every entry, then applies them all and writes what they fetch to `results`, which holds
// body_capacity bytes. Returns the size of the results, or nothing for a malformed batch.
std::optional<std::size_t> apply_batch(std::span<const std::byte> body, const Segments& segments,
                                       DeviceServer* device, std::byte* results);

}  // namespace twill::comm
