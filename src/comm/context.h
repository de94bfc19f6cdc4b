// A stream of operations that is ordered and completed on its own.
#pragma once

#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "comm/pe_set.h"

namespace twill::net {
class Worker;
}

namespace twill::comm {

// Whether a call waits until its local buffer is free or filled, or leaves that to quiet.
enum class Mode : std::uint8_t { blocking, nonblocking };

// A strided transfer. Strides are in bytes.
struct Blocks {
  std::size_t size;
  std::size_t count;
  std::ptrdiff_t dest_stride;
  std::ptrdiff_t source_stride;

  std::ptrdiff_t dest_offset(std::size_t block) const {
    return static_cast<std::ptrdiff_t>(block) * dest_stride;
  }
  std::ptrdiff_t source_offset(std::size_t block) const {
    return static_cast<std::ptrdiff_t>(block) * source_stride;
  }
  bool is_contiguous() const {
    return count <= 1 ||
           (dest_stride == source_stride && dest_stride == static_cast<std::ptrdiff_t>(size));
  }
};

// The PEs on the fabric that a context's quiet must look at. Its worker's lock guards all but
// `any`.
class TouchedPes {
 public:
  bool any() const { return any_.load(std::memory_order_acquire); }
  bool contains(int pe) const { return count_ != 0 && is_listed_[static_cast<unsigned>(pe)] != 0; }
  std::span<const int> list() const { return {list_.data(), count_}; }

  // Must come before add.
  void reserve(int job_size) {
    if (is_listed_.empty()) is_listed_.resize(static_cast<std::size_t>(job_size));
    if (count_ == list_.size()) list_.resize(2 * count_ + 8);
  }
  // Whether one may be added without that.
  bool has_room() const { return count_ != list_.size(); }
  void add(int pe) {
    if (std::exchange(is_listed_[static_cast<unsigned>(pe)], 1) != 0) return;
    list_[count_++] = pe;
    any_.store(true, std::memory_order_relaxed);
  }
  template <typename Done>
  void remove_if(const Done& done) {
    std::size_t kept = 0;
    for (const int pe : list()) {
      if (done(pe)) {
        is_listed_[static_cast<unsigned>(pe)] = 0;
      } else {
        list_[kept++] = pe;
      }
    }
    count_ = kept;
    any_.store(kept != 0, std::memory_order_release);
  }
  // The express path keeps the one PE that it has written to aside. Whoever reads the list for a
  // quiet first settles that.
  void set_aside(int pe) {
    assert(count_ == 0);
    aside_ = pe;
    any_.store(true, std::memory_order_relaxed);
  }
  void drop_aside() {
    assert(count_ == 0);
    aside_ = -1;
    any_.store(false, std::memory_order_release);
  }
  void settle() {
    if (aside_ < 0) return;
    if (!has_room()) list_.push_back(0);
    add(std::exchange(aside_, -1));
  }
  // Also frees the memory.
  void clear() {
    list_ = std::vector<int>();
    is_listed_ = std::vector<std::uint8_t>();
    count_ = 0;
    any_ = false;
  }

 private:
  std::vector<int> list_;
  std::size_t count_ = 0;
  int aside_ = -1;
  std::vector<std::uint8_t> is_listed_;
  std::atomic<bool> any_{false};
};

struct Context {
  bool in_session() const { return batch_session.load(std::memory_order_relaxed); }

  PeSet pes;  // Empty once the context is destroyed.
  bool is_private = false;
  bool keeps_to_routes = false;  // Its operations earn no PE a direct connection.
  std::atomic<bool> batch_session{false};
  std::atomic<net::Worker*> worker{nullptr};  // Chosen by the first operation over the fabric.
  TouchedPes touched;
};

}  // namespace twill::comm
