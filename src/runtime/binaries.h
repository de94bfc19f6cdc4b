// Lets different binaries run as one job, if their global variables are the same.
#pragma once

#include "bootstrap/job.h"
#include "memory/static_data.h"

namespace twill::runtime {

// Collective, with one exchange. If the variables differ it ends the job, and names one.
StaticData find_common_data(bootstrap::Job& job);

}  // namespace twill::runtime
