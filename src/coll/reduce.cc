// Reductions. On long data each element is computed by one PE and copied to the others.
#include "coll/collectives.h"
#include "coll/steps.h"

namespace twill::coll {
namespace {

using comm::Mode;

class LongReduction : LongFold {
 public:
  using LongFold::LongFold;

  // Each PE of the node combines one slice, for all of them or for the leader.
  void within_node(Location source) {
    alignas(64) std::array<std::byte, fold_block> total;
    alignas(64) std::array<std::byte, fold_block> fetched;
    const std::span<const int> locals = layout_.locals;
    const Slice mine = slice_of({0, size_}, layout_.local_index, locals.size());
    for (std::size_t start = mine.start; start < mine.end; start += fold_block) {
      const std::size_t size = std::min(fold_block, mine.end - start);
      const std::byte* sum = read(source + start, size, locals.front(), total.data());
      for (const int pe : locals.subspan(1)) {
        fold_.apply(total.data(), sum, read(source + start, size, pe, fetched.data()), size);
        sum = total.data();
      }
      for (const int pe : layout_.spans_nodes() ? locals.first(1) : locals) {
        router_.put(group_.context(), dest_ + start, sum, size, pe, Mode::blocking);
      }
    }
    router_.quiet(group_.context());
  }

  // Recursive doubling: the fewest steps, each with all of the data.
  void double_among_leaders(Location input) {
    const HostSource source(group_, router_.node().segments().address(input), size_, false);
    const HostDest total(group_, dest_, size_);
    std::span<const std::byte> held = source.bytes();
    const auto give = [&](int pe, Slice /*nodes*/) { group_.send(pe, signature_, held); };
    const auto take = [&](int pe, Slice nodes) {
      if (nodes.contains(layout_.node_index)) return group_.receive(pe, signature_, total.bytes());
      const bool lower = nodes.end <= layout_.node_index;
      group_.receive(pe, signature_, size_, [&](std::size_t at, std::span<const std::byte> piece) {
        fold_.apply(&total.bytes()[at], lower ? piece.data() : &held[at],
                    lower ? &held[at] : piece.data(), piece.size());
      });
      held = total.bytes();
    };
    Hypercube(layout_).walk(give, take);
    total.store();
  }

  // Rabenseifner's algorithm: halve the data while combining it, then double it back.
  void halve_among_leaders(Location input) {
    const Hypercube cube(layout_);
    if (cube.stands_aside()) {
      group_.tell(cube.mate(), signature_, input.packed());
      group_.hear(cube.mate(), signature_);
      return;
    }
    const auto input_of = [&](int pe) { return Location::unpack(group_.hear(pe, signature_)); };
    Slice range{0, size_};
    if (cube.is_paired())
      combine(range, std::exchange(input, dest_), input_of(cube.mate()), cube.mate());
    std::array<Slice, 32> ranges{};
    std::size_t round = 0;
    for (; std::size_t{1} << round < cube.size(); ++round) {
      const int partner = cube.pe_at(cube.position() ^ std::size_t{1} << round);
      range = ranges[round] = slice_of(range, cube.position() >> round & 1, 2);
      // If no member had work to do before, all inputs are the source, and are known to be ready.
      const bool ready = round == 0 && cube.size() == group_.size();
      if (!ready) group_.tell(partner, signature_, input.packed());
      combine(range, input, ready ? input : input_of(partner), partner);
      input = dest_;
    }
    while (round-- > 0) {
      const int partner = cube.pe_at(cube.position() ^ std::size_t{1} << round);
      deliver(ranges[round], partner);
      group_.hear(partner, signature_);
    }
    if (cube.is_paired()) deliver({0, size_}, cube.mate());
    router_.release_sources(group_.context());
  }

 private:
  // The data where it lies if the CPU can read it there, else in `buffer`.
  const std::byte* read(Location at, std::size_t size, int pe, std::byte* buffer) {
    if (const std::byte* const mapped = router_.node().pointer(at, pe)) return mapped;
    router_.get(group_.context(), buffer, at, size, pe, Mode::blocking);
    return buffer;
  }

  // Folds the partner's input with this PE's into dest.
  void combine(Slice range, Location input, Location theirs, int partner) {
    const std::size_t piece = std::min(fabric_piece, size_);
    const bool dest_is_free = input != dest_ && !dest_.on_device();
    if (!scratch_ && (!dest_is_free || input.on_device())) scratch_ = make_scratch(2 * piece);
    std::byte* const spare = scratch_ ? &scratch_[piece] : nullptr;
    for (std::size_t start = range.start; start < range.end; start += piece) {
      const std::size_t size = std::min(piece, range.end - start);
      std::byte* const result = router_.node().segments().address(dest_ + start);
      const std::byte* const other =
          read(theirs + start, size, partner, dest_is_free ? result : scratch_.get());
      fold_.apply(dest_.on_device() ? spare : result,
                  read(input + start, size, router_.my_pe(), spare), other, size);
      if (dest_.on_device()) router_.copy_local(result, spare, size);
    }
  }

  void deliver(Slice range, int partner) {
    const Location at = dest_ + range.start;
    put_across(group_, at, router_.node().segments().address(at), range.size(), partner);
    router_.fence(group_.context());
    group_.tell(partner, signature_);
  }

  Scratch scratch_;
};

void reduce_long(Group& group, const Signature& signature, Location dest, const void* source,
                 std::size_t size, const Fold& fold) {
  const Scope scope = scope_for(group, size, medium_reduce);
  Location input = enter_with_sources(group, scope, signature, dest, source, size);
  const Layout& layout = group.layout();
  LongReduction reduction(group, signature, fold, dest, size);
  if (layout.locals.size() > 1 || !layout.spans_nodes()) {
    reduction.within_node(std::exchange(input, dest));
    group.sync(signature, Scope::node);
  }
  if (!layout.spans_nodes()) return;
  if (layout.leads() && scope == Scope::node) reduction.double_among_leaders(input);
  if (layout.leads() && scope == Scope::all) reduction.halve_among_leaders(input);
  share_on_node(group, signature, dest, size);
}

}  // namespace

void reduce(Group& group, void* dest, const void* source, std::size_t size, const Fold& fold) {
  const Signature signature{Routine::reduce, fold.code, size};
  if (size == 0) return group.sync(signature);
  const Location at = group.site().bounds.locate(dest, size, comm::Access::write);
  if (size > short_reduce) return reduce_long(group, signature, at, source, size, fold);
  Packet total;
  group.exchange(Scope::all, signature, HostSource(group, source, size, false).bytes(), fold,
                 total);
  group.router().copy_local(dest, total.data.data(), total.size);
}

}  // namespace twill::coll
