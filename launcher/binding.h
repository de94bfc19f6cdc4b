// Which CPUs each local PE runs on.
#pragma once

#include <string>
#include <vector>

#include "request.h"

namespace twill::launcher {

// The operating system's numbers, in rising order. Empty means unbound.
using Cpus = std::vector<int>;

// One entry a PE, within the CPUs that oshrun itself may use. `synthetic` describes another
// machine in hwloc's notation. Throws Error if a binding was asked for and cannot be planned.
std::vector<Cpus> plan_binding(BindTo what, int pes, const char* synthetic = nullptr,
                               const MapBy& map_by = {});

// One entry of such a plan, for a PE that does not know how many its host has.
Cpus mapped_cpus(BindTo what, const MapBy& map_by, int rank_on_host);

// How many sockets, or other such parts, this process may use. Throws Error if there is none.
int count_parts(BindTo part);

// These are about this process. It says so if it cannot be bound.
void bind_to(const Cpus& cpus);
std::string own_cpus();

}  // namespace twill::launcher
