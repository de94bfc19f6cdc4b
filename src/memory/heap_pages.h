// Which pages the kernel gives a heap.
#pragma once

#include <cstddef>
#include <string>

namespace twill {

struct HeapPages {
  std::size_t size = 0;
  std::string obstacle;  // Cause and remedy, unless they are huge.

  // For a user who has asked for huge pages with `variable`.
  std::string answer(const std::string& variable) const;
};

// Touches the heap's first page, and asks the kernel what it got.
HeapPages find_heap_pages(std::byte* heap);

}  // namespace twill
