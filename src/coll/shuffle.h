// Carries pieces of any size from any member to any other, with no symmetric memory.
//
// A PE sends one message to each other node, to the member that has its own place there. Then the
// members of each node pass on what they have for each other, through trays in shared memory.
#pragma once

#include "coll/schedule.h"

namespace twill::coll {

struct Piece {
  // It fits in a header, beside the offset.
  static constexpr std::size_t size_limit = 1 << 20;
  static constexpr std::size_t offset_limit = std::size_t{1} << 44;
  // One of up to this size arrives whole. A longer one may arrive as several.
  static constexpr std::size_t unit = 16;

  int from;  // Both are ranks.
  int to;
  std::size_t offset;
  std::span<const std::byte> bytes;  // In host memory.
};

// What an alltoallv asks of one member. A shuffle joins those of all.
struct Needs {
  void join(const Needs& other);

  std::uint64_t longest_blocks = 0;     // Each member's, added up. No member gets more.
  std::uint64_t capacity = UINT64_MAX;  // The least.
  std::uint32_t shuffles = 0;           // The most, as for the rest.
  std::uint16_t fetches = 0;
  std::uint16_t private_dest = 0;
};

// Copies of pieces, as they travel.
class PiecePile {
 public:
  void add(const Piece& piece);
  void clear() { bytes_.clear(); }
  // Makes it a message, which starts with its sender's needs.
  void start_with(const Needs& needs);
  std::span<const std::byte> bytes() const { return bytes_; }
  void for_each(const std::function<void(const Piece&)>& take) const;

 private:
  std::vector<std::byte> bytes_;
};

class Shuffle {
 public:
  using Take = std::function<void(const Piece&)>;

  // The schedule blocks.
  explicit Shuffle(Schedule& schedule) : schedule_(schedule), group_(schedule.group()) {}

  // The piece is for another member, is not empty, and lasts until it has been delivered.
  void add(const Piece& piece) { pieces_.push_back(piece); }
  // Collective. Calls `take` with all that is for this PE, and returns all members' needs.
  Needs deliver(const Take& take, Needs needs = {});

 private:
  void send_to_nodes(const Needs& needs);
  void receive_from_nodes(const Take& take, Needs& needs);
  void pass_on_node(const Take& take, Needs& needs);

  Schedule& schedule_;
  Group& group_;
  std::vector<Piece> pieces_;
  PiecePile pile_;  // A message, and then what has come for the node's other members.
};

}  // namespace twill::coll
