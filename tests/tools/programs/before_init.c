// Takes the steps that its arguments name. "init" starts the library, checks that peers reach the
// global variables, and tells by which path.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (void)(puts("not " #condition), exit(2)))

#ifndef VAST_MEBIBYTES
#define VAST_MEBIBYTES 200
#endif

static char vast[VAST_MEBIBYTES << 20];
static long word = 3;
static long counter;

static void* idle(void* unused) {
  pause();
  return unused;
}

// The child writes, which the parent must not see, and then takes the remaining steps or ends.
static void fork_child(int goes_on) {
  const pid_t child = fork();
  if (child == 0) {
    REQUIRE(word == 3 && vast[1 << 20] == 9 && vast[100 << 20] == 0);
    vast[2 << 20] = 1;
    if (goes_on) return;
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0 && vast[2 << 20] == 0);
  if (goes_on) exit(0);
}

// Spares the launcher's socket, and gives the other numbers to another file.
static void replace_descriptors(void) {
  const int launcher = atoi(getenv("PMI_FD"));
  const int other = open("/dev/zero", O_RDWR);
  for (int descriptor = 3; descriptor < 256; descriptor++) {
    if (descriptor != launcher) dup2(other, descriptor);
  }
}

static int globals_are_in_a_file(void) {
  FILE* const maps = fopen("/proc/self/maps", "r");
  int found = 0;
  for (char line[512]; fgets(line, sizeof line, maps);) found |= !!strstr(line, "twill-globals");
  fclose(maps);
  return found;
}

static void use_library(void) {
  shmem_init();
  const int other = 1 - shmem_my_pe();
  REQUIRE(shmem_long_g(&word, other) == 3 && shmem_char_g(&vast[1 << 20], other) == 9);
  shmem_long_atomic_add(&counter, 5, other);
  shmem_barrier_all();
  REQUIRE(shmem_long_atomic_swap(&counter, 0, shmem_my_pe()) == 5);
  if (other == 1) puts(shmem_ptr(&word, other) ? "mapped" : "fabric");
  shmem_finalize();
}

int main(int argc, char** argv) {
  REQUIRE(errno == 0);
  vast[1 << 20] = 9;
  for (int i = 1; i < argc; i++) {
    pthread_t thread;
    if (!strcmp(argv[i], "thread")) REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0);
    if (!strcmp(argv[i], "fork")) fork_child(0);
    if (!strcmp(argv[i], "go_on_in_child")) fork_child(1);
    if (!strcmp(argv[i], "close")) replace_descriptors();
    if (!strcmp(argv[i], "no_stdin")) REQUIRE(fcntl(STDIN_FILENO, F_GETFD) < 0);
    if (!strcmp(argv[i], "where")) puts(globals_are_in_a_file() ? "file" : "private");
    if (!strcmp(argv[i], "init")) use_library();
  }
  return 0;
}
