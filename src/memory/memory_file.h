// Sparse files in memory, with no name in any folder.
#pragma once

#include <cstddef>
#include <string>

#include "base/error.h"
#include "base/handles.h"

namespace twill {

// `ulimit -f` applies to memory files too.
class FileTooLarge : public Error {
 public:
  using Error::Error;

  // For a job that goes on with a private heap.
  std::string notice_for_heap() const;
};

// Throws FileTooLarge where the kernel would send SIGXFSZ, and else Error.
UniqueFd create_memory_file(const char* label, std::size_t size);

}  // namespace twill
