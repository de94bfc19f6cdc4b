/* A shim for LD_PRELOAD. It ends TCP segments at random places, as an MTU or a full socket may, and
 * lets the receiver see each part. With SPLIT_IN set it cuts every word that has this value in
 * half, and nothing else. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_PIECES = 16 };

static int is_tcp(int socket) {
  int protocol = 0;
  socklen_t size = sizeof protocol;
  return getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
         protocol == IPPROTO_TCP;
}

/* Returns how many bytes go before the cut, or 0 for none. */
static size_t choose_cut(const struct msghdr* message) {
  static __thread unsigned seed = 1;
  const char* const wanted = getenv("SPLIT_IN");
  const uint64_t word = wanted == NULL ? 0 : strtoull(wanted, NULL, 0);
  size_t size = 0;
  for (size_t i = 0; i < message->msg_iovlen; ++i) {
    const char* const piece = message->msg_iov[i].iov_base;
    const size_t length = message->msg_iov[i].iov_len;
    const char* const found = wanted == NULL ? NULL : memmem(piece, length, &word, sizeof word);
    if (found != NULL) return size + (size_t)(found - piece) + sizeof word / 2;
    size += length;
  }
  return wanted != NULL || size == 0 || rand_r(&seed) % 4 != 0 ? 0 : (size_t)rand_r(&seed) % size;
}

/* Sends bytes `start` to `end` of the message. */
static ssize_t send_part(int socket, const struct msghdr* message, size_t start, size_t end,
                         int flags) {
  struct iovec pieces[MOST_PIECES];
  struct msghdr part = *message;
  part.msg_iov = pieces;
  part.msg_iovlen = 0;
  for (size_t i = 0, at = 0; i < message->msg_iovlen; at += message->msg_iov[i++].iov_len) {
    const size_t length = message->msg_iov[i].iov_len;
    const size_t first = start > at ? start - at : 0;
    const size_t last = end <= at ? 0 : end - at < length ? end - at : length;
    if (first >= last) continue;
    pieces[part.msg_iovlen++] =
        (struct iovec){(char*)message->msg_iov[i].iov_base + first, last - first};
  }
  return syscall(SYS_sendmsg, socket, &part, flags);
}

ssize_t sendmsg(int socket, const struct msghdr* message, int flags) {
  const size_t cut = message->msg_iovlen <= MOST_PIECES ? choose_cut(message) : 0;
  if (cut == 0 || !is_tcp(socket)) return syscall(SYS_sendmsg, socket, message, flags);
  const ssize_t head = send_part(socket, message, 0, cut, flags);
  if (head != (ssize_t)cut) return head;
  usleep(getenv("SPLIT_IN") != NULL ? 10000 : 20);
  const ssize_t rest = send_part(socket, message, cut, SIZE_MAX, flags);
  return head + (rest > 0 ? rest : 0);
}

ssize_t send(int socket, const void* data, size_t size, int flags) {
  struct iovec piece = {(void*)data, size};
  const struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
  return sendmsg(socket, &message, flags);
}
