/* Prints a PE's resident memory after barriers, an atomic, two streams and a large put. */
#include <shmem.h>
#include <stdio.h>

static long word;
static long block[4096];

int main(void) {
  shmem_init();
  const int right = (shmem_my_pe() + 1) % shmem_n_pes();
  shmem_long_atomic_fetch_add(&word, 1, right);
  for (int i = 0; i < 100000; ++i) shmem_long_atomic_add(&word, 1, right);
  for (int i = 0; i < 1000; ++i) shmem_putmem_nbi(block, block, 4096, right);
  shmem_putmem(block, block, sizeof block, right);
  shmem_barrier_all();
  char line[256];
  FILE* const status = fopen("/proc/self/status", "r");
  for (long kib = 0; fgets(line, sizeof line, status);) {
    if (sscanf(line, "VmRSS: %ld", &kib) == 1) printf("%ld\n", kib);
  }
  fclose(status);
  shmem_finalize();
  return 0;
}
