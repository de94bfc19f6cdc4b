/* A job that prints the ports on which it listens, works until the file that the argument names
   exists, and then checks that its memory is as it left it. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <shmem.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../../api/programs/require.h"

enum { size = 1 << 16, filling = 0x5a };

/* RxM takes a connection only from a process that has the same limit. */
static void print_limit_and_ports(void) {
  const char* const limit = getenv("FI_OFI_RXM_EAGER_LIMIT");
  printf("%s", limit != NULL ? limit : "default");
  for (int fd = 0; fd < 1024; ++fd) {
    int listens = 0;
    struct sockaddr_in name = {0};
    socklen_t flag_size = sizeof listens;
    socklen_t name_size = sizeof name;
    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_size) == 0 && listens &&
        getsockname(fd, (struct sockaddr*)&name, &name_size) == 0 && name.sin_family == AF_INET)
      printf(" %d", ntohs(name.sin_port));
  }
  printf("\n");
  fflush(stdout);
}

int main(int argc, char** argv) {
  static char global[size];
  static long rounds;
  static int ending, ends;
  REQUIRE(argc == 2);
  shmem_init();
  char* block = shmem_malloc(size);
  memset(block, filling, size);
  memset(global, filling, size);
  const int other = 1 - shmem_my_pe();
  shmem_ctx_t context;
  REQUIRE(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) == 0);
  for (long round = 0; !ends; ++round) {
    REQUIRE(shmem_ctx_long_atomic_fetch_inc(context, &rounds, other) == round);
    if (round == 0) print_limit_and_ports();
    usleep(10000);
    ending = access(argv[1], F_OK) == 0;
    shmem_int_max_reduce(SHMEM_TEAM_WORLD, &ends, &ending, 1);
  }
  /* Too long for a ring, so that it needs a receive buffer. */
  for (int i = 0; i < 100; ++i) shmem_ctx_char_p(context, &block[2 * i], filling, other);
  shmem_ctx_quiet(context);
  shmem_barrier_all();
  for (int i = 0; i < size; ++i) REQUIRE(block[i] == filling && global[i] == filling);
  printf("unchanged\n");
  shmem_finalize();
  return 0;
}
