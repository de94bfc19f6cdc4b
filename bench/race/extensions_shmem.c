#include "extensions.h"
#include "shmem_job.h"
#include "shmemx.h"

static void sum_nb(void) {
  shmemx_req_h request;
  shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, source, words, &request);
  shmemx_req_wait(&request);
}

static void alltoall_nb(void) {
  shmemx_req_h request;
  shmemx_long_alltoall_nb(SHMEM_TEAM_WORLD, dest, source, words, &request);
  shmemx_req_wait(&request);
}

static void reduce_scatter(void) {
  shmemx_long_sum_reduce_scatter(SHMEM_TEAM_WORLD, dest, source, words);
}

static void swap_unequal(long* to, const long* from) {
  size_t sizes[MOST_PES];
  size_t got[MOST_PES];
  for (int pe = 0; pe < pes; ++pe) sizes[pe] = words * sizeof *from;
  shmemx_alltoallvmem(SHMEM_TEAM_WORLD, to, MOST_WORDS * (size_t)pes * sizeof *to, got, from,
                      sizes);
}
