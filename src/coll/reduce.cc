// Reductions. On long data each element is computed by one PE and copied to the others.
#include "coll/collectives.h"
#include "coll/steps.h"

namespace twill::coll {
namespace {

using comm::Mode;

// Of data that is not short.
struct Reduction {
  Fold fold;
  Location dest;
  std::size_t size;
};

// Each PE of the node combines one slice, for all of them or for the leader.
[[gnu::flatten]] void fold_slice(Schedule& schedule, const Reduction& reduction, Location source) {
  alignas(64) std::array<std::byte, fold_block> total;
  const Layout& layout = schedule.layout();
  const std::span<const int> locals = layout.locals;
  const Slice mine = slice_of({0, reduction.size}, layout.local_index, locals.size());
  for (std::size_t start = mine.start; start < mine.end; start += fold_block) {
    const std::size_t size = std::min(fold_block, mine.end - start);
    const std::byte* const sum =
        fold_on_node(schedule, reduction.fold, source + start, size, total.data());
    for (const int pe : layout.spans_nodes() ? locals.first(1) : locals) {
      schedule.router().put(schedule.group().context(), reduction.dest + start, sum, size, pe,
                            Mode::blocking);
    }
  }
}

// Recursive doubling: the fewest steps, each with all of the data.
void double_among_leaders(Schedule& schedule, const Reduction& reduction, Location input) {
  const std::size_t node = schedule.layout().node_index;
  const HostDest dest(schedule, reduction.dest, reduction.size);
  const std::span<std::byte> total = dest.bytes();
  std::span<const std::byte> held =
      host_source(schedule, address_of(schedule, input), reduction.size);
  const auto give = [&](int pe, Slice /*nodes*/) { schedule.send(pe, held); };
  const auto take = [&](int pe, Slice nodes) {
    if (nodes.contains(node)) return schedule.receive(pe, total);
    schedule.receive(pe, total.size(),
                     [total, held, lower = nodes.end <= node, apply = reduction.fold.apply](
                         std::size_t at, std::span<const std::byte> piece) {
                       apply(&total[at], lower ? piece.data() : &held[at],
                             lower ? &held[at] : piece.data(), piece.size());
                     });
    held = total;
  };
  Hypercube(schedule.layout()).walk(give, take);
  dest.store();
}

// Rabenseifner's algorithm: halve the data while combining it, then double it back.
class Halving {
 public:
  Halving(Schedule& schedule, const Reduction& reduction)
      : schedule_(schedule),
        fold_(reduction.fold),
        dest_(reduction.dest),
        size_(reduction.size),
        piece_(std::min(fabric_piece, size_)) {}

  void name_steps(Location input) {
    const Hypercube cube(schedule_.layout());
    if (cube.stands_aside()) {
      schedule_.tell(cube.mate(), input.packed());
      return schedule_.hear(cube.mate());
    }
    Slice range{0, size_};
    if (cube.is_paired()) combine(range, std::exchange(input, dest_), cube.mate(), false);
    std::array<Slice, 32> ranges{};
    std::size_t round = 0;
    for (; std::size_t{1} << round < cube.size(); ++round) {
      const int partner = cube.pe_at(cube.position() ^ std::size_t{1} << round);
      const std::size_t half = cube.position() >> round & 1;
      const Slice given = slice_of(range, 1 - half, 2);
      range = ranges[round] = slice_of(range, half, 2);
      // If no member had work to do before, all inputs are the source, and are known to be ready.
      const bool is_ready = round == 0 && cube.size() == schedule_.group().size();
      if (swaps_by_puts(schedule_) && !dest_.on_device()) {
        swap_and_combine(range, given, input, partner, is_ready);
      } else {
        if (!is_ready) schedule_.tell(partner, input.packed());
        combine(range, input, partner, is_ready);
      }
      input = dest_;
    }
    while (round-- > 0) {
      const int partner = cube.pe_at(cube.position() ^ std::size_t{1} << round);
      deliver(ranges[round], dest_, partner);
      schedule_.hear(partner);
    }
    if (cube.is_paired()) deliver({0, size_}, dest_, cube.mate());
    schedule_.release_sources();
  }

 private:
  bool is_dest_free(Location input) const { return input != dest_ && !dest_.on_device(); }

  // Past the range's end it is empty.
  Slice piece_of(Slice range, std::size_t index) const {
    const std::size_t start = std::min(range.start + index * piece_, range.end);
    return {start, std::min(start + piece_, range.end)};
  }

  void take_scratch() {
    if (scratch_ == nullptr) scratch_ = schedule_.scratch(2 * piece_);
  }

