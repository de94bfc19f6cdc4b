// Tries an RDMA device with libibverbs, as far as a queue pair.
#pragma once

#include <string>
#include <vector>

#include "base/child.h"
#include "fabric/queues.h"

namespace twill::fabric {

struct VerbsProbe {
  std::string library;  // The path of libibverbs, if it loaded.
  std::string call;     // The last one that was begun.
  std::string failure;  // Empty if all went well.
  bool died = false;
  bool listed = false;   // libibverbs knows the device.
  std::string warnings;  // What libibverbs printed.
  bool pages_on_demand = false;
  bool has_limits = false;
  // Until the device has told its own, the lowest that are known of: Soft-RoCE's max_cqe.
  DeviceLimits limits{32767, 1024};
};

// Load libfabric first, so that the libibverbs that is tried is the one that it brings.
VerbsProbe probe_verbs(const std::string& device);

// In a child, unless the process has pinned memory. Then verbs is known to work, and under older
// kernels a fork would part that memory from the adapter.
ChildOutcome try_safely(const RiskyStep& step);
bool may_fork();

}  // namespace twill::fabric
