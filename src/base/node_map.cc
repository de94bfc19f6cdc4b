#include "base/node_map.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <numeric>

namespace twill {
namespace {

// The places, the PEs by node and the starts follow it.
struct ImageHeader {
  std::uint32_t pes;
  std::uint32_t nodes;
  std::uint32_t most_on_a_node;
};

template <typename Record>
std::span<const Record> take(std::span<const std::byte>& rest, std::size_t count) {
  assert(count * sizeof(Record) <= rest.size());
  const std::span records(reinterpret_cast<const Record*>(rest.data()), count);
  rest = rest.subspan(records.size_bytes());
  return records;
}

}  // namespace

std::vector<std::byte> NodeMap::image_of(std::span<const int> first_of) {
  std::vector<Place> places;
  std::vector<std::uint32_t> starts{0};
  for (const int first : first_of) {
    const auto index = static_cast<std::size_t>(first);
    const bool is_first = index == places.size();
    const auto node = is_first ? static_cast<std::uint32_t>(starts.size() - 1) : places[index].node;
    if (is_first) starts.push_back(0);
    places.push_back({node, starts[node + 1]++});
  }
  const ImageHeader header{static_cast<std::uint32_t>(places.size()),
                           static_cast<std::uint32_t>(starts.size() - 1), std::ranges::max(starts)};
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> by_node(places.size());
  for (std::size_t pe = 0; pe < places.size(); ++pe)
    by_node[starts[places[pe].node] + places[pe].local] = static_cast<int>(pe);

  std::vector<std::byte> image;
  for (const std::span<const std::byte> part :
       {std::as_bytes(std::span(&header, 1)), std::as_bytes(std::span(places)),
        std::as_bytes(std::span(by_node)), std::as_bytes(std::span(starts))}) {
    image.insert(image.end(), part.begin(), part.end());
  }
  return image;
}

NodeMap::NodeMap() : NodeMap(std::array{0}) {}

NodeMap::NodeMap(std::span<const int> first_of) : NodeMap(SharedBytes(image_of(first_of))) {}

NodeMap::NodeMap(SharedBytes image) : image_(std::move(image)) {
  std::span<const std::byte> rest = image_.bytes();
  const ImageHeader header = take<ImageHeader>(rest, 1).front();
  places_ = take<Place>(rest, header.pes);
  by_node_ = take<int>(rest, header.pes);
  starts_ = take<std::uint32_t>(rest, header.nodes + 1);
  most_on_a_node_ = header.most_on_a_node;
}

}  // namespace twill
