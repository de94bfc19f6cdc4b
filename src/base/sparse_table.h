// An array of zeros, of which only the pages that are written take memory.
#pragma once

#include <sys/mman.h>

#include <span>
#include <type_traits>

#include "base/handles.h"

namespace twill {

template <typename Entry>
class SparseTable {
  static_assert(std::is_trivially_copyable_v<Entry>);

 public:
  SparseTable() = default;
  // Throws Error.
  explicit SparseTable(std::size_t size)
      // NOLINTNEXTLINE(bugprone-sizeof-expression): an entry may be a pointer.
      : pages_(Mapping::anonymous(size * sizeof(Entry))), size_(size) {
    // One write would otherwise make 2 MiB resident.
    madvise(pages_.data(), pages_.size(), MADV_NOHUGEPAGE);
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Entry& operator[](std::size_t index) { return data()[index]; }
  const Entry& operator[](std::size_t index) const { return data()[index]; }
  std::span<const Entry> entries() const { return {data(), size_}; }

 private:
  Entry* data() const { return reinterpret_cast<Entry*>(pages_.data()); }

  Mapping pages_;
  std::size_t size_ = 0;
};

}  // namespace twill
