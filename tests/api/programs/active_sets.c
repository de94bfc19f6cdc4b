/* More active sets and pSync arrays than a PE has slots for. */
#include <shmem.h>

#include "require.h"

enum { ARRAYS = 17000, OFTEN_USED = 1500 };
static long sync_arrays[ARRAYS][SHMEM_REDUCE_SYNC_SIZE];
static long work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
static long term;
static long sum;

static void add_up(int array, int size) {
  if (shmem_my_pe() >= size) return;
  term = array + shmem_my_pe();
  shmem_long_sum_to_all(&sum, &term, 1, 0, 0, size, work, sync_arrays[array]);
  REQUIRE(sum == (long)size * array + size * (size - 1) / 2);
}

int main(void) {
  int level = 0;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level);
  for (int array = 0; array < ARRAYS; ++array) add_up(array, shmem_n_pes());
  /* The last PE still has room for often used sets when the others have none. */
  for (int size = shmem_n_pes() - 1; size <= shmem_n_pes(); ++size) {
    for (int call = 0; call < 5 * OFTEN_USED; ++call) add_up(call / 5, size);
  }
  shmem_finalize();
  puts("done");
  return 0;
}
