// Sequences of steps that several collectives share.
#pragma once

#include "base/error.h"
#include "coll/schedule.h"

namespace twill::coll {

inline bool overlap(const void* a, std::size_t a_size, const void* b, std::size_t b_size) {
  const auto first = reinterpret_cast<std::uintptr_t>(a);
  const auto second = reinterpret_cast<std::uintptr_t>(b);
  return first < second + b_size && second < first + a_size;
}

inline bool is_on_device(const Schedule& schedule, const void* local) {
  comm::DevicePath* const device = schedule.router().device();
  return device != nullptr && device->is_device(local);
}

inline std::byte* address_of(const Schedule& schedule, Location at) {
  return schedule.router().node().segments().address(at);
}

// Where other members can reach this PE's memory, if they can. Each would read constants from its
// own copy.
inline std::optional<Location> reachable_at(const Schedule& schedule, const void* local) {
  const auto at = schedule.router().node().segments().locate(local);
  return at && at->segment != SegmentId::constants ? at : std::nullopt;
}

inline std::span<const std::byte> copy_of(Schedule& schedule, const void* source,
                                          std::size_t size) {
  std::byte* const copy = schedule.scratch(size);
  schedule.copy(copy, source, size);
  return {copy, size};
}

// A source as the CPU can read it: itself, or a copy.
inline std::span<const std::byte> host_source(Schedule& schedule, const void* source,
                                              std::size_t size) {
  if (size != 0 && is_on_device(schedule, source)) [[unlikely]]
    return copy_of(schedule, source, size);
  return {static_cast<const std::byte*>(source), size};
}

// A destination as the CPU can write it: itself, or a copy that the step `store` writes back.
class HostDest {
 public:
  HostDest(Schedule& schedule, Location dest, std::size_t size)
      : schedule_(schedule),
        dest_(address_of(schedule, dest)),
        bytes_(dest.on_device() ? schedule.scratch(size) : dest_, size) {}

  std::span<std::byte> bytes() const { return bytes_; }
  void load() const {
    if (bytes_.data() != dest_) schedule_.copy(bytes_.data(), dest_, bytes_.size());
  }
  void store() const {
    if (bytes_.data() != dest_) schedule_.copy(dest_, bytes_.data(), bytes_.size());
  }

