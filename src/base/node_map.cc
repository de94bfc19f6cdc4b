#include "base/node_map.h"

#include <algorithm>
#include <numeric>

namespace twill {

NodeMap::NodeMap(std::span<const int> first_of) {
  struct Tables {
    std::vector<Place> places;
    std::vector<int> by_node;
    std::vector<std::uint32_t> starts{0};
  };
  const auto tables = std::make_shared<Tables>();
  auto& [places, by_node, starts] = *tables;
  for (const int first : first_of) {
    const auto index = static_cast<std::size_t>(first);
    const bool is_first = index == places.size();
    const auto node = is_first ? static_cast<std::uint32_t>(starts.size() - 1) : places[index].node;
    if (is_first) starts.push_back(0);
    places.push_back({node, starts[node + 1]++});
  }
  most_on_a_node_ = std::ranges::max(starts);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  by_node.resize(places.size());
  for (std::size_t pe = 0; pe < places.size(); ++pe)
    by_node[starts[places[pe].node] + places[pe].local] = static_cast<int>(pe);
  places_ = places;
  by_node_ = by_node;
  starts_ = starts;
  storage_ = tables;
}

}  // namespace twill
