// PE 0 is killed as its first child calls. Its sockets close well before the launcher hears of it,
// as they may on a busy host.
#define _GNU_SOURCE
#include <shmem.h>
#include <signal.h>
#include <unistd.h>

int accept4(int listener, void* address, void* size, int flags) {
  (void)address;
  (void)size;
  (void)flags;
  close(listener);
  usleep(100000);
  return raise(SIGKILL);
}

int main(void) {
  shmem_init();
  shmem_finalize();
  return 0;
}
