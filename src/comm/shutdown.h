// How a PE ends its traffic, so that its endpoints can close.
#pragma once

#include <functional>

#include "comm/workers.h"

namespace twill::comm {

// Completes everything, collective messages included. Afterwards peers may close, so their silence
// and their resets are no failures.
void drain(Workers& workers);

// Collective, once all PEs have drained. Afterwards nothing is unread or on its way here.
void quiesce(Workers& workers, const std::function<void()>& barrier);

}  // namespace twill::comm
