/* Patterns on three PEs that are wrong, or right if a second argument follows the pattern's name.
 * Each counts the stale values that it sees. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

static long data[8], flag, back, lock, sum;
static uint64_t arrived;
static int me, right, stale;

static void two_puts(long round) {
  if (me == 0) shmem_long_p(data, round, 1); /* two_puts 1 */
  if (right) shmem_barrier_all();
  if (me == 2) shmem_long_p(data, round, 1); /* two_puts 2 */
}

static void overwrite(long round) {
  if (me == 0) {
    shmem_long_p(data, -1, 1); /* overwrite 1 */
    if (right) shmem_fence();
    shmem_long_p(data, round, 1); /* overwrite 2 */
  }
  shmem_barrier_all();
  stale += me == 1 && data[0] != round;
}

static void sync_alone(long round) {
  if (me == 0) shmem_long_p(data, round, 1); /* sync_alone 1 */
  if (right) shmem_quiet();
  shmem_sync_all();
  if (me == 2) stale += shmem_long_g(data, 1) != round; /* sync_alone 2 */
}

/* A fence orders only what goes to one PE. */
static void third_pe(long round) {
  if (me == 0) {
    shmem_long_p(data, round, 1); /* third_pe 1 */
    right ? shmem_quiet() : shmem_fence();
    shmem_long_atomic_set(&flag, round, 2);
  } else if (me == 2) {
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
    stale += shmem_long_g(data, 1) != round; /* third_pe 2 */
  }
}

static void other_context(long round) {
  shmem_ctx_t context;
  shmem_ctx_create(0, &context);
  if (me == 0) {
    shmem_ctx_long_p(context, data, round, 1); /* other_context 1 */
    shmem_ctx_quiet(right ? context : SHMEM_CTX_DEFAULT);
    stale += shmem_long_g(data, 1) != round; /* other_context 2 */
  }
  shmem_ctx_destroy(context);
}

static void early_reuse(long round) {
  long source = round;
  if (me == 0) {
    shmem_long_put_nbi(data, &source, 1, 1); /* early_reuse 1 */
    if (right) shmem_quiet();
    *(volatile long*)&source = -1;
  }
  shmem_barrier_all(); /* early_reuse 2 */
  stale += me == 1 && data[0] != round;
}

static void early_use(long round) {
  long copy = -1;
  data[1] = round;
  shmem_barrier_all();
  if (me == 0) {
    shmem_long_get_nbi(&copy, &data[1], 1, 1); /* early_use 1 */
    if (right) shmem_quiet();
    shmem_long_put(data, &copy, 1, 2); /* early_use 2 */
  }
  shmem_barrier_all();
  stale += me == 2 && data[0] != round;
}

static void atomic_and_put(long round) {
  if (me == 0) shmem_long_atomic_add(data, 1, 1); /* atomic_and_put 1 */
  if (me == 2 && right) shmem_long_atomic_set(data, round, 1);
  if (me == 2 && !right) shmem_long_p(data, round, 1); /* atomic_and_put 2 */
}

static void two_types(long round) {
  if (me == 0) shmem_long_atomic_set(data, round, 1); /* two_types 1 */
  if (me == 2 && right) shmem_ulong_atomic_set((unsigned long*)data, 1, 1);
  if (me == 2 && !right) shmem_double_atomic_set((double*)data, 1, 1); /* two_types 2 */
}

static void strides(long round) {
  const long values[4] = {round};
  if (me == 0) shmem_long_iput(data, values, 2, 1, 4, 1);                    /* strides 1 */
  if (me == 2) shmem_long_iput(data + (right ? 7 : 6), values, -2, 1, 4, 1); /* strides 2 */
}

static void reduction(long round) {
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &round, 1); /* reduction 1 */
  if (right) shmem_sync_all();
  if (me == 0) shmem_long_p(&sum, 0, 1); /* reduction 2 */
}

static void locked(long round) {
  if (right) shmem_set_lock(&lock);
  const long seen = shmem_long_g(data, 1); /* locked 1 */
  shmem_long_p(data, seen + round, 1);     /* locked 2 */
  if (right) shmem_clear_lock(&lock);
}

/* The rest are only right. A reply proves delivery, so none needs a quiet. */
static void replies(long round) {
  for (long turn = 10 * round; turn < 10 * round + 3 && me < 2; ++turn) {
    if (me == 0) {
      shmem_long_put_signal(data, &turn, 1, &arrived, (uint64_t)turn, SHMEM_SIGNAL_SET, 1);
      shmem_long_p(&data[1], turn, 1);
      shmem_fence();
      shmem_long_p(&flag, turn, 1);
      shmem_long_wait_until(&back, SHMEM_CMP_EQ, turn);
    } else {
      while (shmem_signal_fetch(&arrived) != (uint64_t)turn) continue;
      stale += shmem_long_g(data, 1) != turn;
      while (!shmem_long_test(&flag, SHMEM_CMP_EQ, turn)) continue;
      stale += shmem_long_g(&data[1], 1) != turn;
      shmem_long_p(&back, turn, 0);
    }
  }
}

static void two_flags(long round) {
  if (me == 0) {
    shmem_long_p(&flag, round, 1);
    shmem_long_p(&back, round, 1);
  } else if (me == 1) {
    shmem_long_wait_until(&back, SHMEM_CMP_EQ, round);
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
  }
}

static void own_lock(long round) {
  while (shmem_long_atomic_compare_swap(&flag, 0, 1, 0) != 0) continue;
  shmem_long_p(data, shmem_long_g(data, 1) + round, 1);
  shmem_quiet();
  shmem_long_atomic_set(&flag, 0, 0);
}

/* More events than the checker's ring holds, and more operations than are held back. */
static void flood(long round) {
  for (int i = 0; i < 5000 && round == 1; ++i) shmem_long_atomic_inc(&data[i % 8], i % 3);
}

/* Neither PE is in the library while it waits. */
static void plain_polling(long round) {
  if (me == 0) shmem_long_p(&flag, round, 1);
  while (me < 2 && __atomic_load_n(&flag, __ATOMIC_ACQUIRE) != round) continue;
  if (me == 1) shmem_long_p(&flag, round, 0);
}

#define PATTERN(name) \
  { #name, name }

static const struct {
  const char* name;
  void (*run)(long round);
} patterns[] = {PATTERN(own_lock),    PATTERN(two_puts),     PATTERN(overwrite),
                PATTERN(sync_alone),  PATTERN(third_pe),     PATTERN(other_context),
                PATTERN(early_reuse), PATTERN(early_use),    PATTERN(atomic_and_put),
                PATTERN(two_types),   PATTERN(strides),      PATTERN(reduction),
                PATTERN(locked),      PATTERN(replies),      PATTERN(two_flags),
                PATTERN(flood),       PATTERN(plain_polling)};

int main(int argc, char** argv) {
  shmem_init();
  me = shmem_my_pe();
  right = argc > 2;
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; ++i) {
    const int is_in_all = patterns[i].run != plain_polling && strcmp(argv[1], "all") == 0;
    for (long round = 1; round <= 8 && (is_in_all || !strcmp(argv[1], patterns[i].name)); ++round) {
      patterns[i].run(round);
      shmem_barrier_all();
    }
  }
  if (stale != 0) printf("PE %d saw stale values\n", me);
  shmem_finalize();
  return 0;
}
