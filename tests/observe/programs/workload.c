/* Takes the steps that its arguments name, each with a known number of calls. */
#include <pthread.h>
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static char buffer[4096], source[4096];
static long word, lock;
static double real;
static uint64_t arrived;
static int me, pes, right;

static void* transfer(void* unused) {
  for (int i = 0; i < 1000; ++i) shmem_long_atomic_add(&word, 1, right);  /* add */
  for (int i = 0; i < 10; ++i) shmem_putmem(buffer, source, 3000, right); /* put */
  return unused;
}

/* Each of these reaches the library's slow way by another route. */
static void call_each_kind(void) {
  long fetched;
  shmem_double_g(&real, right);                                         /* g */
  shmem_double_atomic_swap(&real, 1, right);                            /* swap */
  shmem_long_atomic_fetch_inc_nbi(&fetched, &word, right);              /* fetch_inc_nbi */
  shmem_char_iput(buffer, source, 2, 1, 7, right);                      /* iput */
  shmem_fence();                                                        /* fence */
  shmem_quiet();                                                        /* quiet */
  shmem_long_test(&word, SHMEM_CMP_EQ, -1);                             /* test */
  shmem_set_lock(&lock);                                                /* set_lock */
  shmem_clear_lock(&lock);                                              /* clear_lock */
  shmem_char_broadcast(SHMEM_TEAM_WORLD, buffer + 100, source, 100, 0); /* broadcast */
  shmem_malloc(8);                                                      /* malloc */
}

/* Its later calls are only tallied: those of the first one's size, and the others. */
static void vary_sizes(void) {
  for (size_t i = 0; i < 1000; ++i) {
    shmem_putmem(buffer, source, i % 2 == 0 ? 16 : 100, right);                    /* varied */
    shmem_putmem_signal(buffer, source, 64, &arrived, 1, SHMEM_SIGNAL_ADD, right); /* signal */
    shmem_char_broadcast(SHMEM_TEAM_WORLD, buffer + 200, source, 3, 0);            /* repeated */
    if (shmem_signal_wait_until(&arrived, SHMEM_CMP_GT, i) <= i) abort();          /* await */
  }
}

static void expect(int holds) {
  if (!holds) abort();
}

/* Each kind of call that is tallied in a way of its own, with the result that it must have. */
static void keep_busy(void) {
  static unsigned pair[2];
  unsigned* const low = &pair[0];
  unsigned old = 0, both[2] = {0};
  shmem_ctx_t own;
  expect(shmem_ctx_create(0, &own) == 0);
  for (unsigned i = 0; i < 1000; ++i) {
    shmem_uint_atomic_set(low, i << 8, right);                           /* busy set */
    shmem_fence();                                                       /* busy fence */
    shmem_uint_atomic_or(low, 6, right);                                 /* busy or */
    shmem_quiet();                                                       /* busy quiet */
    expect(shmem_uint_atomic_fetch_xor(low, 3, right) == (i << 8 | 6));  /* busy fetch_xor */
    shmem_uint_atomic_compare_swap_nbi(&old, low, i << 8 | 5, i, right); /* busy swap_nbi */
    shmem_quiet();
    expect(old == (i << 8 | 5) && shmem_uint_g(low, right) == i); /* busy g */
    expect(shmem_double_atomic_swap(&real, i + 1, right) == i);   /* busy swap */
    shmem_ctx_uint_p(own, &pair[1], ~i, right);                   /* busy p */
    shmem_ctx_quiet(own);
    shmem_uint_get(both, pair, 2, right); /* busy get */
    expect(both[0] == i && both[1] == ~i);
    shmem_uint_iget(both, &pair[1], 2, 2, 1, right); /* busy iget */
    expect(both[0] == ~i);
  }
  shmem_ctx_destroy(own);
}

/* The last call of each site is wrong. */
static void err_when_busy(int misaligns) {
  long fetched;
  for (int left = 1000; left >= 0; --left) {
    shmem_long_atomic_inc((long*)((char*)&word + (misaligns && left == 0)), right);
    shmem_long_atomic_fetch_nbi(left == 0 ? NULL : &fetched, &word, right);
  }
}

static void hurry(void) {
  for (int i = 0; i < 5000; ++i) shmem_barrier_all(); /* hurry */
}

static void use_threads(void) {
  pthread_t other;
  pthread_create(&other, NULL, transfer, NULL);
  transfer(NULL);
  pthread_join(other, NULL);
}

static void pass_signals(void) {
  for (uint64_t lap = 1; lap <= 5; ++lap) {
    if (me != 0) shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, lap);
    shmem_putmem_signal(buffer, source, 64, &arrived, lap, SHMEM_SIGNAL_SET, right);
    if (me == 0) shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, lap);
  }
}

static void take(const char* step) {
  const int is_last = me == pes - 1;
  if (!strcmp(step, "transfers")) transfer(NULL);
  if (!strcmp(step, "kinds")) call_each_kind();
  if (!strcmp(step, "sizes")) vary_sizes();
  if (!strcmp(step, "busy")) keep_busy();
  if (!strcmp(step, "misalign")) err_when_busy(1);
  if (!strcmp(step, "null")) err_when_busy(0);
  if (!strcmp(step, "hurry")) hurry();
  if (!strcmp(step, "threads")) use_threads();
  if (!strcmp(step, "signals")) pass_signals();
  if (!strcmp(step, "late") && is_last) sleep(1);
  if (!strcmp(step, "chdir") && chdir("/") != 0) abort();
  if (!strcmp(step, "crash") && is_last) raise(SIGSEGV);
  if (!strcmp(step, "term") && is_last) raise(SIGTERM);
  if (!strcmp(step, "exit") && is_last) exit(3);
  if (!strcmp(step, "global_exit") && is_last) shmem_global_exit(3);
  if (!strcmp(step, "hang") && is_last) shmem_long_wait_until(&word, SHMEM_CMP_EQ, -1); /* hang */
  if (!strcmp(step, "again")) shmem_finalize(), shmem_init();
  shmem_barrier_all(); /* barrier */
  if (!strcmp(step, "leave")) exit(0);
}

int main(int argc, char** argv) {
  const struct rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  int provided;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
  me = shmem_my_pe();
  pes = shmem_n_pes();
  right = (me + 1) % pes;
  for (int i = 1; i < argc; ++i) take(argv[i]);
  shmem_finalize();
  return 0;
}
