#include "memory/memory_file.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace twill {

std::string FileTooLarge::notice_for_heap() const {
  return concat("cannot share the heap on this host: ", what(),
                ".\nRaise that with `ulimit -f unlimited`. Until then all traffic goes by the "
                "fabric, which is slower.");
}

UniqueFd create_memory_file(const char* label, std::size_t size) {
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    const ComparedSizes text{size, limit.rlim_cur};
    throw FileTooLarge(concat("it takes a memory file of ", text(size), ", and `ulimit -f` allows ",
                              text(limit.rlim_cur)));
  }
  UniqueFd file(memfd_create(label, MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    throw_system_error(concat("cannot create ", format_bytes(size), " of shared memory"));
  }
  return file;
}

}  // namespace twill
