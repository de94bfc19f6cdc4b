// Fence and quiet over the fabric.
#pragma once

#include "comm/worker_call.h"

namespace twill::comm::remote {

void fence(Workers& workers, Context& context);
void quiet(Workers& workers, Context& context);
void quiet_pes(Workers& workers, Context& context, std::span<const int> pes);
// Waits until the sources of the context's puts are free, and forgets them. The context is one
// thread's, and all its other operations are complete.
void release_sources(Workers& workers, Context& context);

// Completes all that has been issued to these peers. They are worked on side by side.
void complete(WorkerCall& call, std::span<net::Peer* const> peers);

}  // namespace twill::comm::remote
