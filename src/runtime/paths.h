// Start-up: makes the heap, maps the peers on this host, and opens the fabric if the job needs it.
// The number of exchanges does not depend on the job's size.
#pragma once

#include <memory>

#include "comm/workers.h"
#include "runtime/job_map.h"
#include "shm/node.h"

namespace twill::runtime {

struct Paths {
  HostTables tables;
  JobMap job_map;
  NodeMap nodes;  // The hosts, unless they share no memory.
  std::unique_ptr<shm::Node> node;
  std::unique_ptr<comm::Workers> workers;  // Null if all PEs share all their memory.

  // Peers on the node have their heaps mapped, and their globals on the fabric.
  bool are_split() const {
    return !job_map.options.disable_shm && job_map.globals != GlobalsSharing::shared;
  }
};

// Collective. It ends the job if it fails.
Paths open_paths(bool many_threads);

// Opens the fabric later, for a job that had none. The same holds.
void add_fabric(Paths& paths, bool many_threads);

}  // namespace twill::runtime
