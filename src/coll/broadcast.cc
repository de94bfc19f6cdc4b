#include <bit>

#include "coll/collectives.h"
#include "coll/steps.h"
#include "comm/call.h"

namespace twill::coll {
namespace {

using comm::Mode;

struct Broadcast {
  Location dest;
  const void* source;
  std::size_t size;
  int root_pe;
  bool is_root;
  bool root_copies;  // This PE is the root, and its dest has yet to be written.
};

// The root and the other nodes' leaders put down a binomial tree, piece by piece, so that all its
// levels are busy at once. `data` is the root's source, or a leader's dest.
void put_down_tree(Schedule& schedule, const Broadcast& call, const std::byte* data) {
  const Layout& layout = schedule.layout();
  const std::size_t nodes = layout.leaders.size();
  const std::size_t root_node = schedule.group().node_index_of(call.root_pe);
  const std::size_t me = (layout.node_index + nodes - root_node) % nodes;
  const auto pe_at = [&](std::size_t position) {
    return position == 0 ? call.root_pe : layout.leaders[(position + root_node) % nodes];
  };
  const std::size_t lowest_bit =
      me == 0 ? std::bit_ceil(nodes) : std::size_t{1} << std::countr_zero(me);
  for (std::size_t done = 0; done < call.size; done += fabric_piece) {
    // A leaf passes nothing on, so only the last piece is news to it.
    const auto is_told = [&](std::size_t position) {
      return (position % 2 == 0 && position + 1 < nodes) || call.size - done <= fabric_piece;
    };
    if (me != 0 && is_told(me)) schedule.hear(pe_at(me - lowest_bit));
    for (std::size_t bit = lowest_bit / 2; bit > 0; bit /= 2) {
      if (me + bit >= nodes) continue;
      schedule.put(call.dest + done, data + done, std::min(fabric_piece, call.size - done),
                   pe_at(me + bit), Mode::nonblocking);
      if (!is_told(me + bit)) continue;
      schedule.fence();
      schedule.tell(pe_at(me + bit));
    }
  }
  schedule.release_sources();
}

// Within a node everybody fetches, so its PEs share the copying.
void broadcast_long(Schedule& schedule, const Broadcast& call, Location source) {
  const Layout& layout = schedule.layout();
  std::byte* const mine = address_of(schedule, call.dest);
  if (call.is_root) {
    if (layout.spans_nodes()) put_down_tree(schedule, call, address_of(schedule, source));
    return;
  }
  if (schedule.group().node_index_of(call.root_pe) == layout.node_index)
    return schedule.get(mine, source, call.size, call.root_pe, Mode::blocking);
  if (layout.leads()) put_down_tree(schedule, call, mine);
  schedule.sync(Scope::node);
  if (!layout.leads())
    schedule.get(mine, call.dest, call.size, layout.locals.front(), Mode::blocking);
}

// On the root's node the data is at `held`.
void pass_among_leaders(Schedule& schedule, const Broadcast& call, const void* held,
                        std::size_t root_node) {
  const bool with_root = schedule.layout().node_index == root_node;
  const std::size_t passed = schedule.layout().leads() ? call.size : 0;
  const HostDest received(schedule, call.dest, with_root ? 0 : passed);
  const std::span<const std::byte> data =
      with_root ? host_source(schedule, held, passed) : received.bytes();
  schedule.relay(
      root_node, call.size, [&schedule, data](int pe) { schedule.send(pe, data); },
      [&schedule, room = received.bytes()](int pe) { schedule.receive(pe, room); });
  received.store();
}

// The root's node gets the data first, by itself. `from` is the root's source if that is symmetric.
void broadcast_medium(Schedule& schedule, const Broadcast& call, std::optional<Location> from) {
  std::byte* const mine = address_of(schedule, call.dest);
  const std::size_t root_node = schedule.group().node_index_of(call.root_pe);
  const bool with_root = schedule.layout().node_index == root_node;
  if (with_root && !from)
    broadcast_in_packets(schedule, Scope::node, mine, call.source, call.size, call.is_root);
  if (from && !call.is_root) schedule.get(mine, *from, call.size, call.root_pe, Mode::blocking);
  pass_among_leaders(schedule, call, call.is_root ? call.source : mine, root_node);
  with_root ? schedule.sync(Scope::node) : share_on_node(schedule, call.dest, call.size);
}

void name_steps(Schedule& schedule, Broadcast call, Scope scope, std::optional<Location> from) {
  std::byte* const mine = address_of(schedule, call.dest);
  if (scope == Scope::node) {
    broadcast_medium(schedule, call, from);
  } else if (from) {
    broadcast_long(schedule, call, *from);
    if (call.root_copies && !overlap(mine, call.size, call.source, call.size)) {
      schedule.copy(mine, call.source, call.size);
      call.root_copies = false;
    }
    schedule.sync(Scope::node);
  } else {
    broadcast_in_packets(
        schedule, scope, mine, call.source, call.size, call.is_root,
        schedule.layout().spans_nodes() ? schedule.group().node_index_of(call.root_pe) : 0);
  }
  if (call.root_copies)
    schedule.copy(mine, host_source(schedule, call.source, call.size).data(), call.size);
}

}  // namespace

void broadcast(Schedule& schedule, void* dest, const void* source, std::size_t size, int root,
               RootDest root_dest) {
  Group& group = schedule.group();
  if (!group.members().has_rank(root)) {
    comm::fail("the root ", root, " is out of range: the team has ", group.size(), " PEs");
  }
  schedule.sign({Routine::broadcast, 0, size, static_cast<std::uint64_t>(root)});
  if (size == 0) return schedule.sync();
  const bool is_root = group.rank() == root;
  const Broadcast call{group.site().bounds.locate(dest, size, comm::Access::write),
                       source,
                       size,
                       group.members()[root],
                       is_root,
                       is_root && root_dest == RootDest::written && dest != source};
  if (size <= short_broadcast) return name_steps(schedule, call, Scope::all, std::nullopt);
  const Scope scope = scope_for(schedule, size, medium_broadcast);
  const std::span bytes(static_cast<const std::byte*>(source), size);
  enter(schedule, scope, call.dest, is_root ? std::optional(bytes) : std::nullopt);
  schedule.then([=, &schedule] { name_steps(schedule, call, scope, common_source(schedule)); });
}

}  // namespace twill::coll
