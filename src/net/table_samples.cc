#include "net/table_samples.h"

#include <algorithm>
#include <set>

#include "net/wire.h"

namespace twill::net {
namespace {

// The sizes of the operations that reach a row, which starts at `least`.
std::set<std::size_t> sizes_for(Use use, std::size_t least, std::size_t most) {
  // A batch with one put has these besides its data.
  constexpr std::size_t overhead = sizeof(Header) + 8;
  switch (use) {
    case Use::blocking_atomic:
    case Use::other_atomic:
    case Use::close:
      return {8};
    case Use::fence:
    case Use::quiet:
    case Use::swap:
      return {least_bulk};
    case Use::message:
      // Its data is padded to whole words.
      most = std::min<std::size_t>(most, 8192);
      if (most < overhead + 8) return {};
      return {std::max((least + 7) / 8 * 8, overhead + 8) - overhead, most / 8 * 8 - overhead};
    case Use::collective: {
      constexpr std::size_t headers = sizeof(Header) + sizeof(CollectiveHeader);
      if (most < headers) return {};
      return {std::max(least, headers + 1) - headers, std::min(most - headers, std::size_t{8000})};
    }
    // One word is no data.
    case Use::put_before_flag:
      least = std::max<std::size_t>(least, 9);
      break;
    case Use::local_buffer:
      least = std::max(least, shortest_packet + 1);
      break;
    case Use::device_put:
      return {};
    default:
      break;
  }
  return {least, std::min(most, least < least_stripe ? least_stripe : longest_sample)};
}

}  // namespace

std::vector<TableSample> samples_of(const ProtocolTable& table) {
  std::vector<TableSample> samples;
  for (std::size_t index = 0; index < use_count; ++index) {
    const auto use = static_cast<Use>(index);
    std::size_t least = 1;
    for (const auto& [most, protocol] : table.rows(use)) {
      for (const std::size_t size : sizes_for(use, least, most))
        samples.push_back({use, protocol, size});
      if (most == SIZE_MAX) break;
      least = most + 1;
    }
  }
  return samples;
}

}  // namespace twill::net
