// The RDMA devices that the kernel has, and what keeps each from being used.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "fabric/networks.h"
#include "fabric/verbs_probe.h"

namespace twill::fabric {

struct RdmaPort {
  std::string number;
  std::string state;       // "ACTIVE", "DOWN", "INIT".
  std::string link_layer;  // "InfiniBand" or "Ethernet".
  std::uint16_t gigabits = 0;
  std::vector<std::string> interfaces;
};

struct RdmaDevice {
  std::string name;
  std::string driver;  // As rdma-core names its provider library: "mlx5", "bnxt_re".
  std::string pci_address;
  std::vector<RdmaPort> ports;
  VerbsProbe probe;
  std::vector<Network> networks;  // Those of its active ports.
  std::string problem;            // Cause and remedy; empty if the device is usable.
};

using Prober = std::function<VerbsProbe(const std::string& device)>;

// `root` stands before /sys and /dev.
std::vector<RdmaDevice> examine_rdma_devices(const std::string& root,
                                             std::span<const Network> networks,
                                             const Prober& probe);

// This host's, examined once. With any device it loads libfabric.
const std::vector<RdmaDevice>& rdma_devices();

inline constexpr const char* no_rdma_device =
    "this host has no RDMA device: /sys/class/infiniband is empty.\n"
    "Load the adapter's kernel driver, or use SHMEM_OFI_PROVIDER=tcp.";

}  // namespace twill::fabric
