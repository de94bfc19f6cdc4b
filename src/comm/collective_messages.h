// Sends and picks up the messages of collectives, which all go by the shared worker.
#pragma once

#include "comm/workers.h"

namespace twill::comm {

// A long payload arrives in pieces, each a message with the same tag. It is free on return.
void send_collective(Workers& workers, int pe, net::OutgoingCollective message);

// The oldest message from `pe` under `key`. Polls once if there is none yet.
bool take_collective(Workers& workers, int pe, std::uint64_t key, net::CollectiveMessage& message);

}  // namespace twill::comm
