// Enqueues communication on a program's stream: as copies and memory operations where those will
// do, and otherwise as a kernel that calls the routines of shmemg.h. Nothing here waits or keeps a
// count, so all of it can be captured in a graph and replayed.
#pragma once

#include "gpu/device_router.h"
#include "twill/kernel_abi.h"

namespace twill::gpu {

class StreamOperations {
 public:
  StreamOperations(cuda::Gpu& gpu, DeviceRouter& router, const kernel::State& state)
      : gpu_(gpu), router_(router), state_(state) {}

  // The step's arguments have been checked. Throws Error.
  void enqueue(kernel::StreamStep step, cuda::ProgramStream stream);

 private:
  void* mapped(const void* symmetric, int pe) const;
  const void* for_kernel(const void* local, std::size_t size) const;
  // Takes out of the step what needs no kernel. True if that is all of it.
  bool enqueue_directly(kernel::StreamStep& step, cuda::ProgramStream stream);

  cuda::Gpu& gpu_;
  DeviceRouter& router_;
  const kernel::State& state_;
};

}  // namespace twill::gpu
