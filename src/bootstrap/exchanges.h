// The ways in which data travels over the tree. Every PE makes the same calls in the same order.
// They throw an Error that names the PE if one has died.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "bootstrap/shape.h"

namespace twill::bootstrap {

using Bytes = std::vector<std::byte>;
// Called about once a millisecond while an exchange waits for other PEs.
using Idle = std::function<void()>;

// Ordered messages between a PE and its parent and children.
class Edges {
 public:
  Edges(int rank, int job_size) : job_size_(job_size), position_(tree_position(rank, job_size)) {}
  virtual ~Edges() = default;

  int job_size() const { return job_size_; }
  const TreePosition& position() const { return position_; }

  // Never blocks: what does not leave at once leaves during receive or flush.
  virtual void send(int pe, std::span<const std::byte> data) = 0;
  // Throws if the message does not have the `size` given.
  virtual Bytes receive(int pe, std::optional<std::size_t> size, const Idle& idle) = 0;
  virtual void flush(const Idle& idle) = 0;

 private:
  int job_size_;
  TreePosition position_;
};

// A PE's part in the route down from PE 0 to some of the PEs. By default that leads to all.
struct TreeRoute {
  bool reaches_me = true;
  std::array<bool, 2> reaches_child{true, true};
};

// By PE, its part in the route to the `receivers`.
std::vector<TreeRoute> routes_to(std::span<const int> receivers, int job_size);

// --- Up to PE 0. Each PE gets the result for its own subtree. An exchange that goes down to all
// must follow, or the data may not leave.

// Adds what comes from the next higher ranks to what the lower ones gave.
using Merge = std::function<void(Bytes& lower, const Bytes& higher)>;

Bytes merge_up(Edges& edges, Bytes mine, const Merge& merge);
// Blocks of one length, in rank order.
Bytes gather(Edges& edges, std::span<const std::byte> mine, const Idle& idle = {});

// --- Down from PE 0.

// `data` has one length on all PEs that the route reaches. The others leave it alone.
void broadcast(Edges& edges, std::span<std::byte> data, const TreeRoute& route = {});
// PE 0 has a block for each PE in `all`.
void scatter(Edges& edges, std::span<const std::byte> all, std::span<std::byte> mine);

// --- Up and down.

// Merges values of one length for all PEs.
Bytes reduce(Edges& edges, Bytes mine, const Merge& merge);
// A PE that the route does not reach gets nothing, and has only gone up. No PE receives a block
// twice. With no bytes it is a barrier.
Bytes allgather(Edges& edges, std::span<const std::byte> mine, const TreeRoute& route = {},
                const Idle& idle = {});

template <typename Record>
std::span<const std::byte> bytes_of(const Record& record) {
  static_assert(std::is_trivially_copyable_v<Record>);
  return std::as_bytes(std::span(&record, 1));
}

template <typename Record>
std::span<std::byte> writable_bytes_of(Record& record) {
  static_assert(std::is_trivially_copyable_v<Record>);
  return std::as_writable_bytes(std::span(&record, 1));
}

template <typename Record>
std::span<const Record> records_in(const Bytes& bytes) {
  static_assert(std::is_trivially_copyable_v<Record>);
  return {reinterpret_cast<const Record*>(bytes.data()), bytes.size() / sizeof(Record)};
}

}  // namespace twill::bootstrap
