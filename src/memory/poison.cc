#include "memory/poison.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

// Null unless AddressSanitizer is in the process.
extern "C" [[gnu::weak]] void __asan_poison_memory_region(const volatile void*, std::size_t);
extern "C" [[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);

namespace twill {

bool has_memory_checker() {
#ifdef VALGRIND_GET_VBITS
  // Valgrind's other tools do not answer this, and should measure the heap as it usually is.
  char byte = 0;
  char validity = 0;
  if (VALGRIND_GET_VBITS(&byte, &validity, 1) != 0) return true;
#endif
  return __asan_poison_memory_region != nullptr;
}

Poison::Poison(std::span<std::byte> bytes, [[maybe_unused]] const char* what) : bytes_(bytes) {
  if (__asan_poison_memory_region != nullptr) {
    __asan_poison_memory_region(bytes.data(), bytes.size());
  }
#ifdef VALGRIND_CREATE_BLOCK
  VALGRIND_MAKE_MEM_NOACCESS(bytes.data(), bytes.size());
  description_ = VALGRIND_CREATE_BLOCK(bytes.data(), bytes.size(), what);
#endif
}

Poison::~Poison() {
  if (__asan_unpoison_memory_region != nullptr) {
    __asan_unpoison_memory_region(bytes_.data(), bytes_.size());
  }
#ifdef VALGRIND_DISCARD
  // Peers write where Valgrind cannot see, so symmetric memory always counts as defined.
  VALGRIND_MAKE_MEM_DEFINED(bytes_.data(), bytes_.size());
  VALGRIND_DISCARD(description_);
#endif
}

}  // namespace twill
