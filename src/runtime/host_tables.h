// Tables that all PEs would hold alike. One PE of each host, its keeper, receives them into a
// memory file that the others only read. Without that file, or once it is full, each PE receives a
// copy of its own.
//
// Every member is collective. Either all PEs have a file or none has, and all have used as much of
// it, so they agree on the way that a table takes and on where it lies.
#pragma once

#include <functional>
#include <memory>

#include "base/handles.h"
#include "base/shared_bytes.h"
#include "bootstrap/job.h"
#include "runtime/seating.h"

namespace twill::runtime {

class HostTables {
 public:
  // Returns, on all PEs of a host, the same memory file of `size` bytes. Throws Error.
  using OpenFile = std::function<UniqueFd(const Seat& seat, std::size_t size)>;

  // For the tables to come. If it fails on any PE, it changes nothing on any.
  void share(bootstrap::Job& job, const Seat& seat, const OpenFile& open_file);

  // Only PE 0's `table` counts.
  SharedBytes publish(bootstrap::Job& job, bootstrap::Bytes table);
  // Every PE's `mine`, which have one length, in rank order.
  SharedBytes allgather(bootstrap::Job& job, std::span<const std::byte> mine);
  // The same for cards that are padded with zeros to the `longest`.
  SharedBytes allgather(bootstrap::Job& job, bootstrap::Bytes card, std::size_t longest);
  // The same for the card that `step` returns. If that throws on any PE, the job ends.
  SharedBytes cards_of_all_pes(bootstrap::Job& job, const std::function<bootstrap::Bytes()>& step);

 private:
  bool has_room(std::size_t size) const { return file_ && size <= size_ - used_; }
  // Only the keeper's `table` counts.
  SharedBytes store(bootstrap::Job& job, bootstrap::Bytes table, std::size_t size);

  std::shared_ptr<const Mapping> file_;
  std::size_t size_ = 0;  // Not the mapping's, which depends on the size of the host's pages.
  std::size_t used_ = 0;
  bootstrap::TreeRoute to_keepers_;
  bool is_keeper_ = false;
};

}  // namespace twill::runtime
