// What the router asks of the code that handles GPU memory, once there is a device heap.
#pragma once

#include <cstddef>
#include <cstdint>

#include "comm/context.h"
#include "memory/atomic.h"
#include "memory/segment.h"

namespace twill::comm {

class DevicePath {
 public:
  virtual ~DevicePath() = default;

  // Whether the CPU must not touch a local buffer.
  virtual bool is_device(const void* local) = 0;

  // The symmetric side, the local side or both are in device memory. Sizes are not 0.
  virtual void put(Context& context, Location to, const void* from, std::size_t size, int pe,
                   Mode mode) = 0;
  virtual void get(Context& context, void* to, Location from, std::size_t size, int pe,
                   Mode mode) = 0;
  // False if the blocks are best sent one by one.
  virtual bool put_blocks(Context& context, Location to, const void* from, Blocks blocks,
                          int pe) = 0;
  virtual bool get_blocks(Context& context, void* to, Location from, Blocks blocks, int pe) = 0;
  // On the device heap. `result` is in host memory, or null for an atomic that does not fetch.
  virtual void atomic(Context& context, Location at, const Atomic& atomic, void* result, int pe,
                      Mode mode) = 0;

  // Between local buffers of any kind. These are complete when they return.
  virtual void copy(void* to, const void* from, std::size_t size) = 0;
  virtual void zero(void* device, std::size_t size) = 0;

  // Completes the context's operations, as far as the fabric's quiet that follows does not.
  virtual void complete(Context& context) = 0;
  // After a wait or a collective: makes what has arrived visible to kernels.
  virtual void acquire() = 0;

  // A device pointer to a peer's device heap, or null.
  virtual void* pointer(std::size_t offset, int pe) = 0;
};

}  // namespace twill::comm
