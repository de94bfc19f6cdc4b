/* A job whose private workers connect to another job's port on loopback, as if by a stale address.

   usage: misdirected PORT put|atomic */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <shmem.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../api/programs/require.h"

static _Atomic uint16_t wrong_port;

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len) {
  const struct sockaddr_in wrong = {AF_INET, htons(wrong_port), {htonl(INADDR_LOOPBACK)}, {0}};
  if (wrong_port == 0) return (int)syscall(SYS_connect, fd, addr.__sockaddr__, len);
  return (int)syscall(SYS_connect, fd, &wrong, sizeof wrong);
}

int main(int argc, char** argv) {
  enum { size = 1 << 16 };
  REQUIRE(argc == 3);
  shmem_init();
  long* block = shmem_calloc(1, size);
  if (shmem_my_pe() == 0) {
    shmem_ctx_t context;
    REQUIRE(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) == 0);
    wrong_port = (uint16_t)strtol(argv[1], NULL, 10);
    if (strcmp(argv[2], "put") == 0) {
      shmem_ctx_putmem(context, block, block, size, 1);
    } else {
      shmem_ctx_long_atomic_add(context, block, 1, 1);
    }
    shmem_ctx_quiet(context);
    printf("got in\n");
  }
  shmem_finalize();
  return 0;
}
