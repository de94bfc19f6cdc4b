// For a program under ThreadSanitizer, with a library that was built without it. The sanitizer then
// sees the library's calls of memcpy and the like, but none of its atomic operations or barriers.
#pragma once

#include "base/expected_race.h"

#pragma GCC visibility push(default)
// Null unless the sanitizer is in the process.
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
#pragma GCC visibility pop

namespace twill::tsan {

inline bool is_present() { return __tsan_acquire != nullptr; }

// An instrumented library needs no help, which would only hide its faults.
inline bool needs_help() {
#ifdef TWILL_THREAD_SANITIZER
  return false;
#else
  return __builtin_expect(is_present(), false);
#endif
}

// The order between two threads may pass through any word and any PE, so one object stands for all.
inline constinit char symmetric_memory = 0;

inline void release() {
  if (needs_help()) __tsan_release(&symmetric_memory);
}

inline void acquire() {
  if (needs_help()) __tsan_acquire(&symmetric_memory);
}

// While one lives, the sanitizer sees this thread's loads and stores no more than an adapter's.
class UnwatchedThread {
 public:
  UnwatchedThread() {
    if (needs_help()) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  UnwatchedThread(const UnwatchedThread&) = delete;
  UnwatchedThread& operator=(const UnwatchedThread&) = delete;
  ~UnwatchedThread() {
    if (needs_help()) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  }
};

}  // namespace twill::tsan
