// A queue that takes no memory until it is used. An empty std::deque takes over half a kibibyte.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace twill {

template <typename T>
class Fifo {
 public:
  bool empty() const { return first_ == items_.size(); }
  const T& front() const { return items_[first_]; }
  void push_back(const T& item) { items_.push_back(item); }
  void pop_front() {
    if (2 * ++first_ < items_.size()) return;
    items_.erase(items_.begin(),
                 items_.begin() + static_cast<std::ptrdiff_t>(std::exchange(first_, 0)));
  }

 private:
  std::vector<T> items_;
  std::size_t first_ = 0;
};

}  // namespace twill
