// Passes an array round a ring of PEs. Kernels produce and consume it; it never visits the
// program's host memory.
//
//   oshc++ gpu_ring.cu -o gpu_ring && oshrun -n 4 ./gpu_ring
#include <cuda_runtime.h>
#include <shmem.h>
#include <shmemx.h>

#include <cstdio>

namespace {

constexpr int length = 1 << 20;
constexpr int block = 256;
constexpr int rounds = 10;

__device__ long value_of(int pe, int round, int index) {
  return (1L * pe * rounds + round) * length + index;
}

__global__ void produce(long* data, int pe, int round) {
  const int index = blockIdx.x * block + threadIdx.x;
  data[index] = value_of(pe, round, index);
}

__global__ void consume(const long* data, int pe, int round, int* wrong) {
  const int index = blockIdx.x * block + threadIdx.x;
  if (data[index] != value_of(pe, round, index)) atomicAdd(wrong, 1);
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "PE %d: %s\n", shmem_my_pe(), cudaGetErrorString(status));
  shmem_global_exit(1);
}

// Twill does not wait for kernels, so the program does before it communicates.
void await_kernel() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

template <typename T>
T* allocate_on_gpu(size_t count) {
  void* const memory = shmem_malloc_with_hints(count * sizeof(T), SHMEMX_MALLOC_DEVICE);
  if (memory == nullptr) shmem_global_exit(1);
  return static_cast<T*>(memory);
}

}  // namespace

int main() {
  shmem_init();
  const int me = shmem_my_pe();
  const int next = (me + 1) % shmem_n_pes();
  const int previous = (me + shmem_n_pes() - 1) % shmem_n_pes();

  long* const inbox = allocate_on_gpu<long>(length);
  int* const wrong = allocate_on_gpu<int>(1);
  static uint64_t arrived = 0;

  // Work on the GPU that Twill chose.
  cudaPointerAttributes heap;
  check(cudaPointerGetAttributes(&heap, inbox));
  check(cudaSetDevice(heap.device));
  long* outbox = nullptr;
  check(cudaMalloc(&outbox, length * sizeof(long)));
  shmem_int_p(wrong, 0, me);
  shmem_barrier_all();

  for (int round = 0; round < rounds; ++round) {
    // In odd rounds the kernel writes straight into a neighbour that shares the node.
    long* const mapped = round % 2 == 1 ? static_cast<long*>(shmem_ptr(inbox, next)) : nullptr;
    produce<<<length / block, block>>>(mapped != nullptr ? mapped : outbox, me, round);
    await_kernel();
    const size_t count = mapped != nullptr ? 0 : length;
    shmem_long_put_signal(inbox, outbox, count, &arrived, 1, SHMEM_SIGNAL_ADD, next);

    shmem_signal_wait_until(&arrived, SHMEM_CMP_GT, round);
    consume<<<length / block, block>>>(inbox, previous, round, wrong);
    await_kernel();
    shmem_barrier_all();
  }

  shmem_int_sum_reduce(SHMEM_TEAM_WORLD, wrong, wrong, 1);
  const int total = shmem_int_g(wrong, me);
  if (me == 0) std::printf("%d rounds on %d PEs, %d wrong values\n", rounds, shmem_n_pes(), total);

  check(cudaFree(outbox));
  shmem_free(wrong);
  shmem_free(inbox);
  shmem_finalize();
  return total == 0 ? 0 : 1;
}
