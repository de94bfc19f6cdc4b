#include "bootstrap/sockets.h"

#include <sys/socket.h>

#include "bootstrap/deadline.h"

namespace twill::bootstrap {
namespace {

bool can_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

bool send_some(int socket, std::string_view& bytes) {
  const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) return can_retry();
  bytes.remove_prefix(static_cast<std::size_t>(sent));
  return true;
}

bool send_all(int socket, std::string_view bytes) {
  while (send_some(socket, bytes)) {
    if (bytes.empty()) return true;
    poll_until(socket, POLLOUT, never);
  }
  return false;
}

bool receive_some(int socket, std::string& bytes, std::size_t limit) {
  const std::size_t held = bytes.size();
  bytes.resize(held + limit);
  const ssize_t count = recv(socket, &bytes[held], limit, MSG_DONTWAIT);
  const bool open = count > 0 || (count < 0 && can_retry());
  bytes.resize(held + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return open;
}

}  // namespace twill::bootstrap
