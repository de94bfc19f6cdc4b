// What the settings and this host leave to choose from.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/options.h"
#include "fabric/networks.h"
#include "fabric/queues.h"

namespace twill::fabric {

inline constexpr const char* verbs_provider = "verbs;ofi_rxm";
inline constexpr const char* tcp_provider = "tcp;ofi_rxm";

// The provider that SHMEM_OFI_PROVIDER or else FI_PROVIDER names, in full; empty if Twill is to
// pick.
std::string named_provider(const Options& options);

// The variable in which the user has named a provider, or else could.
std::string provider_variable();

struct Survey {
  std::vector<Network> tcp;
  std::vector<Network> verbs;    // On usable devices.
  DeviceLimits limits;           // The lowest of those devices'.
  bool has_rdma_device = false;  // One that the settings do not rule out.
  std::string verbs_problem;     // Cause and remedy, if `verbs` is empty.
  std::string fabric_pattern;    // SHMEM_OFI_FABRIC, unless it has picked a subnet already.
  std::vector<std::string> notices;
};

Survey take_survey(const Options& options);

// Cause and remedy if Twill, left to pick, would not take verbs on this host; else empty.
std::string why_not_verbs(const Options& options);

// The host memory that the heap will pin, if the node has enough.
std::uint64_t pinned_heap_bytes(const Options& options);

// Keeps libfabric from the devices that crashed their trial: it would make a queue pair on each as
// it starts, even for TCP. Throws Error if it cannot start all the same.
void avoid_crashing_devices();

}  // namespace twill::fabric
