/* PE 0 hands numbers to PE 1. It has a race on purpose, which docs/finding.md finds and repairs.
 *
 *   oshcc -g handover.c -o handover && SHMEM_CHECK=order oshrun -n 2 ./handover */
#include <shmem.h>
#include <stdio.h>

enum { ROUNDS = 100 };

static long data, flag;

int main(void) {
  shmem_init();
  int stale = 0;
  for (long round = 1; round <= ROUNDS; ++round) {
    if (shmem_my_pe() == 0) {
      shmem_long_p(&data, round, 1);
      shmem_long_atomic_set(&flag, round, 1);
    } else if (shmem_my_pe() == 1) {
      shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
      stale += data != round;
    }
    shmem_barrier_all();
  }
  if (shmem_my_pe() == 1) printf("%d of %d numbers were stale\n", stale, ROUNDS);
  shmem_finalize();
  return 0;
}
