// Bytes that no longer change. Copies refer to the same memory, and keep it alive.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace twill {

class SharedBytes {
 public:
  SharedBytes(std::shared_ptr<const void> owner, std::span<const std::byte> bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}
  SharedBytes(std::vector<std::byte> bytes = {}) {
    const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
    bytes_ = *owner;
    owner_ = owner;
  }

  std::span<const std::byte> bytes() const { return bytes_; }
  // The memory is aligned for any record that needs no more than malloc gives.
  template <typename Record>
  std::span<const Record> as() const {
    return {reinterpret_cast<const Record*>(bytes_.data()), bytes_.size() / sizeof(Record)};
  }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
};

}  // namespace twill
