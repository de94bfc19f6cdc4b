/* Ways to start and end. The argument names one. */
#include <dirent.h>
#include <mpp/shmem.h>
#include <stdio.h>
#include <string.h>

#include "require.h"

static long received;
static char large[200 << 20];

static int is_initialized(void) {
  int initialized = -1;
  shmem_query_initialized(&initialized);
  return initialized != 0;
}

static int right(void) { return (shmem_my_pe() + 1) % shmem_n_pes(); }

static void nested(void) {
  REQUIRE(!is_initialized());
  shmem_init();
  long* word = shmem_calloc(1, sizeof *word);
  int provided = -1;
  REQUIRE(shmem_init_thread(SHMEM_THREAD_SINGLE, &provided) == 0);
  REQUIRE(provided >= SHMEM_THREAD_SINGLE);
  shmem_long_p(word, 7, right());
  shmem_finalize(); /* An inner one is a barrier, and releases nothing. */
  REQUIRE(is_initialized() && *word == 7);
  REQUIRE(shmem_long_g(word, right()) == 7);
  shmem_finalize();
  REQUIRE(!is_initialized());
}

/* Each round leaves a block, a team, a context and an atomic for finalize to deal with. */
static void repeated(void) {
  const int levels[] = {SHMEM_THREAD_MULTIPLE, SHMEM_THREAD_SINGLE, SHMEM_THREAD_SERIALIZED,
                        SHMEM_THREAD_FUNNELED};
  for (int round = 0; round < 4; ++round) {
    int provided = -1;
    int queried = -1;
    REQUIRE(shmem_init_thread(levels[round], &provided) == 0 && provided >= levels[round]);
    shmem_query_thread(&queried);
    REQUIRE(queried == provided);
    long* word = shmem_calloc(1, sizeof *word);
    REQUIRE(shmem_long_atomic_fetch_inc(word, right()) == 0);
    shmem_team_t team;
    shmem_ctx_t context;
    REQUIRE(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team) == 0);
    REQUIRE(shmem_team_create_ctx(team, 0, &context) == 0);
    for (int i = 0; i < 10; ++i) shmem_ctx_long_atomic_inc(context, &received, right());
    shmem_finalize();
    REQUIRE(!is_initialized() && received == 10L * (round + 1));
  }
}

static int open_files(void) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  REQUIRE(folder != NULL);
  while (readdir(folder)) ++count;
  closedir(folder);
  return count;
}

/* On verbs every few messages draw a credit, which in some rounds is the last thing to arrive. */
static void ends_amid_traffic(void) {
  long expected = 0;
  int files_left = 0;
  for (int round = 0; round < 8; ++round) {
    shmem_init();
    for (int i = 0; i < round; ++i) shmem_long_atomic_fetch_inc(&received, right());
    shmem_finalize();
    expected += round;
    REQUIRE(received == expected);
    if (round == 0) files_left = open_files();
    REQUIRE(open_files() == files_left);
  }
}

static void use_and_finalize(void) {
  for (int i = 0; i < 7; ++i) shmem_long_atomic_inc(&received, right());
  shmem_barrier_all();
  REQUIRE(received == 7);
  shmem_finalize();
}

/* The handler runs after the library's own. */
static void finalize_in_exit_handler(void) {
  REQUIRE(atexit(use_and_finalize) == 0);
  shmem_init();
}

/* PE 0 still reads from the others after they have returned from main. */
static void implicit_finalize(void) {
  start_pes(0);
  start_pes(0);
  received = _my_pe() + 1;
  shmem_barrier_all();
  for (int i = 0; _my_pe() == 0 && i < 200 * _num_pes(); ++i) {
    REQUIRE(shmem_long_g(&received, i % _num_pes()) == i % _num_pes() + 1);
  }
}

static void global_exit(void) {
  shmem_init();
  if (shmem_my_pe() == shmem_n_pes() - 1) {
    printf("unflushed");
    shmem_global_exit(42);
  }
  shmem_long_wait_until(&received, SHMEM_CMP_EQ, 1);
}

static long resident_kib(void) {
  long kib = -1;
  char line[256];
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmRSS: %ld", &kib);
  fclose(status);
  return kib;
}

static void large_static_array(void) {
  const size_t middle = sizeof large / 2;
  large[middle] = 5;
  shmem_init();
  REQUIRE(resident_kib() > 0 && resident_kib() < 100L * 1024);
  REQUIRE(shmem_char_g(&large[middle], right()) == 5);
  shmem_char_p(&large[sizeof large - 1], 6, right());
  shmem_finalize();
  REQUIRE(large[0] == 0 && large[middle] == 5 && large[sizeof large - 1] == 6);
  REQUIRE(resident_kib() < 100L * 1024);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } ways[] = {{"nested", nested},
              {"repeated", repeated},
              {"ends_amid_traffic", ends_amid_traffic},
              {"finalize_in_exit_handler", finalize_in_exit_handler},
              {"implicit_finalize", implicit_finalize},
              {"global_exit", global_exit},
              {"large_static_array", large_static_array}};
  for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof ways[0]; ++i) {
    if (strcmp(argv[1], ways[i].name) != 0) continue;
    ways[i].run();
    puts("done");
    return 0;
  }
  return 2;
}
