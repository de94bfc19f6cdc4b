// Tags a PE's lines, and writes them to files.
#pragma once

#include "pe_options.h"

namespace twill::launcher {

// If there is such work, this returns only in a child. The process that the launcher knows stays to
// pass on the child's output, and then ends in the same way. Throws Error.
void restyle_output(const PeOptions& options, int pe, int job_size);

}  // namespace twill::launcher
