// The checks that one PE can make without another's help.
#pragma once

#include <span>

#include "base/options.h"
#include "fabric/discovery.h"
#include "tools/findings.h"

namespace twill::tools {

// The job that is being checked, as this PE sees it.
struct Plan {
  Options options;
  std::vector<fabric::HostOffer> offers;
  fabric::Placement placement;
  int pes_on_host = 1;
  // What a fault of the fabric amounts to: a job on one node, with no setting, opens none.
  Verdict fabric_fault = Verdict::failed;
};

// A bad value leaves all of `options` at their defaults.
Findings check_options(Options& options);
Findings check_memory(const Plan& plan);
Findings check_devices();
// Why each provider is taken or passed over.
Findings check_choice(const Plan& plan);
// Picks a provider, opens an endpoint, registers a heap and reads from it. Returns whether it
// worked.
bool check_endpoint(const Plan& plan, Findings& findings);
Findings check_gpus(const Plan& plan, bool fabric_works);

// How long a peer may take to answer.
Seconds link_limit(const Options& options);

}  // namespace twill::tools
