/* Checks SOS's performance counters on two PEs. PE 0 prints what it found. */
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                    \
  do {                                                        \
    if (!(condition)) {                                       \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
      shmem_global_exit(1);                                   \
    }                                                         \
  } while (0)

enum { LARGE = 1 << 16, SMALL_PUTS = 5000, REPEATS = 10 };

static char block[LARGE];
static long words[SMALL_PUTS];

/* Also checks that no count has fallen since `before`. */
static shmemx_pcntr_t sample(shmem_ctx_t ctx, shmemx_pcntr_t before) {
  shmemx_pcntr_t now;
  shmemx_pcntr_get_all(ctx, &now);
  REQUIRE(now.pending_put >= before.pending_put && now.pending_get >= before.pending_get);
  REQUIRE(now.completed_put >= before.completed_put && now.completed_get >= before.completed_get);
  REQUIRE(now.completed_put <= now.pending_put && now.completed_get <= now.pending_get);
  return now;
}

static int is_settled(shmemx_pcntr_t counts) {
  return counts.completed_put == counts.pending_put && counts.completed_get == counts.pending_get;
}

static shmemx_pcntr_t settle(shmem_ctx_t ctx, shmemx_pcntr_t counts) {
  do counts = sample(ctx, counts);
  while (!is_settled(counts));
  return counts;
}

static void check_single_counters(shmem_ctx_t ctx, shmemx_pcntr_t all) {
  uint64_t one = 0;
  shmemx_pcntr_get_issued_write(ctx, &one);
  REQUIRE(one == all.pending_put);
  shmemx_pcntr_get_completed_write(ctx, &one);
  REQUIRE(one == all.completed_put);
  shmemx_pcntr_get_issued_read(ctx, &one);
  REQUIRE(one == all.pending_get);
  shmemx_pcntr_get_completed_read(ctx, &one);
  REQUIRE(one == all.completed_get);
}

static void count_on(const char* title, shmem_ctx_t ctx, long mark) {
  const shmemx_pcntr_t zeros = {0};
  const shmemx_pcntr_t start = settle(ctx, zeros);

  for (int i = 0; i < REPEATS; ++i) shmem_ctx_putmem_nbi(ctx, block, block, LARGE, 1);
  shmem_ctx_quiet(ctx);
  const shmemx_pcntr_t written = sample(ctx, start);
  REQUIRE(is_settled(written));

  /* From here on, only asking completes the operations. */
  for (int i = 0; i < REPEATS; ++i) shmem_ctx_getmem_nbi(ctx, block, block, LARGE, 1);
  const shmemx_pcntr_t read = settle(ctx, written);

  for (int i = 0; i < SMALL_PUTS; ++i) shmem_ctx_long_p(ctx, &words[i], mark, 1);
  const shmemx_pcntr_t batched = settle(ctx, read);

  long last = 0;
  shmem_ctx_long_get_nbi(ctx, &last, &words[SMALL_PUTS - 1], 1, 1);
  check_single_counters(ctx, settle(ctx, batched));
  REQUIRE(last == mark);

  /* Lone operations have a path of their own on an adapter. */
  const shmemx_pcntr_t before_lone = settle(ctx, batched);
  for (int i = 0; i < REPEATS; ++i) {
    shmem_ctx_long_p(ctx, words, i, 1);
    shmem_ctx_quiet(ctx);
    REQUIRE(shmem_ctx_long_g(ctx, words, 1) == i);
    REQUIRE(shmem_ctx_long_atomic_fetch_inc(ctx, words, 1) == i);
  }
  const shmemx_pcntr_t lone = sample(ctx, before_lone);
  const uint64_t each = written.pending_put - start.pending_put;
  REQUIRE(is_settled(lone) && lone.pending_put - before_lone.pending_put == each &&
          lone.pending_get - before_lone.pending_get == 2 * each);

  const uint64_t batches = batched.pending_put - read.pending_put;
  printf("%s: %d writes, %d reads, small puts %s\n", title,
         (int)(written.pending_put - start.pending_put),
         (int)(read.pending_get - written.pending_get),
         batches == 0           ? "not counted"
         : batches < SMALL_PUTS ? "in batches"
                                : "one by one");
}

int main(int argc, char** argv) {
  shmem_init();
  if (argc > 1 && argv[1][0] == 'n') shmemx_pcntr_get_all(SHMEM_CTX_DEFAULT, NULL);
  uint64_t count = 0;
  if (argc > 1) shmemx_pcntr_get_issued_write(SHMEM_CTX_INVALID, &count);

  if (shmem_my_pe() == 0) {
    shmem_ctx_t own;
    REQUIRE(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own) == 0);
    count_on("default", SHMEM_CTX_DEFAULT, 1);
    shmemx_pcntr_get_issued_write(own, &count);
    REQUIRE(count == 0);
    count_on("private", own, 2);
    shmem_ctx_destroy(own);
  }
  shmem_barrier_all();
  shmemx_pcntr_get_completed_target(&count);
  if (shmem_my_pe() == 1) printf("target: %s\n", count == 0 ? "none" : "some");
  shmem_finalize();
  return 0;
}
