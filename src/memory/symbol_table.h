// The program's own variables, as the symbol table of its executable lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace twill {

struct Variable {
  std::string name;  // With its source file's, if several have the same.
  std::span<std::byte> bytes;
  std::uint16_t section = 0;
  bool writable = false;  // As linked: the loader may have protected it since.
};

struct SymbolTable {
  std::vector<Variable> variables;  // Not the toolchain's, nor copies of shared libraries'.
  bool has_statics = false;         // Else `strip -x` may have removed some.
};

// Throws an Error whose text continues "the executable ...".
SymbolTable read_symbol_table();

}  // namespace twill