  // Folds the partner's input with this PE's into dest. Unless it is ready, the partner tells
  // where.
  void combine(Slice range, Location input, int partner, bool is_ready) {
    if (!is_dest_free(input) || input.on_device()) take_scratch();
    if (!is_ready) schedule_.hear(partner);
    schedule_.then([=, *this] {
      const Location theirs = is_ready ? input : Location::unpack(schedule_.heard());
      for (std::size_t index = 0; index * piece_ < range.size(); ++index)
        combine_piece(piece_of(range, index), input, theirs, partner);
    });
  }

  void combine_piece(Slice piece, Location input, Location theirs, int partner) const {
    std::byte* const result = address_of(schedule_, dest_ + piece.start);
    std::byte* const other = is_dest_free(input) ? result : scratch_;
    std::byte* const spare = scratch_ != nullptr ? scratch_ + piece_ : nullptr;
    schedule_.get(other, theirs + piece.start, piece.size(), partner, Mode::blocking);
    schedule_.then([=, *this] {
      const std::byte* const own =
          read(schedule_, input + piece.start, piece.size(), schedule_.router().my_pe(), spare);
      fold_.apply(dest_.on_device() ? spare : result, own, other, piece.size());
    });
    if (dest_.on_device()) schedule_.copy(result, spare, piece.size());
  }

  // The same by puts. The partner's input lands in dest. If this PE's is there, each piece is moved
  // aside before the message that lets the partner put it: the one behind the piece before.
  void swap_and_combine(Slice kept, Slice given, Location input, int partner, bool is_ready) {
    const bool in_place = input == dest_;
    const bool is_staged = in_place || input.on_device();
    if (is_staged) take_scratch();
    const auto take_own = [&](std::size_t index) {
      const Slice piece = piece_of(kept, index);
      std::byte* const own = address_of(schedule_, input + piece.start);
      std::byte* const place = is_staged ? scratch_ + index % 2 * piece_ : own;
      if (is_staged) schedule_.copy(place, own, piece.size());
      return place;
    };
    const std::byte* own = take_own(0);
    if (in_place || !is_ready) {
      schedule_.tell(partner);
      schedule_.hear(partner);
    }
    for (std::size_t index = 0; index * piece_ < std::max(kept.size(), given.size()); ++index) {
      const std::byte* const next = take_own(index + 1);
      deliver(piece_of(given, index), input, partner);
      schedule_.hear(partner);
      const Slice piece = piece_of(kept, index);
      schedule_.then([=, apply = fold_.apply, result = address_of(schedule_, dest_ + piece.start)] {
        apply(result, own, result, piece.size());
      });
      own = next;
    }
  }

  void deliver(Slice range, Location from, int partner) const {
    put_across(schedule_, dest_ + range.start, address_of(schedule_, from + range.start),
               range.size(), partner);
    schedule_.fence();
    schedule_.tell(partner);
  }

  Schedule& schedule_;
  Fold fold_;
  Location dest_;
  std::size_t size_;
  std::size_t piece_;
  std::byte* scratch_ = nullptr;
};

void reduce_long(Schedule& schedule, const Reduction& reduction, Scope scope, Location input) {
  const Layout& layout = schedule.layout();
  if (layout.locals.size() > 1 || !layout.spans_nodes()) {
    schedule.then([=, &schedule] { fold_slice(schedule, reduction, input); });
    schedule.quiet();
    schedule.sync(Scope::node);
    input = reduction.dest;
  }
  if (!layout.spans_nodes()) return;
  if (layout.leads() && scope == Scope::node) double_among_leaders(schedule, reduction, input);
  if (layout.leads() && scope == Scope::all) Halving(schedule, reduction).name_steps(input);
  share_on_node(schedule, reduction.dest, reduction.size);
}

}  // namespace

void reduce(Schedule& schedule, void* dest, const void* source, std::size_t size,
            const Fold& fold) {
  schedule.sign({Routine::reduce, fold.code, size});
  if (size == 0) return schedule.sync();
  const Location at = schedule.group().site().bounds.locate(dest, size, comm::Access::write);
  if (size <= short_reduce) {
    schedule.exchange(Scope::all, host_source(schedule, source, size), fold);
    return schedule.copy(dest, schedule.result().data.data(), size);
  }
  const Scope scope = scope_for(schedule, size, medium_reduce);
  enter_with_sources(schedule, scope, at, source, size, [=, &schedule](Location input) {
    reduce_long(schedule, {fold, at, size}, scope, input);
  });
}

}  // namespace twill::coll
