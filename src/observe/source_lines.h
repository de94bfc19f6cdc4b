// From an address in code to its function, file and line, as far as the program tells them.
#pragma once

#include <string>
#include <vector>

namespace twill::observe {

struct SourceLine {
  std::string function;  // Empty if unknown.
  std::string file;      // With its folder. Without debug information, the binary.
  std::string place;     // "histo.c:41", or "histo+0x11d9" for addr2line.
};

// For a return address: the inlined functions, innermost first, and then the one that holds them.
// Never empty. The first call loads libdw.
std::vector<SourceLine> source_lines(const void* return_address);

inline SourceLine source_line(const void* return_address) {
  return source_lines(return_address).front();
}

}  // namespace twill::observe
