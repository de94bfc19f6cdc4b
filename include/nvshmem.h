/* NVSHMEM's common names, mapped onto Twill's routines. The manual's page on kernels lists what is
 * left out. Like shmemg.h, on which it rests, this is a draft.
 *
 * A program may use the real NVSHMEM beside Twill, so that one's header wins if it can be found. */
#if __has_include_next(<nvshmem.h>) && !defined(TWILL_AS_NVSHMEM)
#include_next <nvshmem.h>
#elif !defined(TWILL_NVSHMEM_H)
#define TWILL_NVSHMEM_H

#include <stdlib.h>

#include "shmemg.h"
#include "twill/kernel_families.h"

#if defined(__STRICT_ANSI__) && !defined(__cplusplus)
int setenv(const char* name_, const char* value_, int overwrite_);
#endif

typedef shmem_team_t nvshmem_team_t;
#define NVSHMEM_TEAM_INVALID SHMEM_TEAM_INVALID
#define NVSHMEM_TEAM_WORLD SHMEM_TEAM_WORLD
#define NVSHMEM_TEAM_SHARED SHMEM_TEAM_SHARED
#define NVSHMEMX_TEAM_NODE SHMEMX_TEAM_NODE

#define NVSHMEM_THREAD_SINGLE SHMEM_THREAD_SINGLE
#define NVSHMEM_THREAD_FUNNELED SHMEM_THREAD_FUNNELED
#define NVSHMEM_THREAD_SERIALIZED SHMEM_THREAD_SERIALIZED
#define NVSHMEM_THREAD_MULTIPLE SHMEM_THREAD_MULTIPLE
#define NVSHMEM_SIGNAL_SET SHMEM_SIGNAL_SET
#define NVSHMEM_SIGNAL_ADD SHMEM_SIGNAL_ADD
#define NVSHMEM_CMP_EQ SHMEM_CMP_EQ
#define NVSHMEM_CMP_NE SHMEM_CMP_NE
#define NVSHMEM_CMP_GT SHMEM_CMP_GT
#define NVSHMEM_CMP_GE SHMEM_CMP_GE
#define NVSHMEM_CMP_LT SHMEM_CMP_LT
#define NVSHMEM_CMP_LE SHMEM_CMP_LE

/* One name serves the host and kernels. */
#ifdef TWILL_HAS_KERNELS
#define TWILL_ANYWHERE __host__ __device__ inline
#else
#define TWILL_ANYWHERE static inline
#endif
#if defined(TWILL_EMULATED_CUDA)
#define TWILL_EITHER(in_kernel, on_host) (emulation::is_in_kernel() ? in_kernel : on_host)
#elif defined(__CUDA_ARCH__)
#define TWILL_EITHER(in_kernel, on_host) in_kernel
#else
#define TWILL_EITHER(in_kernel, on_host) on_host
#endif

/* A program may choose its GPU after nvshmem_init, so the first allocation or barrier takes it. */
static inline void twill_nvshmem_take_gpu(void) {
  if (shmemx_device_init(SHMEM_DEVICE_KERNEL_INIT) == 0) shmem_global_exit(1);
}

static inline int nvshmem_init_thread(int requested_, int* provided_) {
  const char* const size = getenv("NVSHMEM_SYMMETRIC_SIZE");
  setenv("SHMEM_DEVICE_SYMMETRIC_SIZE", size != NULL ? size : "1G", 0);
  return shmem_init_thread(requested_, provided_);
}
static inline void nvshmem_init(void) { nvshmem_init_thread(SHMEM_THREAD_SERIALIZED, NULL); }
static inline void nvshmem_query_thread(int* provided_) { shmem_query_thread(provided_); }
static inline void nvshmem_finalize(void) { shmem_finalize(); }
static inline void nvshmem_global_exit(int status_) { shmem_global_exit(status_); }

static inline void* nvshmem_malloc(size_t size_) {
  if (size_ != 0) twill_nvshmem_take_gpu();
  return shmemg_malloc(size_);
}
static inline void* nvshmem_calloc(size_t count_, size_t size_) {
  if (count_ != 0 && size_ != 0) twill_nvshmem_take_gpu();
  return shmemg_calloc(count_, size_);
}
static inline void* nvshmem_align(size_t alignment_, size_t size_) {
  if (size_ != 0) twill_nvshmem_take_gpu();
  return shmemg_align(alignment_, size_);
}
static inline void nvshmem_free(void* ptr_) { shmemg_free(ptr_); }

#ifdef TWILL_HAS_KERNELS
namespace twill::kernel {

template <typename Group>
TWILL_INLINE int do_team_my_pe(Name name, shmem_team_t team) {
  if (team != SHMEMX_TEAM_NODE) check_team(name, team);
  return team == SHMEMX_TEAM_NODE ? prepared(name).node_pe : prepared(name).my_pe;
}

template <typename Group>
TWILL_INLINE int do_team_n_pes(Name name, shmem_team_t team) {
  if (team != SHMEMX_TEAM_NODE) check_team(name, team);
  return team == SHMEMX_TEAM_NODE ? prepared(name).node_pes : prepared(name).n_pes;
}

}  // namespace twill::kernel
#endif

#define TWILL_NVSHMEM_ROUTINE(result, routine, generic, parameters, arguments)             \
  TWILL_ANYWHERE result nvshmem##routine parameters {                                      \
    return TWILL_EITHER(TWILL_KERNEL_CALL("nvshmem" #routine, Thread, generic, arguments), \
                        shmem##routine arguments);                                         \
  }
#define TWILL_NVSHMEM_BARRIER(result, routine, generic, parameters, arguments)      \
  TWILL_ANYWHERE result nvshmem##routine parameters {                               \
    TWILL_EITHER(TWILL_KERNEL_CALL("nvshmem" #routine, Thread, generic, arguments), \
                 (twill_nvshmem_take_gpu(), shmem##routine()));                     \
  }

TWILL_THREAD_ROUTINES(TWILL_NVSHMEM_ROUTINE)
TWILL_GROUP_TRANSFERS(TWILL_NVSHMEM_ROUTINE)
TWILL_GROUP_WAITS(TWILL_NVSHMEM_ROUTINE)
TWILL_GROUP_BARRIERS(TWILL_NVSHMEM_BARRIER)
TWILL_NVSHMEM_ROUTINE(int, _team_my_pe, _team_my_pe, (nvshmem_team_t team_), (team_))
TWILL_NVSHMEM_ROUTINE(int, _team_n_pes, _team_n_pes, (nvshmem_team_t team_), (team_))
TWILL_NVSHMEM_ROUTINE(int, _team_sync, _team_sync, (nvshmem_team_t team_), (team_))

#endif
