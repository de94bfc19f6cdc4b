// For sanitizers and Valgrind: a correct program, and the mistakes that they should find.
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { words = 512, rounds = 8 };

static long global[words];
static long lock;
static long counter;
static uint64_t arrived;
static int next;

static void expect(long found, long wanted) {
  if (found == wanted) return;
  fprintf(stderr, "found %ld, not %ld\n", found, wanted);
  exit(99);
}

// Each PE in turn sleeps while the others put and get, so that its progress thread serves them.
static void exchange(long* data) {
  long buffer[words];
  for (int round = 1; round <= rounds; ++round) {
    for (int i = 0; i < words; ++i) buffer[i] = round;
    if (round % shmem_n_pes() == shmem_my_pe()) usleep(10000);
    shmem_long_put_signal(data, buffer, words, &arrived, 1, SHMEM_SIGNAL_ADD, next);
    while (shmem_uint64_atomic_fetch(&arrived, shmem_my_pe()) % rounds !=
           (uint64_t)round % rounds) {
      usleep(1000);
    }
    for (int i = 0; i < words; ++i) expect(data[i]++, round);
    shmem_barrier_all();
    if (round % shmem_n_pes() == shmem_my_pe()) usleep(10000);
    shmem_long_get(buffer, data, words, next);
    expect(buffer[words - 1], round + 1);
    shmem_barrier_all();
  }
}

static void* count_under_lock(void* unused) {
  for (int round = 0; round < rounds; ++round) {
    shmem_set_lock(&lock);
    ++counter;
    shmem_clear_lock(&lock);
  }
  return unused;
}

// Gives a block to the other thread, through a signal on this PE.
static void* hand_over_or_take(void* gives) {
  if (gives != NULL) {
    global[0] = 42;
    shmem_quiet();
    shmem_signal_set(&arrived, 1, shmem_my_pe());
  } else {
    shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, 1);
    expect(global[0], 42);
  }
  return NULL;
}

static void* count_without_lock(void* unused) {
  ++counter;
  return unused;
}

static void on_two_threads(void* (*work)(void*)) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, work, i == 0 ? NULL : &counter);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}

static void fork_a_child(void) {
  const pid_t child = fork();
  if (child == 0) _exit(++global[0] == 0);
  int status = 1;
  waitpid(child, &status, 0);
  expect(status, 0);
}

static void use_the_heap(void) {
  for (size_t size = 1; size < 100000; size = size * 3 + 1) {
    char* block = shmem_calloc(size, 1);
    expect(block[size - 1], 0);
    memset(block, 7, size);
    block = shmem_realloc(block, 2 * size);
    expect(block[size - 1], 7);
    block[2 * size - 1] = 8;
    block = shmem_realloc(block, size);
    expect(shmem_char_g(&block[size - 1], next), 7);
    shmem_free(block);
  }
  size_t size = 0;
  if (getenv("HEAP_BYTES") == NULL || sscanf(getenv("HEAP_BYTES"), "%zu", &size) != 1) return;
  char* const all = shmem_malloc(size);
  expect(all != NULL, 1);
  memset(all, 1, size);
  shmem_free(all);
}

static void make_a_mistake(const char* name) {
  volatile char* block = shmem_malloc(strcmp(name, "odd_overrun") == 0 ? 61 : 64);
  char* const neighbour = shmem_calloc(128, 1);
  if (strcmp(name, "overrun") == 0) block[64] = 1;
  if (strcmp(name, "odd_overrun") == 0) block[61] = 1;
  if (strcmp(name, "underrun") == 0) ((volatile char*)neighbour)[-1] = 1;
  if (strcmp(name, "put_overrun") == 0) shmem_putmem((char*)block, neighbour, 128, next);
  if (strcmp(name, "use_after_realloc") == 0 && shmem_realloc((char*)block, 65)) block[0] = 1;
  if (strcmp(name, "use_after_realloc") != 0) shmem_free((char*)block);
  if (strcmp(name, "use_after_free") == 0 && shmem_malloc(64) != NULL) block[0] = 1;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const char* const step = argv[i];
    int level = 0;
    shmem_init_thread(strstr(step, "threads") ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE,
                      &level);
    next = (shmem_my_pe() + 1) % shmem_n_pes();
    if (strcmp(step, "exchange") == 0) {
      exchange(global);
      exchange(shmem_malloc(sizeof global));
    } else if (strcmp(step, "heap") == 0) {
      use_the_heap();
    } else if (strcmp(step, "fork") == 0) {
      fork_a_child();
    } else if (strcmp(step, "locking_threads") == 0) {
      counter = 0;
      on_two_threads(count_under_lock);
      expect(counter, 2 * rounds);
    } else if (strcmp(step, "signalling_threads") == 0) {
      on_two_threads(hand_over_or_take);
    } else if (strcmp(step, "racing_threads") == 0) {
      on_two_threads(count_without_lock);
    } else {
      make_a_mistake(step);
    }
    shmem_barrier_all();
    arrived = 0;
    shmem_finalize();
  }
  return 0;
}
