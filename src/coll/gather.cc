// Collect and fcollect.
#include <numeric>

#include "coll/collectives.h"
#include "coll/steps.h"

namespace twill::coll {
namespace {

using comm::Mode;

// Where each member's block lies in dest.
class Parts {
 public:
  explicit Parts(std::size_t size) : size_(size) {}
  // One more than there are members: the last is the end.
  explicit Parts(std::span<const std::size_t> offsets) : offsets_(offsets) {}

  std::size_t start(std::size_t rank) const {
    return offsets_.empty() ? comm::byte_count(rank, size_) : offsets_[rank];
  }
  std::size_t size(std::size_t rank) const { return start(rank + 1) - start(rank); }

 private:
  std::size_t size_ = 0;
  std::span<const std::size_t> offsets_;
};

std::size_t node_of_rank(const Group& group, std::size_t rank) {
  return group.node_index_of(group.members()[static_cast<int>(rank)]);
}

// Recursive doubling, on a table that holds the blocks node by node. As a rule dest is one.
void double_among_leaders(Group& group, const Signature& signature, Location at,
                          const Parts& parts) {
  const Layout& layout = group.layout();
  const std::size_t total = parts.start(group.size());
  std::vector<std::size_t> starts(layout.leaders.size() + 1);
  bool by_node = true;
  for (std::size_t rank = 0, last = 0; rank < group.size(); ++rank) {
    const std::size_t node = node_of_rank(group, rank);
    starts[node + 1] += parts.size(rank);
    by_node = std::exchange(last, node) <= node && by_node;
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const HostDest dest(group, at, total);
  const Scratch sorted = by_node ? nullptr : make_scratch(total);
  const std::span table = by_node ? dest.bytes() : std::span(sorted.get(), total);
  const auto for_each_block = [&](const auto& visit) {
    std::vector<std::size_t> next = starts;
    for (std::size_t rank = 0; rank < group.size(); ++rank) {
      const std::size_t node = node_of_rank(group, rank);
      visit(node, dest.bytes().subspan(parts.start(rank), parts.size(rank)),
            table.data() + next[node]);
      next[node] += parts.size(rank);
    }
  };
  const auto part_of = [&](Slice nodes) {
    return table.first(starts[nodes.end]).subspan(starts[nodes.start]);
  };

  dest.load();
  if (!by_node) {
    for_each_block([&](std::size_t node, std::span<std::byte> block, std::byte* in_table) {
      if (node == layout.node_index) std::copy(block.begin(), block.end(), in_table);
    });
  }
  Hypercube(layout).walk(
      [&](int pe, Slice nodes) { group.send(pe, signature, part_of(nodes)); },
      [&](int pe, Slice nodes) { group.receive(pe, signature, part_of(nodes)); });
  if (!by_node) {
    for_each_block([](std::size_t /*node*/, std::span<std::byte> block, std::byte* in_table) {
      std::copy_n(in_table, block.size(), block.begin());
    });
  }
  dest.store();
}

// Puts the blocks of `count` nodes from this one on to `pe`, in as few pieces as it can.
void put_nodes(Group& group, Location dest, const Parts& parts, std::size_t count, int pe) {
  const Layout& layout = group.layout();
  const std::size_t nodes = layout.leaders.size();
  const auto is_wanted = [&](std::size_t rank) {
    return (node_of_rank(group, rank) + nodes - layout.node_index) % nodes < count;
  };
  const std::byte* const mine = group.router().node().segments().address(dest);
  for (std::size_t rank = 0; rank < group.size(); ++rank) {
    const std::size_t start = parts.start(rank);
    while (rank < group.size() && is_wanted(rank)) ++rank;
    put_across(group, dest + start, mine + start, parts.start(rank) - start, pe);
  }
}

// Bruck's algorithm: what each leader holds doubles in every round.
void shift_among_leaders(Group& group, const Signature& signature, Location dest,
                         const Parts& parts) {
  const Layout& layout = group.layout();
  const std::size_t nodes = layout.leaders.size();
  for (std::size_t held = 1; held < nodes; held *= 2) {
    const int behind = layout.leaders[(layout.node_index + nodes - held) % nodes];
    put_nodes(group, dest, parts, std::min(held, nodes - held), behind);
    group.router().fence(group.context());
    group.tell(behind, signature);
    group.hear(layout.leaders[(layout.node_index + held) % nodes], signature);
  }
  group.router().release_sources(group.context());
}

void gather(Group& group, const Signature& signature, void* dest, const void* source,
            const Parts& parts) {
  const comm::Router& router = group.router();
  const std::size_t total = parts.start(group.size());
  if (total == 0) return group.sync(signature);
  const Location at = group.site().bounds.locate(dest, total, comm::Access::write);
  auto* const mine = static_cast<std::byte*>(dest);
  const std::size_t start = parts.start(static_cast<std::size_t>(group.rank()));
  const std::size_t size = parts.size(static_cast<std::size_t>(group.rank()));
  if (total <= short_gather_limit(group)) {
    return gather_short(group, signature, {static_cast<const std::byte*>(source), size},
                        [&](std::size_t rank, std::span<const std::byte> block) {
                          router.copy_local(mine + parts.start(rank), block.data(),
                                            std::min(block.size(), parts.size(rank)));
                        });
  }
  const bool overwritten = source != mine + start && overlap(dest, total, source, size);
  const HostSource copy(group, source, overwritten ? size : 0, true);
  if (overwritten) source = copy.bytes().data();

  const Scope scope = scope_for(group, total, medium_gather);
  enter(group, scope, signature, at);
  const Layout& layout = group.layout();
  const std::size_t targets = layout.spans_nodes() ? 1 : layout.locals.size();
  for (std::size_t step = 0; step < targets; ++step) {
    const int pe = layout.locals[(layout.local_index + step) % targets];
    if (pe != router.my_pe() || source != mine + start) {
      router.put(group.context(), at + start, source, size, pe, Mode::nonblocking);
    }
  }
  router.quiet(group.context());
  group.sync(signature, Scope::node);
  if (!layout.spans_nodes()) return;
  if (layout.leads() && scope == Scope::node) double_among_leaders(group, signature, at, parts);
  if (layout.leads() && scope == Scope::all) shift_among_leaders(group, signature, at, parts);
  share_on_node(group, signature, at, total);
}

}  // namespace

void fcollect(Group& group, void* dest, const void* source, std::size_t size) {
  gather(group, {Routine::fcollect, 0, size}, dest, source, Parts(size));
}

// Members first tell their sizes. A block that fits in its share of a packet comes along, and if
// all do, that is the only exchange.
void collect(Group& group, void* dest, const void* source, std::size_t size) {
  const Signature signature{Routine::collect};
  // No sum of these overflows, and one that was cut is still too large for any segment.
  const std::uint64_t told = std::min<std::uint64_t>(size, max_segment_size + 1);
  constexpr std::size_t ranks_per_packet = Packet::capacity / (tag_size + sizeof told);
  const std::size_t share =
      std::max(short_gather_limit(group) / group.size(), sizeof told) - sizeof told;
  const std::size_t enclosed = size <= share ? size : 0;
  std::array<std::byte, Packet::capacity> mine;
  std::memcpy(mine.data(), &told, sizeof told);
  group.router().copy_local(&mine[sizeof told], source, enclosed);

  std::array<std::byte, Packet::capacity> shares;
  std::vector<std::size_t> offsets(group.size() + 1);
  const auto take = [&](std::size_t rank, std::span<const std::byte> block) {
    if (block.size() < sizeof told || block.size() > sizeof told + share)
      fatal("refused a malformed message of a collective");
    std::memcpy(&offsets[rank + 1], block.data(), sizeof told);
    std::copy(block.begin() + sizeof told, block.end(), &shares[rank * share]);
  };
  for (std::size_t round = 0; round * ranks_per_packet < group.size(); ++round) {
    const bool my_turn = static_cast<std::size_t>(group.rank()) / ranks_per_packet == round;
    gather_short(group, signature, std::span(mine).first(my_turn ? sizeof told + enclosed : 0),
                 take);
  }
  const bool complete = *std::max_element(offsets.begin(), offsets.end()) <= share;
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  const Parts parts(offsets);
  if (!complete) return gather(group, signature, dest, source, parts);
  if (offsets.back() != 0) group.site().bounds.locate(dest, offsets.back(), comm::Access::write);
  for (std::size_t rank = 0; rank < group.size(); ++rank) {
    group.router().copy_local(static_cast<std::byte*>(dest) + parts.start(rank),
                              &shares[rank * share], parts.size(rank));
  }
}

}  // namespace twill::coll
