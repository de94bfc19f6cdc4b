#include "gpu_work.h"

#include <shmemg.h>

namespace twill::bench {
namespace {

// Up to here a thread makes a call by itself.
constexpr size_t thread_bytes = 64;
// In a stream of transfers, blocks share a longer one in slices.
constexpr size_t slice_bytes = size_t{64} << 10;
constexpr unsigned blocks = 128;
constexpr unsigned threads = 256;

__device__ void move(const GpuWork& work, size_t offset, size_t size) {
  char* const local = work.local + offset;
  char* const remote = work.remote + offset;
  if (work.size <= thread_bytes) {
    work.is_put ? shmemg_putmem_nbi(remote, local, size, work.pe)
                : shmemg_getmem_nbi(local, remote, size, work.pe);
  } else {
    work.is_put ? shmemg_putmem_nbi_tg(remote, local, size, work.pe)
                : shmemg_getmem_nbi_tg(local, remote, size, work.pe);
  }
}

__global__ void one_at_a_time(GpuWork work) {
  for (size_t i = 0; i < work.count; ++i) {
    move(work, 0, work.size);
    if (work.is_put) shmemg_quiet_tg();
  }
}

__global__ void all_at_once(GpuWork work) {
  const size_t slices = (work.size + slice_bytes - 1) / slice_bytes;
  const size_t callers = work.size <= thread_bytes ? blockDim.x : 1;
  for (size_t i = blockIdx.x * callers + threadIdx.x % callers; i < work.count * slices;
       i += gridDim.x * callers) {
    const size_t start = i % slices * slice_bytes;
    const size_t rest = work.size - start;
    move(work, i / slices % work.slots * work.size + start,
         rest < slice_bytes ? rest : slice_bytes);
  }
  shmemg_quiet_tg();
}

void enqueue(const GpuWork& work) {
  for (size_t i = 0; i < work.count; ++i) {
    const size_t offset = i % work.slots * work.size;
    if (work.is_put) {
      shmemx_putmem_on_stream(work.remote + offset, work.local + offset, work.size, work.pe,
                              nullptr);
      if (work.one_at_a_time || i + 1 == work.count) shmemx_quiet_on_stream(nullptr);
    } else {
      shmemx_getmem_on_stream(work.local + offset, work.remote + offset, work.size, work.pe,
                              nullptr);
    }
  }
}

}  // namespace
}  // namespace twill::bench

const char* oshbench_run(const twill::bench::GpuWork& work) {
  using namespace twill::bench;
  if (work.on_stream) {
    enqueue(work);
  } else if (work.one_at_a_time) {
    one_at_a_time<<<1, work.size <= thread_bytes ? 1 : threads>>>(work);
  } else {
    all_at_once<<<blocks, threads>>>(work);
  }
  cudaError_t status = cudaGetLastError();
  if (status == cudaSuccess) status = cudaStreamSynchronize(nullptr);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
