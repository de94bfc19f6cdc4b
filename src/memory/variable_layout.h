// The program's variables, placed so that different binaries can compare and share them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "memory/static_data.h"

namespace twill {

// Each section's segment runs from the program's first variable to its last. What the linker puts
// around those varies with the library routines that a program calls.
struct VariableLayout {
  struct Entry {
    std::string name;
    std::size_t size = 0;
    Location at;
  };

  StaticData data;
  std::vector<Entry> globals;  // By name.
  std::uint64_t relocated_constants_digest = 0;
  std::uint64_t constants_digest = 0;  // Of their values too, as each PE reads its own.
};

// Throws an Error whose text continues "the executable ...".
VariableLayout read_variable_layout();

}  // namespace twill
