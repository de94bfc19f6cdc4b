#include "fabric/socket_watch.h"

#include <netinet/in.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace twill::fabric {

bool SocketWatch::is_providers(int socket) const {
  // Returns the number of PEs if the end is no PE's.
  const auto pe_at_end = [&](const auto name_of) {
    sockaddr_storage name{};
    socklen_t size = sizeof name;
    const bool named = name_of(socket, reinterpret_cast<sockaddr*>(&name), &size) == 0 &&
                       size >= sizeof(sockaddr_in) && size <= sizeof name;
    const auto found = std::find_if(by_pe_.begin(), by_pe_.end(), [&](const Address& address) {
      return named && address.size() >= size && std::memcmp(address.data(), &name, size) == 0;
    });
    return static_cast<std::size_t>(found - by_pe_.begin());
  };
  const std::size_t far = pe_at_end(getpeername);
  return pe_at_end(getsockname) == my_pe_ || (far != my_pe_ && far != by_pe_.size());
}

void SocketWatch::refresh() {
  if (by_pe_.empty()) return;
  if (!set_) set_.reset(epoll_create1(EPOLL_CLOEXEC));
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; !error && file != end;
       file.increment(error)) {
    const auto socket = static_cast<int>(std::strtol(file->path().filename().c_str(), nullptr, 10));
    epoll_event changes{EPOLLIN | EPOLLOUT | EPOLLET, {}};
    if (is_providers(socket)) epoll_ctl(set_.get(), EPOLL_CTL_ADD, socket, &changes);
  }
}

void SocketWatch::clear() const {
  std::array<epoll_event, 64> changes{};
  if (set_) epoll_wait(set_.get(), changes.data(), changes.size(), 0);
}

}  // namespace twill::fabric
