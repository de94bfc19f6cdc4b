/* Twill's extensions to OpenSHMEM. */
#ifndef TWILL_SHMEMX_H
#define TWILL_SHMEMX_H

#include "shmem.h"

/* The PEs on the caller's node, whether or not they share memory. */
#define SHMEMX_TEAM_NODE TWILL_HANDLE(shmem_team_t, 3)

/* A hint for shmem_malloc_with_hints: allocate in GPU memory. */
#define SHMEMX_MALLOC_DEVICE 0x1000000L

/* Without this, programs for Sandia OpenSHMEM define their own shmemx_wtime. */
#ifndef HAVE_SHMEMX_WTIME
#define HAVE_SHMEMX_WTIME 1
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Seconds since a fixed moment in the past, from a clock that never goes back. */
TWILL_API double shmemx_wtime(void);

/* The size of the symmetric heap and how much of it is free, in bytes. */
TWILL_API void shmemx_heap_query(size_t* size_, size_t* free_bytes_);

/* How the caller reaches a PE: "shared memory", or a provider such as "tcp;ofi_rxm". */
TWILL_API const char* shmemx_path_name(int pe_);

/* The number of operations that the calling PE has posted to the fabric. */
TWILL_API uint64_t shmemx_messages_sent(void);

#ifdef __cplusplus
}
#endif

#endif
