// What the Fortran routines of OpenSHMEM 1.4 share. Every argument comes by reference, and a
// routine's symbol is its name in lower case with an underscore added.
#pragma once

#include <cstddef>
#include <cstdint>

#include "comm/call.h"
#include "observe/thread_log.h"
#include "pshmem.h"

#define TWILL_EXPORTED extern "C" [[gnu::visibility("default")]]

// A body follows each. As in C, a tool may define a shmem_ name and reach the library by pshmem_.
#define TWILL_FORTRAN(result, routine, ...)                                                  \
  TWILL_EXPORTED [[gnu::weak, gnu::alias("p" #routine "_")]] result routine##_(__VA_ARGS__); \
  TWILL_EXPORTED result p##routine##_(__VA_ARGS__)
// For other names. It is weak, because a Fortran program may well have a MY_PE of its own.
#define TWILL_FORTRAN_ALONE(result, routine, ...) \
  TWILL_EXPORTED [[gnu::weak]] result routine##_(__VA_ARGS__)

// Starts the body of one whose C routine has another name, for the sake of profiles and reports.
#define TWILL_KEEP_NAME twill::observe::fortran_call = {__func__, __builtin_return_address(0)}

namespace twill::api::fortran {

// A default INTEGER or LOGICAL.
using Integer = std::int32_t;

// C's counts are unsigned, so a negative one would be reported as a huge one.
inline std::size_t count_of(const char* routine, Integer count) {
  if (count < 0) [[unlikely]] {
    current_call = routine;
    comm::fail("the number of elements is ", count);
  }
  return static_cast<std::size_t>(count);
}

}  // namespace twill::api::fortran
