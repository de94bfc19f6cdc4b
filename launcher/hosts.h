// Hosts, and how many PEs each gets.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace twill::launcher {

struct Host {
  std::string name;
  std::optional<int> slots;
  bool operator==(const Host&) const = default;
};

struct Share {
  std::string host;
  int pes = 0;
  bool operator==(const Share&) const = default;
};

// Each host gets one run of ranks; those that get none are left out. Slots fill in order, and again
// if PEs remain. With no slots anywhere the PEs spread evenly. With no `pes` each slot gets one.
std::vector<Share> place(const std::vector<Host>& hosts, std::optional<int> pes,
                         std::optional<int> per_host);

// One share for each PE: each host with a free slot gets the next PE in turn.
std::vector<Share> deal(const std::vector<Host>& hosts, std::optional<int> pes,
                        std::optional<int> per_host);

int total_pes(const std::vector<Share>& shares);

bool is_this_host(const Host& host);

}  // namespace twill::launcher
