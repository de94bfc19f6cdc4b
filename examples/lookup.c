/* Each PE looks up entries of a table that is spread over all PEs. docs/finding.md makes it fast.
 *
 *   oshcc -g lookup.c -o lookup && oshrun --profile -n 4 ./lookup */
#include <shmem.h>
#include <stdio.h>

enum { ENTRIES = 1000, LOOKUPS = 2000 };

static long table[ENTRIES], found[LOOKUPS], sum;

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  for (int i = 0; i < ENTRIES; ++i) table[i] = i;
  shmem_barrier_all();

  for (int i = 0; i < LOOKUPS; ++i) {
    const int pe = (me + 1 + i * i) % pes;
    found[i] = shmem_long_g(&table[i % ENTRIES], pe);
  }

  for (int i = 0; i < LOOKUPS; ++i) sum += found[i];
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &sum, 1);
  if (me == 0) printf("the sum is %ld\n", sum);
  shmem_finalize();
  return 0;
}