 private:
  Schedule& schedule_;
  std::byte* dest_;
  std::span<std::byte> bytes_;
};

// Within a step: symmetric data where it lies if the CPU can read it there, else in `buffer`.
inline const std::byte* read(Schedule& schedule, Location at, std::size_t size, int pe,
                             std::byte* buffer) {
  if (const std::byte* const mapped = schedule.router().node().pointer(at, pe)) return mapped;
  schedule.router().get(schedule.group().context(), buffer, at, size, pe, comm::Mode::blocking);
  return buffer;
}

// Within a step: the fold of the node's members' terms, of at most a fold_block. That is where it
// lies if there is one term, and else in `sum`.
inline const std::byte* fold_on_node(Schedule& schedule, const Fold& fold, Location terms,
                                     std::size_t size, std::byte* sum) {
  alignas(64) std::array<std::byte, fold_block> fetched;
  const std::span<const int> locals = schedule.layout().locals;
  const std::byte* held = read(schedule, terms, size, locals.front(), sum);
  for (const int pe : locals.subspan(1)) {
    fold.apply(sum, held, read(schedule, terms, size, pe, fetched.data()), size);
    held = sum;
  }
  return held;
}

// Whether steps in which every member reaches every other should keep to their gateways.
inline bool is_routed(Schedule& schedule) {
  return schedule.layout().spans_nodes() && schedule.router().routes_among(schedule.group().size());
}

// Has the steps that `name_steps` names do that. Their puts are then ordered with no message: only
// quiet completes them.
template <typename NameSteps>
void densely(Schedule& schedule, const NameSteps& name_steps) {
  comm::Context& context = schedule.group().context();
  schedule.then([&context, keeps = is_routed(schedule)] { context.keeps_to_routes = keeps; });
  name_steps();
  schedule.then([&context] { context.keeps_to_routes = false; });
}

// Medium data needs only the members of each node to start together.
inline Scope scope_for(Schedule& schedule, std::size_t size, std::size_t medium_limit) {
  return schedule.layout().spans_nodes() && size <= medium_limit ? Scope::node : Scope::all;
}

// Starts a collective on data that is not short: awaits the members in the scope, and checks that
// they have one `dest`. A member may name a `source`.
void enter(Schedule& schedule, Scope scope, Location dest,
           std::optional<std::span<const std::byte>> source = std::nullopt);
// For the step after that: the source, if all who named one named the same symmetric one.
std::optional<Location> common_source(const Schedule& schedule);

// As enter, where every member's source is read. If they are not one symmetric array, each is
// copied to `dest`, which is then the source. `name_steps` gets the source, and names the rest.
template <typename NameSteps>
void enter_with_sources(Schedule& schedule, Scope scope, Location dest, const void* source,
                        std::size_t size, const NameSteps& name_steps) {
  std::byte* const mine = address_of(schedule, dest);
  const bool shifted = source != mine && overlap(mine, size, source, size);
  enter(schedule, scope, dest,
        shifted ? std::span<const std::byte>()
                : std::span(static_cast<const std::byte*>(source), size));
  schedule.then([=, &schedule] {
    const std::optional<Location> common = common_source(schedule);
    if (!common) {
      if (source != mine)
        schedule.copy(mine, shifted ? copy_of(schedule, source, size).data() : source, size);
      schedule.sync(scope);
    }
    name_steps(common.value_or(dest));
  });
}

// Needs no symmetric memory, and leaves the root's `dest` alone.
void broadcast_in_packets(Schedule& schedule, Scope scope, std::byte* dest, const void* source,
                          std::size_t size, bool is_root,
                          std::optional<std::size_t> root_node = {});

// Ends a collective whose result the node's leader has: the other members fetch it.
void share_on_node(Schedule& schedule, Location dest, std::size_t size);

// Whether members that swap long data should put it rather than fetch it. All give one answer.
inline bool swaps_by_puts(const Schedule& schedule) {
  return schedule.layout().spans_nodes() &&
         schedule.router().workers()->network().protocols().choose(net::Use::swap) ==
             net::Protocol::pushed_data;
}

// A nonblocking put to a member which is sending too.
void put_across(Schedule& schedule, Location to, const std::byte* from, std::size_t size, int pe);
// The same for a get.
void get_across(Schedule& schedule, std::byte* to, Location from, std::size_t size, int pe);

// Part `index` of `parts`, cut on cache lines.
Slice slice_of(Slice whole, std::size_t index, std::size_t parts);

// Gathers each member's block in a packet, and calls `take` with each rank and block.
inline constexpr std::size_t tag_size = 8;
template <typename Take>
void gather_short(Schedule& schedule, std::span<const std::byte> mine, const Take& take) {
  struct Tag {
    std::uint32_t rank;
    std::uint32_t size;
  };
  schedule.then([=, &schedule] {
    const Tag tag{static_cast<std::uint32_t>(schedule.group().rank()),
                  static_cast<std::uint32_t>(mine.size())};
    const std::span<std::byte> tagged = schedule.draft();
    std::memcpy(tagged.data(), &tag, tag_size);
    schedule.router().copy_local(&tagged[tag_size], mine.data(), mine.size());
    schedule.exchange(Scope::all, tagged.first(mine.empty() ? 0 : tag_size + mine.size()), {});
  });
  schedule.then([=, &schedule] {
    Tag tag{};
    for (auto rest = schedule.result().bytes(); rest.size() >= tag_size;
         rest = rest.subspan(tag_size + tag.size)) {
      std::memcpy(&tag, rest.data(), tag_size);
      if (tag.rank >= schedule.group().size() || tag.size > rest.size() - tag_size)
        fatal("refused a malformed message of a collective");
      take(std::size_t{tag.rank}, rest.subspan(tag_size, tag.size));
    }
  });
}

// The most data that gather_short should carry, of all members together.
inline std::size_t short_gather_limit(Group& group) {
  const std::size_t room = Packet::capacity - std::min(Packet::capacity, group.size() * tag_size);
  return group.layout().spans_nodes() ? room : std::min(room, short_gather);
}

}  // namespace twill::coll
