// Tells what start-up has made: the heap's size, the memory in use and whether globals are mapped.
// With an argument, the program has a second thread before the library is loaded.
#include <pthread.h>
#include <shmem.h>
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char vast[200 << 20];
static long word = 3;
static uint64_t signal_word;

static void* idle(void* unused) {
  pause();
  return unused;
}

static void start_thread(int argc, char** argv, char** environment) {
  pthread_t thread;
  if (argc > 1) pthread_create(&thread, NULL, idle, argv);
}

// This runs before the constructors of libraries.
__attribute__((section(".preinit_array"),
               used)) static void (*before_libraries)(int, char**, char**) = start_thread;

static long resident_kib(void) {
  long pages = -1;
  FILE* const file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%*d %ld", &pages) != 1) pages = -1;
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

static long huge_kib(void) {
  long total = 0;
  FILE* const file = fopen("/proc/self/smaps_rollup", "r");
  for (char line[256]; fgets(line, sizeof line, file);) {
    long kib = 0;
    sscanf(line, "AnonHugePages: %ld", &kib);
    sscanf(line, "ShmemPmdMapped: %ld", &kib);
    total += kib;
  }
  fclose(file);
  return total;
}

// Data and flags in different segments may take different paths, and must stay in order.
static int exchanges_in_order(int other) {
  long* const cell = shmem_calloc(2, sizeof *cell);
  int ordered = shmem_long_g(&word, other) == 3 && shmem_char_g(&vast[1 << 20], other) == 9;
  for (long round = 4; round < 200; round++) {
    shmem_barrier_all();
    shmem_long_p(&word, round, other);
    shmem_fence();
    shmem_long_p(cell, round, other);
    shmem_long_wait_until(cell, SHMEM_CMP_EQ, round);
    ordered = ordered && word == round;
    shmem_long_put_signal(cell + 1, &round, 1, &signal_word, round, SHMEM_SIGNAL_SET, other);
    shmem_signal_wait_until(&signal_word, SHMEM_CMP_EQ, round);
    ordered = ordered && cell[1] == round;
  }
  shmem_free(cell);
  return ordered;
}

int main(void) {
  vast[1 << 20] = 9;
  shmem_init();
  const long resident = resident_kib();
  const int other = 1 - shmem_my_pe();
  int ordered = exchanges_in_order(other);
  size_t size = 0;
  shmemx_heap_query(&size, NULL);
  const long huge = huge_kib();
  const int whole = (getenv("ALIGNED") ? shmem_align(1 << 20, size) : shmem_malloc(size)) != NULL;
  if (other == 1) {
    printf(
        "{\"heap\": %zu, \"whole\": %d, \"resident_kib\": %ld, \"mapped\": %d, \"huge_kib\": "
        "%ld}\n",
        size, whole, resident, shmem_ptr(&word, other) != NULL, huge);
  }
  shmem_finalize();
  return !ordered;
}
