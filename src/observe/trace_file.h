// The timeline, in the JSON trace format that Perfetto and Chrome read.
#pragma once

#include <ostream>

#include "observe/record.h"

namespace twill::observe {

void write_trace(std::ostream& out, std::span<const Record> records);

}  // namespace twill::observe
