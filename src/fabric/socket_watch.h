// Lets a thread sleep until one of the TCP provider's sockets stirs.
//
// Asked for a descriptor to sleep on, the provider of libfabric 1.17 puts its sockets in an epoll
// set for good, which slows every message by a tenth. This set exists only from a refresh to a
// close.
#pragma once

#include <span>
#include <vector>

#include "base/clock.h"
#include "base/handles.h"

namespace twill::fabric {

class SocketWatch {
 public:
  using Address = std::span<const std::byte>;

  // The provider's sockets have its own address at this end, or a peer's at the other.
  SocketWatch(std::vector<Address> by_pe, int my_pe)
      : by_pe_(std::move(by_pe)), my_pe_(static_cast<std::size_t>(my_pe)) {}

  // Adds the sockets that have appeared. No thread may be in the provider, which could close one.
  void refresh();
  // Readable after a change, until `clear`; -1 before the first refresh. It cannot tell of data
  // that the provider has read and not yet handled.
  int fd() const { return set_.get(); }
  void clear() const;
  void close() { set_.reset(); }

 private:
  bool is_providers(int socket) const;
  bool search();

  std::vector<Address> by_pe_;
  std::size_t my_pe_;
  UniqueFd set_;
  std::vector<int> sockets_;  // This and the next two are of the last search.
  int lowest_free_ = -1;
  Clock::time_point searched_at_;
};

}  // namespace twill::fabric
