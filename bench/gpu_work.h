// What oshbench asks of its kernels. They are in a library of their own, because they need nvcc.
#pragma once

#include <cstddef>

namespace twill::bench {

// `count` puts or gets, which take the slots of their buffers in turn.
struct GpuWork {
  bool on_stream;  // Else a kernel makes the calls.
  bool is_put;
  bool one_at_a_time;
  char* local;
  char* remote;
  std::size_t size;
  std::size_t slots;
  std::size_t count;
  int pe;
};

}  // namespace twill::bench

// Returns once all are complete: null, or CUDA's text for an error.
extern "C" [[gnu::visibility("default")]] const char* oshbench_run(
    const twill::bench::GpuWork& work);
