/* Straight after init, every PE sends an atomic and 256 KiB to every other. */
#include <shmem.h>
#include <string.h>

#include "connections.h"
#include "require.h"

enum { block = 256 << 10, most_pes = 16 };

static long arrivals;
static char blocks[most_pes][block];
static char mine[block];

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  REQUIRE(pes <= most_pes);
  const int from_start_up = count_connections(1);
  memset(mine, me + 1, block);
  for (int pe = 0; pe < pes; ++pe) {
    shmem_long_atomic_add(&arrivals, me + 1, pe);
    shmem_putmem(blocks[me], mine, block, pe);
  }
  shmem_barrier_all();
  REQUIRE(arrivals == pes * (pes + 1) / 2);
  for (int pe = 0; pe < pes; ++pe) {
    memset(mine, pe + 1, block);
    REQUIRE(memcmp(blocks[pe], mine, block) == 0);
  }
  REQUIRE(count_connections(0) >= pes - shmem_team_n_pes(SHMEM_TEAM_SHARED));
  printf("%d new connections on this host\n", count_connections(1) - from_start_up);
  shmem_barrier_all();
  shmem_finalize();
  return 0;
}
