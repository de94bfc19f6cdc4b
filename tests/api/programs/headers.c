/* Compiles, in every dialect, only if the headers are what programs expect. */

/* Programs have macros with everyday names. */
#define dest !
#define source !
#define pe !
#define ctx !
#define team !
#define nelems !
#define npes !
#define longlong !
#define item !
#define handler !
#define sender !
#define min !

#ifdef __cplusplus
extern "C" {
#endif
#include <shmem.h>
#ifdef __cplusplus
}
#endif

#include <mpp/pshmem.h>
#include <mpp/shmem.h>
#include <mpp/shmemx.h>
#include <pshmem.h>
#include <shmemx.h>

#ifndef HAVE_SHMEMX_WTIME
#error programs would define shmemx_wtime again
#endif

#if defined(I) || defined(complex)
#error the headers define I or complex
#endif

#if SHMEM_MAJOR_VERSION != 1 || SHMEM_MINOR_VERSION != 6 || _SHMEM_MAJOR_VERSION != 1 || \
    _SHMEM_MINOR_VERSION != 6
#error the version is wrong
#endif

#if !(SHMEM_THREAD_SINGLE < SHMEM_THREAD_FUNNELED &&     \
      SHMEM_THREAD_FUNNELED < SHMEM_THREAD_SERIALIZED && \
      SHMEM_THREAD_SERIALIZED < SHMEM_THREAD_MULTIPLE)
#error the thread levels are out of order
#endif

shmem_team_t teams[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, SHMEM_TEAM_INVALID, SHMEMX_TEAM_NODE};
shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};
char vendor[_SHMEM_MAX_NAME_LEN] = _SHMEM_VENDOR_STRING;
long sync_array[_SHMEM_REDUCE_SYNC_SIZE] = {_SHMEM_SYNC_VALUE};
/* bale sizes its pSync so wherever it finds shmemx_alltoallv. */
long alltoall_sync[_SHMEM_ALLTOALL_SYNC_SIZE], alltoalls_sync[_SHMEM_ALLTOALLS_SYNC_SIZE];

/* shmem4py needs pointers for handles, and exactly this structure. */
void* as_pointers[] = {SHMEM_TEAM_WORLD, SHMEM_CTX_DEFAULT};
char config_is_one_int[sizeof(shmem_team_config_t) == sizeof(int) ? 1 : -1];

int current(void) { return shmem_my_pe() + pshmem_my_pe(); }

#ifdef USE_DEPRECATED
long deprecated(void) { return shmem_long_fadd(sync_array, 1, 0); }
#endif
