// Where the members of a group are, and how the leaders of its nodes pair up.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>
#include <vector>

namespace twill::coll {

// A range of bytes or of nodes.
struct Slice {
  std::size_t start;
  std::size_t end;

  std::size_t size() const { return end - start; }
  bool contains(std::size_t index) const { return start <= index && index < end; }
};

struct Layout {
  std::vector<int> locals;   // The members on this node, by rank. The first leads.
  std::vector<int> leaders;  // Of all nodes.
  std::size_t local_index = 0;
  std::size_t node_index = 0;

  bool leads() const { return local_index == 0; }
  bool spans_nodes() const { return leaders.size() > 1; }
};

// Leaders pair up by the bits of their number, which takes a power of two of them. In each of the
// first few pairs of nodes, one therefore stands in for the other.
class Hypercube {
 public:
  explicit Hypercube(const Layout& layout)
      : leaders_(layout.leaders),
        node_(layout.node_index),
        size_(std::bit_floor(leaders_.size())),
        pairs_(leaders_.size() - size_),
        position_(is_paired() ? node_ / 2 : node_ - pairs_) {}

  std::size_t size() const { return size_; }
  std::size_t position() const { return position_; }
  int pe_at(std::size_t position) const { return leaders_[node_at(position)]; }
  bool is_paired() const { return node_ < 2 * pairs_; }
  bool stands_aside() const { return is_paired() && node_ % 2 == 1; }
  int mate() const { return leaders_[node_ ^ 1]; }

  // Recursive doubling. `give` and `take` get a PE, and the nodes whose data goes to it or comes
  // from it. What comes includes this node's only if it is the final result.
  template <typename Give, typename Take>
  void walk(const Give& give, const Take& take) const {
    const Slice all{0, leaders_.size()};
    if (stands_aside()) {
      give(mate(), Slice{node_, node_ + 1});
      return take(mate(), all);
    }
    if (is_paired()) take(mate(), Slice{node_ + 1, node_ + 2});
    for (std::size_t bit = 1; bit < size_; bit *= 2) {
      const std::size_t mine = position_ & ~(bit - 1);
      const std::size_t theirs = mine ^ bit;
      give(pe_at(position_ ^ bit), Slice{node_at(mine), node_at(mine + bit)});
      take(pe_at(position_ ^ bit), Slice{node_at(theirs), node_at(theirs + bit)});
    }
    if (is_paired()) give(mate(), all);
  }

 private:
  std::size_t node_at(std::size_t position) const { return position + std::min(position, pairs_); }

  std::span<const int> leaders_;
  std::size_t node_;
  std::size_t size_;
  std::size_t pairs_;
  std::size_t position_;
};

}  // namespace twill::coll
