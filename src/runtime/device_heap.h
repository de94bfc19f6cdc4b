// The symmetric heap in GPU memory.
#pragma once

#include <memory>
#include <string>

#include "comm/router.h"
#include "fabric/discovery.h"
#include "runtime/paths.h"

namespace twill::runtime {

class DeviceHeap {
 public:
  virtual ~DeviceHeap() = default;
  virtual comm::DevicePath& path() = 0;
  // Lines for SHMEM_INFO, each "name: value".
  virtual std::string describe() const = 0;
};

// Tells the choice of a network device about the GPU that this PE will use.
void describe_gpu(const JobMap& job_map, fabric::Placement& placement);

// Collective. It sets the device_heap segment; or it returns null on all PEs, after one has said
// why. It may add workers to `paths`. They are destroyed before the heap is.
std::unique_ptr<DeviceHeap> open_device_heap(Paths& paths, const comm::Router& router,
                                             bool many_threads);

}  // namespace twill::runtime
