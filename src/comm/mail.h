// Letters: the messages of collectives, which a PE picks up by sender and key.
//
// A letter is written straight into a ring of cells at the receiver, which spares the provider a
// receive and its completion. A body that does not fit in its cell goes to the cell's annex. With
// no free cell, or no annex, a letter goes in a message. Each has a number, so they arrive in order
// either way, and a message tells which ring its sender keeps for the receiver.
#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "comm/batch.h"
#include "fabric/endpoint.h"

namespace twill::comm {

using Heading = std::array<std::byte, 28>;

struct Draft {
  std::uint64_t key;
  const Heading& heading;
  std::span<const std::byte> body;
};

struct Letter {
  std::uint64_t key = 0;
  Heading heading{};
  std::vector<std::byte> body;
};

// What a PE remembers of its letters to and from one peer. The counts wrap.
struct Correspondence {
  std::uint16_t letters_sent = 0;
  std::uint16_t letters_received = 0;
  std::uint8_t my_ring = 0;  // Numbered from 1.
  std::uint8_t their_ring = 0;
  std::uint8_t cells_written = 0;
  std::uint8_t cells_freed = 0;  // Of those, as far as the peer has told.
  std::uint8_t cells_read = 0;
  bool ring_offered = false;
  bool needs_annexes = false;  // The peer has had to send a long body in a message.
  const std::byte* my_annexes = nullptr;
  std::optional<fabric::RemoteRegion> their_annexes;
  std::list<Letter> waiting;
};

class Mailroom {
 public:
  struct [[gnu::packed]] Envelope {
    std::uint64_t key;
    std::uint16_t number;
    std::uint8_t cells_read;
    std::uint8_t ring_or_size;  // A message tells the ring, and a cell its body's size.
    Heading heading;
  };

  struct Cell {
    // Only these are written.
    std::span<const std::byte> used() const;

    std::uint64_t digest;  // An adapter may write the bytes in any order.
    Envelope envelope;
    std::array<std::byte, 80> body;  // Or the size of the body in the annex.
  };

  enum class Outcome : std::uint8_t { accepted, early, malformed };

  // Rings fill the status segment from here on.
  static constexpr std::size_t first_ring_offset = 4096;
  static constexpr std::size_t cells_in_ring = 4;
  // The longest bodies. Cutting one at these sizes leaves its elements whole.
  static constexpr std::size_t annex_size = 128 << 10;
  static constexpr std::size_t longest_in_message = (body_capacity - sizeof(Envelope)) / 64 * 64;

  explicit Mailroom(std::span<std::byte> status) : status_(status) {}

  static bool fits_in_cell(std::size_t body_size) { return body_size <= sizeof(Cell::body); }
  // Where the next cell would go in the peer's status segment, if there is room for such a letter.
  static std::optional<std::size_t> free_cell(const Correspondence& with, std::size_t body_size);
  // Where that cell's annex lies among the peer's. It must be written before the cell.
  static std::size_t annex_offset(const Correspondence& with);
  static Cell make_cell(const Correspondence& with, const Draft& letter);
  static void count_cell(Correspondence& with);
  // Writes the body of a message, and returns its end.
  std::byte* write_message(Correspondence& with, const Draft& letter, std::byte* message);

  // Returns whether there were any.
  bool read_cells(Correspondence& with);
  Outcome read_message(Correspondence& with, std::span<const std::byte> message);

  // Swaps the oldest letter under `key` for `letter`, whose storage is used again.
  bool take(Correspondence& with, std::uint64_t key, Letter& letter);

 private:
  void file(Correspondence& with, const Envelope& envelope, std::span<const std::byte> body);
  std::size_t ring_count() const;

  std::span<std::byte> status_;
  std::uint8_t rings_given_ = 0;
  std::list<Letter> spare_;
};

}  // namespace twill::comm
