/* Random atomic adds from all PEs, then a dense alltoall and a long scan. Each PE prints its
 * messages for the adds, and its connections to other hosts after all three. */
#include <shmemx.h>

#include "connections.h"
#include "require.h"

enum { UPDATES = 200000, WORDS = 1024, BLOCK = 2500, SCANNED = 600000 };
static long sum;
static long total;

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  long* const table = shmem_calloc(WORDS, sizeof *table);
  long* const source = shmem_calloc(SCANNED, sizeof *source);
  long* const dest = shmem_calloc(SCANNED, sizeof *dest);
  REQUIRE(pes * BLOCK <= SCANNED);

  const uint64_t before = shmemx_messages_sent();
  unsigned seed = (unsigned)me + 1;
  for (int i = 0; i < UPDATES; ++i) {
    const int place = rand_r(&seed) % (pes * WORDS);
    shmem_long_atomic_add(&table[place % WORDS], 1, place / WORDS);
  }
  shmem_barrier_all();
  const uint64_t messages = shmemx_messages_sent() - before;
  for (int i = 0; i < WORDS; ++i) sum += table[i];
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &total, &sum, 1);
  REQUIRE(total == (long)pes * UPDATES);

  for (int i = 0; i < SCANNED; ++i) source[i] = (long)me * SCANNED + i;
  shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, source, BLOCK);
  for (int i = 0; i < pes * BLOCK; ++i)
    REQUIRE(dest[i] == (long)(i / BLOCK) * SCANNED + me * BLOCK + i % BLOCK);
  shmem_long_sum_inscan(SHMEM_TEAM_WORLD, dest, source, SCANNED);
  for (int i = 0; i < SCANNED; ++i)
    REQUIRE(dest[i] == (long)me * (me + 1) / 2 * SCANNED + (long)(me + 1) * i);

  printf("%lu messages, %d connections\n", (unsigned long)messages, count_connections(0));
  shmem_finalize();
  return 0;
}
