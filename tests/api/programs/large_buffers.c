/* PE 0 moves large buffers that are not symmetric, of the kind that the argument names. It prints
   how many bytes, for comparison with the workers' counters. It takes two PEs. */
#define _GNU_SOURCE
#include <shmem.h>
#include <string.h>
#include <sys/mman.h>

#include "require.h"

enum { least = 64 << 10, most = (1 << 20) + (80 << 10) };

static char* remote;
static char* echo; /* Symmetric, so that it is neither copied nor registered. */
static size_t moved;

static void expect_put(shmem_ctx_t context, const char* buffer, size_t size) {
  shmem_ctx_putmem(context, remote, buffer, size, 1);
  shmem_ctx_quiet(context);
  shmem_getmem(echo, remote, size, 1);
  REQUIRE(memcmp(echo, buffer, size) == 0);
  moved += size;
}

static void expect_usable(shmem_ctx_t context, char* buffer, size_t size) {
  static char filling;
  memset(buffer, ++filling, size);
  expect_put(context, buffer, size);
  memset(buffer, 0, size);
  shmem_ctx_getmem(context, buffer, remote, size, 1);
  REQUIRE(memcmp(echo, buffer, size) == 0);
  moved += size;
}

static char* map(void* address, size_t size) {
  void* pages = mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED && (address == NULL || pages == address));
  return pages;
}

static void use_writable(shmem_ctx_t context) {
  char on_stack[least];
  expect_usable(context, on_stack, sizeof on_stack);
  for (int round = 0; round < 2; ++round) {
    char* block = malloc(most);
    expect_usable(context, block, most);
    free(block);
  }
  char* pages = NULL;
  for (int round = 0; round < 3; ++round) {
    pages = map(pages, least);
    expect_usable(context, pages, least);
    munmap(pages, least);
  }
}

static void use_private_context(void) {
  shmem_ctx_t context;
  REQUIRE(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) == 0);
  use_writable(context);
  shmem_ctx_destroy(context);
}

static void use_read_only(void) {
  char* pages = map(NULL, least);
  memset(pages, 'r', least);
  REQUIRE(mprotect(pages, least, PROT_READ) == 0);
  expect_put(SHMEM_CTX_DEFAULT, pages, least);
}

static long pinned_mebibytes(void) {
  FILE* status = fopen("/proc/self/status", "r");
  REQUIRE(status != NULL);
  char line[256];
  while (fgets(line, sizeof line, status) != NULL && strncmp(line, "VmPin:", 6) != 0) continue;
  fclose(status);
  return strtol(line + 6, NULL, 10) >> 10;
}

/* An unbounded cache would keep all of them pinned. */
static void use_many(void) {
  enum { count = 80, size = 1 << 20 };
  char* pages = map(NULL, (size_t)count * size);
  expect_put(SHMEM_CTX_DEFAULT, pages, size);
  const long before = pinned_mebibytes();
  for (size_t i = 1; i < count; ++i, moved += size) shmem_putmem(remote, pages + i * size, size, 1);
  printf("%ld of %d MiB stay pinned\n", pinned_mebibytes() - before, count);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  shmem_init();
  remote = shmem_malloc(most);
  echo = shmem_malloc(most);
  if (shmem_my_pe() == 0) {
    if (strcmp(argv[1], "many") == 0) {
      use_many();
    } else {
      use_writable(SHMEM_CTX_DEFAULT);
    }
    use_private_context();
    if (strcmp(argv[1], "read_only") == 0) use_read_only();
    printf("moved %zu\n", moved);
  }
  shmem_finalize();
  return 0;
}
