#include "coll/steps.h"

#include "comm/call.h"

namespace twill::coll {

namespace {

// No location packs to either.
constexpr std::uint64_t unnamed = UINT64_MAX;
constexpr std::uint64_t disputed = UINT64_MAX - 1;

struct Places {
  std::uint64_t dest;
  std::uint64_t source;
};

Places places_in(const Packet& packet) {
  Places places{};
  std::memcpy(&places, packet.data.data(), sizeof places);
  return places;
}

// Keeps each word on which those who named one agree.
void agree(void* out, const void* lower, const void* higher, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes / sizeof(std::uint64_t); ++i) {
    const std::uint64_t a = static_cast<const std::uint64_t*>(lower)[i];
    const std::uint64_t b = static_cast<const std::uint64_t*>(higher)[i];
    static_cast<std::uint64_t*>(out)[i] = a == unnamed ? b : b == unnamed || a == b ? a : disputed;
  }
}

}  // namespace

void enter(Schedule& schedule, Scope scope, Location dest,
           std::optional<std::span<const std::byte>> source) {
  Places places{dest.packed(), unnamed};
  if (source) {
    const std::optional<Location> at = reachable_at(schedule, source->data());
    if (at)
      schedule.group().site().bounds.locate(source->data(), source->size(), comm::Access::read);
    places.source = at ? at->packed() : disputed;
  }
  if (scope == Scope::node) schedule.count_round();
  schedule.then([=, &schedule] {
    std::memcpy(schedule.draft().data(), &places, sizeof places);
    schedule.exchange(scope, schedule.draft().first(sizeof places), {agree});
  });
  schedule.then([&schedule] {
    if (places_in(schedule.result()).dest == disputed)
      comm::fail("PEs gave different addresses for dest; it must be one symmetric array");
  });
}

std::optional<Location> common_source(const Schedule& schedule) {
  const std::uint64_t source = places_in(schedule.result()).source;
  if (source == disputed || source == unnamed) return std::nullopt;
  return Location::unpack(source);
}

// The root alone has data, so joining everybody's gives the root's.
[[gnu::flatten]] void broadcast_in_packets(Schedule& schedule, Scope scope, std::byte* dest,
                                           const void* source, std::size_t size, bool is_root,
                                           std::optional<std::size_t> root_node) {
  const std::span<const std::byte> mine = host_source(schedule, source, is_root ? size : 0);
  const std::size_t packets = (size + Packet::capacity - 1) / Packet::capacity;
  schedule.repeat(0, packets, [=, &schedule](std::size_t index) {
    const std::size_t done = index * Packet::capacity;
    const std::size_t piece = std::min(Packet::capacity, size - done);
    schedule.exchange(scope, is_root ? mine.subspan(done, piece) : mine, {}, root_node);
    if (!is_root) schedule.copy(dest + done, schedule.result().data.data(), piece);
  });
}

void share_on_node(Schedule& schedule, Location dest, std::size_t size) {
  schedule.sync(Scope::node);
  if (!schedule.layout().leads()) {
    schedule.get(address_of(schedule, dest), dest, size, schedule.layout().locals.front(),
                 comm::Mode::blocking);
  }
  schedule.sync(Scope::node);
}

// Receiving between pieces keeps TCP's socket buffers small enough to stay in the cache. The device
// path has pieces of its own.
void put_across(Schedule& schedule, Location to, const std::byte* from, std::size_t size, int pe) {
  const comm::Router& router = schedule.router();
  std::size_t done = 0;
  for (; size - done > fabric_piece && router.crosses_fabric(to, from, pe); done += fabric_piece) {
    schedule.put(to + done, from + done, fabric_piece, pe, comm::Mode::blocking);
    schedule.then([&router] { router.poll_or_yield(); });
  }
  schedule.put(to + done, from + done, size - done, pe, comm::Mode::nonblocking);
}

void get_across(Schedule& schedule, std::byte* to, Location from, std::size_t size, int pe) {
  std::size_t done = 0;
  for (; size - done > fabric_piece && schedule.router().crosses_fabric(from, to, pe);
       done += fabric_piece)
    schedule.get(to + done, from + done, fabric_piece, pe, comm::Mode::blocking);
  schedule.get(to + done, from + done, size - done, pe, comm::Mode::nonblocking);
}

Slice slice_of(Slice whole, std::size_t index, std::size_t parts) {
  constexpr std::size_t line = 64;
  const std::size_t share = round_up((whole.size() + parts - 1) / parts, line);
  return {std::min(whole.end, whole.start + share * index),
          std::min(whole.end, whole.start + share * (index + 1))};
}

}  // namespace twill::coll
