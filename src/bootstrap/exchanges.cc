#include "bootstrap/exchanges.h"

#include <algorithm>

namespace twill::bootstrap {
namespace {

std::size_t bytes_for(int pes, std::size_t block) { return static_cast<std::size_t>(pes) * block; }

void append(Bytes& to, std::span<const std::byte> more) {
  to.insert(to.end(), more.begin(), more.end());
}

// `size_from` tells how long a subtree's message must be, if that is known.
template <typename SizeFrom>
Bytes go_up(Edges& edges, Bytes mine, const Merge& merge, const SizeFrom& size_from,
            const Idle& idle = {}) {
  const TreePosition& at = edges.position();
  for (const Subtree& child : at.children)
    merge(mine, edges.receive(child.root, size_from(child), idle));
  if (at.parent) edges.send(*at.parent, mine);
  return mine;
}

}  // namespace

std::vector<TreeRoute> routes_to(std::span<const int> receivers, int job_size) {
  std::vector<TreeRoute> routes(static_cast<std::size_t>(job_size), {false, {false, false}});
  const auto route_of = [&routes](int pe) -> TreeRoute& {
    return routes[static_cast<unsigned>(pe)];
  };
  for (int pe : receivers) {
    while (!route_of(pe).reaches_me) {
      route_of(pe).reaches_me = true;
      const std::optional<int> parent = tree_position(pe, job_size).parent;
      if (!parent) break;
      route_of(*parent).reaches_child.at(pe == *parent + 1 ? 0 : 1) = true;
      pe = *parent;
    }
  }
  return routes;
}

Bytes merge_up(Edges& edges, Bytes mine, const Merge& merge) {
  return go_up(edges, std::move(mine), merge, [](Subtree /*child*/) { return std::nullopt; });
}

Bytes gather(Edges& edges, std::span<const std::byte> mine, const Idle& idle) {
  Bytes blocks;
  blocks.reserve(bytes_for(edges.position().own.size, mine.size()));
  append(blocks, mine);
  return go_up(
      edges, std::move(blocks), append,
      [&](Subtree child) { return bytes_for(child.size, mine.size()); }, idle);
}

void broadcast(Edges& edges, std::span<std::byte> data, const TreeRoute& route) {
  if (!route.reaches_me) return;
  const TreePosition& at = edges.position();
  if (at.parent) std::ranges::copy(edges.receive(*at.parent, data.size(), {}), data.begin());
  for (std::size_t i = 0; i < at.children.size(); ++i) {
    if (route.reaches_child.at(i)) edges.send(at.children[i].root, data);
  }
  edges.flush({});
}

void scatter(Edges& edges, std::span<const std::byte> all, std::span<std::byte> mine) {
  const TreePosition& at = edges.position();
  Bytes received;
  if (at.parent) received = edges.receive(*at.parent, bytes_for(at.own.size, mine.size()), {});
  const std::span<const std::byte> blocks = at.parent ? received : all;
  for (const Subtree& child : at.children) {
    edges.send(child.root, blocks.subspan(bytes_for(child.root - at.own.root, mine.size()),
                                          bytes_for(child.size, mine.size())));
  }
  std::ranges::copy(blocks.first(mine.size()), mine.begin());
  edges.flush({});
}

Bytes reduce(Edges& edges, Bytes mine, const Merge& merge) {
  const auto same_size = [size = mine.size()](Subtree /*child*/) { return size; };
  Bytes result = go_up(edges, std::move(mine), merge, same_size);
  broadcast(edges, result);
  return result;
}

Bytes allgather(Edges& edges, std::span<const std::byte> mine, const TreeRoute& route,
                const Idle& idle) {
  const TreePosition& at = edges.position();
  const std::size_t block = mine.size();
  Bytes all = gather(edges, mine, idle);
  if (!route.reaches_me) return {};
  if (at.parent) {
    const Bytes below = std::move(all);
    all = edges.receive(*at.parent, bytes_for(edges.job_size() - at.own.size, block), idle);
    all.reserve(all.size() + below.size());
    all.insert(all.begin() + static_cast<std::ptrdiff_t>(bytes_for(at.own.root, block)),
               below.begin(), below.end());
  }
  for (std::size_t i = 0; i < at.children.size(); ++i) {
    if (!route.reaches_child.at(i)) continue;
    const Subtree& child = at.children[i];
    Bytes others;
    others.reserve(all.size());
    append(others, std::span(all).first(bytes_for(child.root, block)));
    append(others, std::span(all).subspan(bytes_for(child.root + child.size, block)));
    edges.send(child.root, others);
  }
  edges.flush(idle);
  return all;
}

}  // namespace twill::bootstrap
