// Who is in the job, where, and on what all agree. It takes one exchange, and one more if the
// PEs run different binaries.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/options.h"
#include "bootstrap/job.h"
#include "memory/shared_globals.h"
#include "memory/static_data.h"
#include "shm/rendezvous.h"

namespace twill::runtime {

// What each PE tells all others.
struct JobCard {
  static constexpr std::uint64_t unset = UINT64_MAX;  // Of a size.

  std::uint64_t program;
  std::uint64_t machine;  // Containers on one kernel share its cores and memory.
  std::uint64_t host;
  std::uint64_t cpu_set;
  std::uint64_t memory;
  std::uint64_t heap_size;
  std::uint64_t device_heap_size;
  shm::Rendezvous::Invitation invitation;
  unsigned route_threshold = 0;
  HeapKind heap_kind;
  GlobalsSharing globals;
  bool disable_shm;
  bool check;
  bool many_threads;
};

struct JobMap {
  Options options;              // Switches that must be alike are on if any PE has them on.
  std::vector<int> host_of;     // By PE, the first PE of its host.
  std::vector<int> neighbours;  // The PEs of this host.
  std::size_t rank_on_host = 0;
  bool single_host = true;
  bool hosts_are_shared = false;  // Some host has several PEs.
  bool crowded = false;           // This PE has to share its cores.
  bool any_many_threads = false;
  GlobalsSharing globals = GlobalsSharing::shared;  // The first obstacle on a shared host.
  std::uint64_t memory_share = 0;                   // The least of all PEs'.
  shm::Rendezvous::Invitation invitation;           // Of this host's first PE.
  StaticData static_data;
  std::vector<GlobalsPositions> globals_positions;  // Of the neighbours.
};

// Why two PEs cannot be in one job, to follow their names; empty if they can.
std::string describe_difference(const JobCard& first, const JobCard& other);
// Fills in what follows from where the PEs run, as PE `me` sees it.
void find_hosts(JobMap& job_map, std::span<const JobCard> cards, std::size_t me);

// Reads the options and joins the job. It ends the job if the PEs do not fit together.
JobMap make_job_map(bool many_threads, const shm::Rendezvous::Invitation& invitation);

}  // namespace twill::runtime
