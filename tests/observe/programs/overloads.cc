// The overloads are functions in a header, which a call site must look past.
#include <shmem.h>

namespace {
long word;
}

int main() {
  shmem_init();
  shmem_p(&word, 1L, 0); /* put */
  shmem_quiet();
  volatile long* const polled = &word;
  shmem_wait_until(polled, SHMEM_CMP_EQ, 1L); /* wait */
  shmem_finalize();
}
