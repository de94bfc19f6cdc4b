#include "fabric/socket_watch.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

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

// A search takes as long as ten messages. A new socket takes the lowest free number, so it can wait
// until that changes, or for a while in case another file was closed meanwhile.
bool SocketWatch::search() {
  constexpr std::chrono::milliseconds longest_pause(100);
  const int lowest_free = UniqueFd(fcntl(set_.get(), F_DUPFD_CLOEXEC, 0)).get();
  if (std::exchange(lowest_free_, lowest_free) == lowest_free &&
      now() - searched_at_ < longest_pause)
    return false;
  searched_at_ = now();
  sockets_.clear();
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end; !error && file != end;
       file.increment(error)) {
    const auto socket = static_cast<int>(std::strtol(file->path().filename().c_str(), nullptr, 10));
    if (is_providers(socket)) sockets_.push_back(socket);
  }
  return true;
}

void SocketWatch::refresh() {
  if (by_pe_.empty()) return;
  const bool is_new = !set_;
  if (is_new) set_.reset(epoll_create1(EPOLL_CLOEXEC));
  if (!search() && !is_new) return;
  for (const int socket : sockets_) {
    epoll_event changes{EPOLLIN | EPOLLOUT | EPOLLET, {}};
    epoll_ctl(set_.get(), EPOLL_CTL_ADD, socket, &changes);
  }
}

void SocketWatch::clear() const {
  std::array<epoll_event, 64> changes{};
  if (set_) epoll_wait(set_.get(), changes.data(), changes.size(), 0);
}

}  // namespace twill::fabric
