// What the parts of one worker share. The worker's lock guards all of it.
#pragma once

#include "net/counters.h"
#include "net/network.h"
#include "net/pools.h"

namespace twill::net {

class PeerTable;

struct WorkerParts {
  const Network& network;
  const fabric::Capabilities& capabilities;
  fabric::Endpoint& endpoint;
  BufferPool& buffers;
  OperationPool& operations;
  PeerTable& peers;
  Counters& counters;
};

}  // namespace twill::net
