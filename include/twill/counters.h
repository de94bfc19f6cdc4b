/* The performance counters of Sandia OpenSHMEM, for shmemx.h. See shmemx_pcntr_get_all(3). */
#ifndef TWILL_COUNTERS_H
#define TWILL_COUNTERS_H

#include "../shmem.h"

/* NOLINTNEXTLINE(modernize-use-using) */
typedef struct {
  uint64_t pending_put; /* Despite their names, these two count all that were issued. */
  uint64_t pending_get;
  uint64_t completed_put;
  uint64_t completed_get;
  uint64_t target;
} shmemx_pcntr_t;

#ifdef __cplusplus
extern "C" {
#endif

TWILL_API void shmemx_pcntr_get_issued_write(shmem_ctx_t ctx_, uint64_t* value_);
TWILL_API void shmemx_pcntr_get_issued_read(shmem_ctx_t ctx_, uint64_t* value_);
TWILL_API void shmemx_pcntr_get_completed_write(shmem_ctx_t ctx_, uint64_t* value_);
TWILL_API void shmemx_pcntr_get_completed_read(shmem_ctx_t ctx_, uint64_t* value_);
TWILL_API void shmemx_pcntr_get_completed_target(uint64_t* value_);
TWILL_API void shmemx_pcntr_get_all(shmem_ctx_t ctx_, shmemx_pcntr_t* counters_);

#ifdef __cplusplus
}
#endif

#endif
