// Tells AddressSanitizer or Valgrind's Memcheck of bytes that the program must not touch.
#pragma once

#include <cstddef>
#include <span>

namespace twill {

// Whether this process runs under either.
bool has_memory_checker();

// For as long as it lives. Valgrind's reports quote `what`, and the stack of this call.
class Poison {
 public:
  Poison(std::span<std::byte> bytes, const char* what);
  Poison(const Poison&) = delete;
  Poison& operator=(const Poison&) = delete;
  ~Poison();

 private:
  std::span<std::byte> bytes_;
  [[maybe_unused]] unsigned long description_ = 0;
};

}  // namespace twill
