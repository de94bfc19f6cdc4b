#include "memory/heap_pages.h"

#include <atomic>
#include <cstdint>
#include <fstream>

#include "base/handles.h"
#include "base/system_files.h"
#include "base/text.h"

namespace twill {
namespace {

constexpr const char* settings_folder = "/sys/kernel/mm/transparent_hugepage/";

struct MappingFacts {
  bool shared = false;
  bool may_be_huge = false;
  bool is_huge = false;
};

MappingFacts mapping_at(std::uintptr_t address) {
  MappingFacts facts;
  std::ifstream file("/proc/self/smaps");
  bool inside = false;
  for (std::string line; std::getline(file, line);) {
    const std::size_t blank = line.find(' ');
    const std::string key = line.substr(0, blank);
    if (!key.ends_with(':')) {
      if (inside) break;
      // As in "7f00-7f80 rw-s ...".
      inside = address < leading_number(key.substr(key.find('-') + 1), 16);
      facts.shared = line.at(blank + 4) == 's';
    } else if (inside && leading_number(line.substr(key.size())) > 0U) {
      if (key == "THPeligible:") facts.may_be_huge = true;
      if (key == "AnonHugePages:" || key == "ShmemPmdMapped:") facts.is_huge = true;
    }
  }
  return facts;
}

}  // namespace

std::string HeapPages::answer(const std::string& variable) const {
  return concat(variable, " asks for huge pages, ", obstacle.empty() ? "and" : "but",
                " the heap has pages of ", format_bytes(size),
                obstacle.empty() ? "." : ": " + obstacle);
}

HeapPages find_heap_pages(std::byte* heap) {
  std::atomic_ref(*reinterpret_cast<std::uint64_t*>(heap)).fetch_add(0);
  const MappingFacts facts = mapping_at(reinterpret_cast<std::uintptr_t>(heap));
  const auto huge = leading_number(first_line(concat(settings_folder, "hpage_pmd_size")));
  if (facts.is_huge) return {huge.value_or(2 << 20), ""};
  if (facts.may_be_huge) {
    return {page_size(),
            "the kernel had no huge page free.\nFree some memory, or write 1 to "
            "/proc/sys/vm/compact_memory."};
  }
  return {page_size(),
          concat("transparent huge pages are off for ", facts.shared ? "shared" : "this process's",
                 " memory.\nWrite ", facts.shared ? "advise" : "madvise", " to ", settings_folder,
                 facts.shared ? "shmem_enabled." : "enabled.")};
}

}  // namespace twill
