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

// Calls `visit` with each block's node, its place in dest and its place in a table by node.
template <typename Visit>
void for_each_block(Group& group, const Parts& parts, const Visit& visit) {
  std::size_t in_table = 0;
  for (std::size_t node = 0; node < group.ranks_by_node().size(); ++node) {
    for (const int rank : group.ranks_by_node()[node]) {
      const auto index = static_cast<std::size_t>(rank);
      visit(node, Slice{parts.start(index), parts.start(index + 1)}, in_table);
      in_table += parts.size(index);
    }
  }
}

// Recursive doubling, on a table that holds the blocks node by node. As a rule dest is one.
void double_among_leaders(Schedule& schedule, Location at, const Parts& parts) {
  Group& group = schedule.group();
  const std::size_t total = parts.start(group.size());
  std::vector<std::size_t> starts(group.layout().leaders.size() + 1);
  bool by_node = true;
  for_each_block(group, parts, [&](std::size_t node, Slice block, std::size_t in_table) {
    starts[node + 1] = in_table + block.size();
    by_node = by_node && block.start == in_table;
  });

  const HostDest host_dest(schedule, at, total);
  std::byte* const dest = host_dest.bytes().data();
  std::byte* const table = by_node ? dest : schedule.scratch(total);
  const auto part_of = [&](Slice nodes) {
    return std::span(table + starts[nodes.start], table + starts[nodes.end]);
  };

  host_dest.load();
  if (!by_node) {
    schedule.then([=, &group] {
      for_each_block(group, parts, [&](std::size_t node, Slice block, std::size_t in_table) {
        if (node == group.layout().node_index)
          shm::copy(table + in_table, dest + block.start, block.size());
      });
    });
  }
  Hypercube(group.layout())
      .walk([&](int pe, Slice nodes) { schedule.send(pe, part_of(nodes)); },
            [&](int pe, Slice nodes) { schedule.receive(pe, part_of(nodes)); });
  if (!by_node) {
    schedule.then([=, &group] {
      for_each_block(group, parts, [&](std::size_t /*node*/, Slice block, std::size_t in_table) {
        shm::copy(dest + block.start, table + in_table, block.size());
      });
    });
  }
  host_dest.store();
}

// Puts the blocks of `count` nodes from this one on to `pe`, in as few pieces as it can.
void put_nodes(Schedule& schedule, Location dest, const Parts& parts, std::size_t count, int pe) {
  const Group& group = schedule.group();
  const Layout& layout = schedule.layout();
  const std::size_t nodes = layout.leaders.size();
  const auto is_wanted = [&](std::size_t rank) {
    return (node_of_rank(group, rank) + nodes - layout.node_index) % nodes < count;
  };
  const std::byte* const mine = address_of(schedule, dest);
  for (std::size_t rank = 0; rank < group.size(); ++rank) {
    const std::size_t start = parts.start(rank);
    while (rank < group.size() && is_wanted(rank)) ++rank;
    if (parts.start(rank) != start)
      put_across(schedule, dest + start, mine + start, parts.start(rank) - start, pe);
  }
}

// Bruck's algorithm: what each leader holds doubles in every round.
void shift_among_leaders(Schedule& schedule, Location dest, const Parts& parts) {
  const Layout& layout = schedule.layout();
  const std::size_t nodes = layout.leaders.size();
  for (std::size_t held = 1; held < nodes; held *= 2) {
    const int behind = layout.leaders[(layout.node_index + nodes - held) % nodes];
    put_nodes(schedule, dest, parts, std::min(held, nodes - held), behind);
    schedule.fence();
    schedule.tell(behind);
    schedule.hear(layout.leaders[(layout.node_index + held) % nodes]);
  }
  schedule.release_sources();
}

