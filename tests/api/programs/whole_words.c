/* PE 0 puts a word in many ways, and PE 1 polls for it in many ways. It must never see half. */
#include <shmem.h>
#include <unistd.h>

#include "require.h"

enum { WORDS = 40000 };
enum Poll { WAIT, WAIT_ANY, WAIT_ALL, WAIT_SOME, TEST, TEST_ANY, SIGNAL_WAIT, PLAIN_LOAD };

static const uint64_t flag = 0x1122334455667788;
static uint64_t globals[WORDS];
static uint64_t source[WORDS];

static uint64_t poll_for(uint64_t* word, enum Poll how) {
  size_t index = 0;
  if (how == WAIT) shmem_uint64_wait_until(word, SHMEM_CMP_NE, 0);
  if (how == WAIT_ANY) shmem_uint64_wait_until_any(word, 1, NULL, SHMEM_CMP_NE, 0);
  if (how == WAIT_ALL) shmem_uint64_wait_until_all(word, 1, NULL, SHMEM_CMP_NE, 0);
  if (how == WAIT_SOME) shmem_uint64_wait_until_some(word, 1, &index, NULL, SHMEM_CMP_NE, 0);
  if (how == SIGNAL_WAIT) return shmem_signal_wait_until(word, SHMEM_CMP_NE, 0);
  while (how == TEST && !shmem_uint64_test(word, SHMEM_CMP_NE, 0)) continue;
  while (how == TEST_ANY && shmem_uint64_test_any(word, 1, NULL, SHMEM_CMP_NE, 0) != 0) continue;
  while (how == PLAIN_LOAD && *(volatile uint64_t*)word == 0) usleep(100);
  return *(volatile uint64_t*)word;
}

/* The put starts `skew` bytes into the first word, and the flag is word `at` of `count`. */
static void pass(uint64_t* dest, size_t count, size_t at, size_t skew, enum Poll how) {
  dest[at] = 0;
  shmem_barrier_all();
  source[at] = flag;
  if (shmem_my_pe() == 0) {
    shmem_putmem((char*)dest + skew, (char*)source + skew, 8 * count - skew, 1);
  } else {
    REQUIRE(poll_for(&dest[at], how) == flag);
  }
  shmem_barrier_all();
  source[at] = 0;
}

int main(void) {
  shmem_init();
  uint64_t* const heap = shmem_calloc(WORDS, sizeof *heap);
  for (enum Poll how = WAIT; how <= PLAIN_LOAD; ++how) {
    pass(heap, 1, 0, 0, how);
    pass(globals, 4, 3, 0, how);
    if (how == PLAIN_LOAD) continue;
    pass(heap, 100, 99, 0, how);
    pass(globals, WORDS, WORDS / 2, 0, how);
  }
  /* Where a transfer is cut into messages of 16 KiB. */
  for (size_t at = 2042; at <= 2048; ++at) pass(heap, 3000, at, 4, WAIT);
  shmem_finalize();
  puts("done");
  return 0;
}
