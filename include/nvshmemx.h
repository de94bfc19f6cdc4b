/* NVSHMEM's common extensions: warp and block forms, streams, and start-up beside MPI. */
#if __has_include_next(<nvshmemx.h>) && !defined(TWILL_AS_NVSHMEM)
#include_next <nvshmemx.h>
#elif !defined(TWILL_NVSHMEMX_H)
#define TWILL_NVSHMEMX_H

#include <nvshmem.h>
#include <stdio.h>

#define NVSHMEMX_INIT_WITH_MPI_COMM 2U
#define NVSHMEMX_INIT_WITH_SHMEM 4U
#define NVSHMEMX_INIT_ATTR_INITIALIZER \
  { NULL }

typedef struct {
  void* mpi_comm;
} nvshmemx_init_attr_t;

/* PEs have their launcher's numbers. If mpi.h came first, a communicator with others is refused. */
static inline int nvshmemx_init_attr(unsigned flags_, nvshmemx_init_attr_t* attributes_) {
  nvshmem_init();
#ifdef MPI_VERSION
  if ((flags_ & NVSHMEMX_INIT_WITH_MPI_COMM) != 0) {
    int likeness = MPI_UNEQUAL;
    MPI_Comm_compare(*(MPI_Comm*)attributes_->mpi_comm, MPI_COMM_WORLD, &likeness);
    if (likeness != MPI_IDENT && likeness != MPI_CONGRUENT) {
      fprintf(stderr,
              "twill: PE %d: nvshmemx_init_attr: the communicator is not MPI_COMM_WORLD "
              "or a copy of it\n",
              shmem_my_pe());
      shmem_global_exit(1);
    }
  }
#endif
  (void)flags_;
  (void)attributes_;
  return 0;
}

/* --- Streams. The _nbi forms are the same: a stream's later work waits for either. */

#define TWILL_STREAM_TRANSFERS(T, bytes, put, get, nbi)                                          \
  static inline void nvshmemx##put##nbi##_on_stream(T* dest_, const T* source_, size_t nelems_,  \
                                                    int pe_, struct CUstream_st* stream_) {      \
    shmemx_putmem_on_stream(dest_, source_, nelems_*(bytes), pe_, stream_);                      \
  }                                                                                              \
  static inline void nvshmemx##get##nbi##_on_stream(T* dest_, const T* source_, size_t nelems_,  \
                                                    int pe_, struct CUstream_st* stream_) {      \
    shmemx_getmem_on_stream(dest_, source_, nelems_*(bytes), pe_, stream_);                      \
  }                                                                                              \
  static inline void nvshmemx##put##_signal##nbi##_on_stream(                                    \
      T* dest_, const T* source_, size_t nelems_, uint64_t* sig_addr_, uint64_t signal_,         \
      int sig_op_, int pe_, struct CUstream_st* stream_) {                                       \
    shmemx_putmem_signal_on_stream(dest_, source_, nelems_*(bytes), sig_addr_, signal_, sig_op_, \
                                   pe_, stream_);                                                \
  }
#define TWILL_TYPED_STREAM_TRANSFERS(name, T, nbi) \
  TWILL_STREAM_TRANSFERS(T, sizeof(T), _##name##_put, _##name##_get, nbi)
#define TWILL_STREAM_SUM(name, T, unused)                                                     \
  static inline int nvshmemx_##name##_sum_reduce_on_stream(nvshmem_team_t team_, T* dest_,    \
                                                           const T* source_, size_t nreduce_, \
                                                           struct CUstream_st* stream_) {     \
    return shmemx_##name##_sum_reduce_on_stream(team_, dest_, source_, nreduce_, stream_);    \
  }

TWILL_STREAM_TRANSFERS(void, 1, _putmem, _getmem, )
TWILL_STREAM_TRANSFERS(void, 1, _putmem, _getmem, _nbi)
TWILL_KERNEL_RMA_TYPES(TWILL_TYPED_STREAM_TRANSFERS, )
TWILL_KERNEL_RMA_TYPES(TWILL_TYPED_STREAM_TRANSFERS, _nbi)
TWILL_EXTENDED_AMO_TYPES(TWILL_STREAM_SUM, ~)

static inline void nvshmemx_signal_op_on_stream(uint64_t* sig_addr_, uint64_t signal_, int sig_op_,
                                                int pe_, struct CUstream_st* stream_) {
  shmemx_putmem_signal_on_stream(NULL, NULL, 0, sig_addr_, signal_, sig_op_, pe_, stream_);
}
static inline void nvshmemx_signal_wait_until_on_stream(uint64_t* sig_addr_, int cmp_,
                                                        uint64_t cmp_value_,
                                                        struct CUstream_st* stream_) {
  shmemx_signal_wait_until_on_stream(sig_addr_, cmp_, cmp_value_, stream_);
}
static inline void nvshmemx_quiet_on_stream(struct CUstream_st* stream_) {
  shmemx_quiet_on_stream(stream_);
}
static inline void nvshmemx_barrier_all_on_stream(struct CUstream_st* stream_) {
  twill_nvshmem_take_gpu();
  shmemx_barrier_all_on_stream(stream_);
}
static inline void nvshmemx_sync_all_on_stream(struct CUstream_st* stream_) {
  nvshmemx_barrier_all_on_stream(stream_);
}

/* --- Kernels */

TWILL_ANYWHERE void nvshmemx_signal_op(uint64_t* sig_addr_, uint64_t signal_, int sig_op_,
                                       int pe_) {
  TWILL_EITHER(TWILL_KERNEL_CALL("nvshmemx_signal_op", Thread, _signal_op,
                                 (sig_addr_, signal_, sig_op_, pe_)),
               shmem_putmem_signal(NULL, NULL, 0, sig_addr_, signal_, sig_op_, pe_));
}

#ifdef TWILL_HAS_KERNELS

#define TWILL_FOR_GROUPS(...)                              \
  TWILL_KERNEL_ROUTINE(nvshmemx, _warp, Warp, __VA_ARGS__) \
  TWILL_KERNEL_ROUTINE(nvshmemx, _block, Block, __VA_ARGS__)
TWILL_GROUP_TRANSFERS(TWILL_FOR_GROUPS)
TWILL_GROUP_BARRIERS(TWILL_FOR_GROUPS)
#undef TWILL_FOR_GROUPS

#endif

#ifdef __CUDACC__

/* All blocks are resident at once, so they may wait for each other. Empty grids are refused. */
static inline int nvshmemx_collective_launch(const void* func_, dim3 grid_, dim3 block_,
                                             void** args_, size_t shared_bytes_,
                                             cudaStream_t stream_) {
  twill_nvshmem_take_gpu();
  return cudaLaunchCooperativeKernel(func_, grid_, block_, args_, shared_bytes_, stream_);
}

static inline int nvshmemx_collective_launch_query_gridsize(const void* func_, dim3 block_,
                                                            void** /*args*/, size_t shared_bytes_,
                                                            int* grid_size_) {
  const int threads = static_cast<int>(block_.x * block_.y * block_.z);
  int gpu = 0;
  int multiprocessors = 0;
  int blocks_on_each = 0;
  cudaError_t status = cudaGetDevice(&gpu);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, gpu);
  if (status == cudaSuccess)
    status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_on_each, func_, threads,
                                                           shared_bytes_);
  *grid_size_ = multiprocessors * blocks_on_each;
  return status;
}

#endif

#endif
