/* What a PE costs, and how well it serves, while its program sleeps. It takes two PEs. */
#define _GNU_SOURCE
#include <glob.h>
#include <shmem.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "require.h"

enum { calls = 7 };

static double seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Those that are neither the program's one nor Twill's. */
static int foreign_threads(void) {
  glob_t threads;
  REQUIRE(glob("/proc/self/task/*/comm", 0, NULL, &threads) == 0);
  int count = -1;
  for (size_t i = 0; i < threads.gl_pathc; ++i) {
    char name[32] = "";
    FILE* file = fopen(threads.gl_pathv[i], "r");
    REQUIRE(file != NULL && fgets(name, sizeof name, file) != NULL);
    fclose(file);
    count += strncmp(name, "twill-", strlen("twill-")) != 0;
  }
  globfree(&threads);
  return count;
}

static double share_of_a_core_asleep(void) {
  usleep(100000);
  const double start = seconds(CLOCK_MONOTONIC);
  const double used = seconds(CLOCK_PROCESS_CPUTIME_ID);
  usleep(500000);
  return (seconds(CLOCK_PROCESS_CPUTIME_ID) - used) / (seconds(CLOCK_MONOTONIC) - start);
}

/* A target that misses a wake-up answers only when its progress thread next looks by itself. */
static int late_answers(long* counter) {
  int late = 0;
  for (long call = 0; call < calls; ++call) {
    usleep(30000);
    const double start = seconds(CLOCK_MONOTONIC);
    REQUIRE(shmem_long_atomic_fetch_inc(counter, 1) == call);
    late += seconds(CLOCK_MONOTONIC) - start > 0.1;
  }
  return late;
}

int main(void) {
  static long word, counter;
  shmem_init();
  const int me = shmem_my_pe();
  shmem_long_atomic_fetch_inc(&word, 1 - me);
  shmem_barrier_all();
  const double alone = share_of_a_core_asleep();

  shmem_ctx_t context;
  REQUIRE(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) == 0);
  REQUIRE(shmem_ctx_long_atomic_fetch_inc(context, &word, 1 - me) == 1);
  shmem_barrier_all();
  const double with_context = share_of_a_core_asleep();

  const int late = me == 0 ? late_answers(&counter) : 0;
  while (me == 1 && __atomic_load_n(&counter, __ATOMIC_ACQUIRE) != calls) usleep(10000);
  printf("asleep %.1f%% and %.1f%%, foreign threads %d, late answers %d\n", 100 * alone,
         100 * with_context, foreign_threads(), late);
  shmem_ctx_destroy(context);
  shmem_finalize();
  return 0;
}