void gather(Schedule& schedule, void* dest, const void* source, const Parts& parts) {
  Group& group = schedule.group();
  const std::size_t total = parts.start(group.size());
  if (total == 0) return schedule.sync();
  const Location at = group.site().bounds.locate(dest, total, comm::Access::write);
  auto* const mine = static_cast<std::byte*>(dest);
  const std::size_t start = parts.start(static_cast<std::size_t>(group.rank()));
  const std::size_t size = parts.size(static_cast<std::size_t>(group.rank()));
  if (total <= short_gather_limit(group)) {
    return gather_short(schedule, {static_cast<const std::byte*>(source), size},
                        [=, &group](std::size_t rank, std::span<const std::byte> block) {
                          group.router().copy_local(mine + parts.start(rank), block.data(),
                                                    std::min(block.size(), parts.size(rank)));
                        });
  }
  if (size != 0 && source != mine + start && overlap(dest, total, source, size))
    source = copy_of(schedule, source, size).data();

  const Scope scope = scope_for(schedule, total, medium_gather);
  enter(schedule, scope, at);
  const Layout& layout = group.layout();
  const std::size_t targets = layout.spans_nodes() ? 1 : layout.locals.size();
  schedule.repeat(0, targets, [=, &schedule, &layout](std::size_t step) {
    const int pe = layout.locals[(layout.local_index + step) % targets];
    if (pe != schedule.router().my_pe() || source != mine + start)
      schedule.put(at + start, source, size, pe, Mode::nonblocking);
  });
  schedule.quiet();
  schedule.sync(Scope::node);
  if (!layout.spans_nodes()) return;
  if (layout.leads() && scope == Scope::node) double_among_leaders(schedule, at, parts);
  if (layout.leads() && scope == Scope::all) shift_among_leaders(schedule, at, parts);
  share_on_node(schedule, at, total);
}

// As gather_short, in as many rounds as it takes if each block is a word.
template <typename Take>
void gather_in_rounds(Schedule& schedule, std::span<const std::byte> mine, const Take& take) {
  constexpr std::size_t ranks_per_packet = Packet::capacity / (tag_size + sizeof(std::uint64_t));
  const Group& group = schedule.group();
  for (std::size_t round = 0; round * ranks_per_packet < group.size(); ++round) {
    const bool my_turn = static_cast<std::size_t>(group.rank()) / ranks_per_packet == round;
    gather_short(schedule, mine.first(my_turn ? mine.size() : 0), take);
  }
}

}  // namespace

void fcollect(Schedule& schedule, void* dest, const void* source, std::size_t size) {
  schedule.sign({Routine::fcollect, 0, size});
  gather(schedule, dest, source, Parts(size));
}

std::vector<std::uint64_t> gather_words(Group& group, const Signature& signature,
                                        std::uint64_t word) {
  Schedule schedule(group, signature);
  std::vector<std::uint64_t> words(group.size());
  gather_in_rounds(schedule, std::as_bytes(std::span(&word, 1)),
                   [&](std::size_t rank, std::span<const std::byte> block) {
                     std::memcpy(&words[rank], block.data(), std::min(block.size(), sizeof word));
                   });
  return words;
}

// Members first tell their sizes. A block that fits in its share of a packet comes along, and if
// all do, that is the only exchange.
void collect(Group& group, void* dest, const void* source, std::size_t size) {
  Schedule schedule(group, {Routine::collect});
  // No sum of these overflows, and one that was cut is still too large for any segment.
  const std::uint64_t told = std::min<std::uint64_t>(size, max_segment_size + 1);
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
  gather_in_rounds(schedule, std::span(mine).first(sizeof told + enclosed), take);
  const bool complete = *std::max_element(offsets.begin(), offsets.end()) <= share;
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  const Parts parts(offsets);
  if (!complete) return gather(schedule, dest, source, parts);
  if (offsets.back() != 0) group.site().bounds.locate(dest, offsets.back(), comm::Access::write);
  for (std::size_t rank = 0; rank < group.size(); ++rank) {
    group.router().copy_local(static_cast<std::byte*>(dest) + parts.start(rank),
                              &shares[rank * share], parts.size(rank));
  }
}

}  // namespace twill::coll
