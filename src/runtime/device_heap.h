// The symmetric heap in GPU memory.
#pragma once

#include <memory>
#include <string>

#include "comm/router.h"
#include "fabric/discovery.h"
#include "runtime/paths.h"

namespace twill::gpu {
class StreamOperations;
}

namespace twill::runtime {

class Heap;

enum class GpuUse : std::uint8_t { unannounced, host, kernels };

// What the program has asked for. The fabric and the device heap are made to suit it.
inline constinit GpuUse announced_gpu_use = GpuUse::unannounced;

class DeviceHeap {
 public:
  virtual ~DeviceHeap() = default;
  virtual comm::DevicePath& path() = 0;
  // Lines for SHMEM_INFO, each "name: value".
  virtual std::string describe() const = 0;

  // Collective. It takes a block of `heap`. False on all PEs, after one has said why.
  virtual bool start_kernels(Heap& heap) = 0;
  // Null until then.
  virtual gpu::StreamOperations* streams() = 0;
  // Ends the thread that serves kernels.
  virtual void stop() = 0;
};

// Tells the choice of a network device about the GPU that this PE will use.
void describe_gpu(const JobMap& job_map, fabric::Placement& placement);

// Collective. It sets the device_heap segment; or it returns null on all PEs, after one has said
// why. It may add workers to `paths`. They are destroyed before the heap is.
std::unique_ptr<DeviceHeap> open_device_heap(Paths& paths, const comm::Router& router,
                                             bool many_threads);

}  // namespace twill::runtime
