#ifndef TWILL_TESTS_CONNECTIONS_H
#define TWILL_TESTS_CONNECTIONS_H

#include <netinet/in.h>
#include <sys/socket.h>

static inline int count_connections(int to_this_host) {
  int count = 0;
  for (int fd = 0; fd < 1024; ++fd) {
    struct sockaddr_in near = {0};
    struct sockaddr_in far = {0};
    socklen_t near_size = sizeof near;
    socklen_t far_size = sizeof far;
    if (getsockname(fd, (struct sockaddr*)&near, &near_size) != 0 || near.sin_family != AF_INET ||
        getpeername(fd, (struct sockaddr*)&far, &far_size) != 0) {
      continue;
    }
    count += (near.sin_addr.s_addr == far.sin_addr.s_addr) == to_this_host;
  }
  return count;
}

#endif
