/* Tells whether collectives of each length made this PE connect to another host. */
#include <shmem.h>

#include "connections.h"
#include "require.h"

enum { longest = 50000, alltoall_block = 100, most_pes = 8 };

static long source[longest];
static long dest[most_pes * longest];

int main(void) {
  shmem_init();
  REQUIRE(shmem_n_pes() <= most_pes);
  const int from_start_up = count_connections(0);
  for (size_t count = 5; count <= longest; count *= 10) {
    shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, count, 0);
    shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, count);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, count);
    shmem_long_sum_inscan(SHMEM_TEAM_WORLD, dest, source, count);
    shmem_long_sum_exscan(SHMEM_TEAM_WORLD, dest, source, count);
  }
  shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, source, alltoall_block);
  if (count_connections(0) > from_start_up) printf("%d\n", shmem_my_pe());
  shmem_finalize();
  return 0;
}
