// Each node sums its own members' terms of a share, and sends that to the share's owner. The member
// that does so has the owner's place on its node, so a PE has about one partner on each.
#include <bit>

#include "coll/collectives.h"
#include "coll/steps.h"

namespace twill::coll {
namespace {

// The node's sum of some of the source: where it lies if that has one term, else in `sum`.
const std::byte* sum_on_node(Schedule& schedule, const Fold& fold, Location terms, std::size_t size,
                             std::byte* sum) {
  const std::span<const int> locals = schedule.layout().locals;
  if (locals.size() == 1) return read(schedule, terms, size, locals.front(), sum);
  for (std::size_t start = 0; start < size; start += fold_block)
    fold_on_node(schedule, fold, terms + start, std::min(fold_block, size - start), sum + start);
  return sum;
}

// `terms` is where the piece starts in the first share. `buffer` has room for it.
void reduce_piece(Schedule& schedule, const Fold& fold, Location terms, std::size_t share,
                  std::span<std::byte> result, std::byte* buffer) {
  Group& group = schedule.group();
  const Layout& layout = group.layout();
  const std::size_t nodes = layout.leaders.size();
  const auto sum_for = [&](int rank, std::byte* room) {
    return sum_on_node(schedule, fold, terms + static_cast<std::size_t>(rank) * share,
                       result.size(), room);
  };
  for (std::size_t step = 1; step < nodes; ++step) {
    const std::vector<int>& owners = group.ranks_by_node()[(layout.node_index + step) % nodes];
    for (std::size_t i = layout.local_index; i < owners.size(); i += layout.locals.size())
      schedule.send(group.members()[owners[i]], {sum_for(owners[i], buffer), result.size()});
  }
  const std::byte* held = sum_for(group.rank(), result.data());
  for (std::size_t step = 1; step < nodes; ++step) {
    const auto& senders = group.ranks_by_node()[(layout.node_index + nodes - step) % nodes];
    schedule.receive(group.members()[senders[layout.local_index % senders.size()]], result.size(),
                     [&](std::size_t at, std::span<const std::byte> piece) {
                       fold.apply(&result[at], held + at, piece.data(), piece.size());
                     });
    held = result.data();
  }
  if (held != result.data()) shm::copy(result.data(), held, result.size());
}

}  // namespace

void reduce_scatter(Group& group, void* dest, const void* source, std::size_t size,
                    const Fold& fold) {
  const std::size_t total = comm::byte_count(size, group.size());
  const Location terms =
      size == 0 ? Location{} : group.site().bounds.locate(source, total, comm::Access::read);
  Schedule schedule(group, {Routine::reduce_scatter, fold.code, size, terms.packed()});
  if (size == 0) return schedule.sync();
  const Layout& layout = group.layout();
  if (total <= (layout.spans_nodes() ? Packet::capacity : short_reduce)) {
    schedule.exchange(Scope::all, host_source(schedule, source, total), fold);
    return schedule.copy(
        dest, &schedule.result().data[static_cast<std::size_t>(group.rank()) * size], size);
  }
  const bool is_dest_free = !overlap(dest, size, source, total) && !is_on_device(schedule, dest);
  std::byte* const result = is_dest_free ? static_cast<std::byte*>(dest) : schedule.scratch(size);
  // A piece from each node may be waiting at its owner. A power of two fills whole messages.
  const std::size_t piece =
      std::min(size, std::max(std::bit_floor(medium_gather / layout.leaders.size()), fold_block));
  std::byte* const buffer = layout.spans_nodes() ? schedule.scratch(piece) : nullptr;
  schedule.count_round();
  schedule.sync(Scope::node);
  for (std::size_t start = 0; start < size; start += piece) {
    reduce_piece(schedule, fold, terms + start, size,
                 {result + start, std::min(piece, size - start)}, buffer);
  }
  schedule.sync(Scope::node);
  if (!is_dest_free) schedule.copy(dest, result, size);
}

}  // namespace twill::coll
