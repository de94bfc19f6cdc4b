// Built in several ways, to run as the PEs of one job. With an argument, it gets a constant too.
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef LENGTH
#define LENGTH 600
#endif
#ifndef CONSTANT
#define CONSTANT 7
#endif

#ifndef NO_GLOBALS
#ifdef SWAPPED
long right = 2, left = 1;
#else
long left = 1, right = 2;
#endif
static long step = 40;
long base = 20;
long array[LENGTH];
static long counter;
long last;
const long constant = CONSTANT;
const long* const pointer = &left;
#endif
#ifdef EXTRA
long surplus;
#endif

int main(int argc, char** argv) {
#ifdef MORE_CALLS
  // These lengthen the linker's tables, and add a copy of stderr, all ahead of the variables.
  if (argc > 9) fprintf(stderr, "%d %d %ld", getpid(), getppid(), random());
#endif
  shmem_init();
  const int me = shmem_my_pe();
  const int other = 1 - me;
  long* const block = shmem_calloc(1, sizeof *block);
  shmem_long_p(block, 10 + me, other);
  shmem_barrier_all();
  int sound = *block == 10 + other;
#ifndef NO_GLOBALS
  shmem_long_p(&array[LENGTH - 1], base + me, other);
  shmem_long_p(&right, 30 + me, other);
  shmem_long_atomic_add(&counter, step + me, other);
  shmem_barrier_all();
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &last, &counter, 1);
  sound = sound && array[LENGTH - 1] == 20 + other && right == 30 + other && last == 81 &&
          counter == 40 + other && shmem_long_g(&left, other) == 1;
  const long* theirs = NULL;
  shmem_getmem(&theirs, &pointer, sizeof theirs, other);
  shmem_long_p(block, (long)&left, other);
  shmem_barrier_all();
  sound = sound && (long)theirs == *block;
  if (argc > 1) printf("%s %ld\n", argv[1], shmem_long_g(&constant, other));
#endif
  shmem_finalize();
  return !sound;
}
