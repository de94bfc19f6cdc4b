#include "hosts.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "host_names.h"
#include "words.h"

namespace twill::launcher {

std::vector<Share> place(const std::vector<Host>& hosts, std::optional<int> pes,
                         std::optional<int> per_host) {
  const auto slots = [&](const Host& host) { return per_host.value_or(host.slots.value_or(1)); };
  std::int64_t all_slots = 0;
  for (const Host& host : hosts) all_slots += slots(host);
  if (all_slots == 0) return {};
  if (!pes && all_slots > most_pes) throw Error("the hosts have too many slots to fill. Give -n.");
  const std::int64_t total = pes ? *pes : all_slots;
  std::int64_t rest = total % all_slots;
  std::vector<Share> shares;
  for (const Host& host : hosts) {
    const std::int64_t extra = std::min<std::int64_t>(rest, slots(host));
    rest -= extra;
    const auto count = static_cast<int>(total / all_slots * slots(host) + extra);
    if (count > 0) shares.push_back({host.name, count});
  }
  return shares;
}

std::vector<Share> deal(const std::vector<Host>& hosts, std::optional<int> pes,
                        std::optional<int> per_host) {
  const auto total = static_cast<std::size_t>(total_pes(place(hosts, pes, per_host)));
  std::vector<Share> shares;
  std::vector<Share> free_slots;
  while (shares.size() < total) {
    if (free_slots.empty()) free_slots = place(hosts, std::nullopt, per_host);
    for (Share& slots : free_slots) {
      if (shares.size() < total) shares.push_back({slots.host, 1});
      --slots.pes;
    }
    std::erase_if(free_slots, [](const Share& slots) { return slots.pes == 0; });
  }
  return shares;
}

int total_pes(const std::vector<Share>& shares) {
  return std::accumulate(shares.begin(), shares.end(), 0,
                         [](int sum, const Share& share) { return sum + share.pes; });
}

bool is_this_host(const Host& host) {
  const std::string name = host_identity(host.name);
  const std::string own = host_identity(host_name());
  return name == "localhost" || name == "127.0.0.1" || name == own ||
         name == own.substr(0, own.find('.'));
}

}  // namespace twill::launcher
