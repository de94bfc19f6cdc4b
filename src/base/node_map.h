// Which PEs share a node's memory. Copies share one table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/shared_bytes.h"

namespace twill {

class NodeMap {
 public:
  // Nodes are numbered in the order of their first PEs, and a node's PEs in their own order.
  struct Place {
    std::uint32_t node;
    std::uint32_t local;
  };

  // `first_of` has, for each PE, the first PE of its node.
  explicit NodeMap(std::span<const int> first_of);
  // Of a lone PE.
  NodeMap();

  // The same table as bytes that any process can read in place.
  static std::vector<std::byte> image_of(std::span<const int> first_of);
  explicit NodeMap(SharedBytes image);

  int pes() const { return static_cast<int>(places_.size()); }
  std::uint32_t nodes() const { return static_cast<std::uint32_t>(starts_.size() - 1); }
  std::uint32_t most_on_a_node() const { return most_on_a_node_; }
  Place place_of(int pe) const { return places_[static_cast<unsigned>(pe)]; }
  std::span<const int> pes_on(std::uint32_t node) const {
    return by_node_.subspan(starts_[node], starts_[node + 1] - starts_[node]);
  }

 private:
  SharedBytes image_;
  std::span<const Place> places_;
  std::span<const int> by_node_;
  std::span<const std::uint32_t> starts_;  // Of each node in by_node_, and then the end.
  std::uint32_t most_on_a_node_ = 0;
};

}  // namespace twill
