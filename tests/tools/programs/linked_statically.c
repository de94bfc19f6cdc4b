/* What differs when the library's own variables, constructor and destructor are the program's. */
#include <pshmem.h>
#include <pthread.h>
#include <shmemx.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static long total, barriers;

/* A profiler's routine replaces the archive's. */
void shmem_barrier_all(void) {
  ++barriers;
  pshmem_barrier_all();
}

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

/* Global variables must have been shared before this. */
__attribute__((constructor)) static void start_a_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
}

/* The library must still work here. */
__attribute__((destructor)) static void say_last_words(void) {
  shmem_long_atomic_add(&total, shmem_my_pe() + 1, 0);
  shmem_barrier_all();
  if (shmem_my_pe() == 0) {
    printf("sum %ld, %ld barrier, globals %s\n", total, barriers,
           shmem_ptr(&total, 1) != NULL ? "mapped" : "not mapped");
  }
  shmem_finalize();
}

int main(void) {
  shmem_init();
  const pid_t child = fork();
  if (child == 0) {
    total = 100;
    _exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status;
}
