#include "observe/address_names.h"

#include <charconv>
#include <map>
#include <mutex>

#include "base/error.h"
#include "memory/symbol_table.h"
#include "observe/escapes.h"
#include "observe/source_lines.h"

namespace twill::observe {
namespace {

struct Block {
  std::uintptr_t end;
  const void* allocator;
  const void* freer = nullptr;
};

std::mutex blocks_mutex;

// By start. They do not overlap. Exit handlers use them, so they are never destroyed.
std::map<std::uintptr_t, Block>& blocks() {
  static auto& all = *new std::map<std::uintptr_t, Block>;
  return all;
}

auto first_block_ending_after(std::uintptr_t address) {
  const auto next = blocks().upper_bound(address);
  return next != blocks().begin() && std::prev(next)->second.end > address ? std::prev(next) : next;
}

std::string name_of_block(std::uintptr_t address) {
  const std::lock_guard lock(blocks_mutex);
  const auto found = first_block_ending_after(address);
  if (found == blocks().end() || found->first > address) return {};
  const auto& [start, block] = *found;
  return concat(address == start ? "" : concat("byte ", address - start, " of "), "the block from ",
                source_line(block.allocator).place,
                block.freer == nullptr ? "" : ", freed at " + source_line(block.freer).place);
}

SymbolTable symbols_if_any() {
  try {
    return read_symbol_table();
  } catch (const std::exception&) {
    return {};
  }
}

std::string name_of_global(std::uintptr_t address) {
  static const SymbolTable& symbols = *new SymbolTable(symbols_if_any());
  for (const Variable& variable : symbols.variables) {
    const std::size_t offset = address - reinterpret_cast<std::uintptr_t>(variable.bytes.data());
    if (offset >= variable.bytes.size()) continue;
    // gcc numbers the static variables of functions, as in "flag.0".
    std::string name = printable(variable.name);
    const std::size_t dot = name.find_last_not_of("0123456789");
    if (dot != std::string::npos && name[dot] == '.') name.resize(dot);
    return offset == 0 ? name : concat("byte ", offset, " of ", name);
  }
  return {};
}

}  // namespace

void note_allocation(const void* block, std::size_t size, const void* caller) {
  const auto start = reinterpret_cast<std::uintptr_t>(block);
  const std::lock_guard lock(blocks_mutex);
  const auto next =
      blocks().erase(first_block_ending_after(start), blocks().lower_bound(start + size));
  blocks().emplace_hint(next, start, Block{start + size, caller});
}

void note_free(const void* block, const void* caller) {
  const std::lock_guard lock(blocks_mutex);
  const auto found = blocks().find(reinterpret_cast<std::uintptr_t>(block));
  if (found != blocks().end()) found->second.freer = caller;
}

void forget_allocations() {
  const std::lock_guard lock(blocks_mutex);
  blocks().clear();
}

std::string name_of(const void* address) {
  const std::string name = name_of_block(reinterpret_cast<std::uintptr_t>(address));
  return name.empty() ? name_of_global(reinterpret_cast<std::uintptr_t>(address)) : name;
}

std::string with_address_names(std::string_view text) {
  std::string result;
  for (std::size_t mark = 0; (mark = text.find("0x")) != std::string_view::npos;) {
    std::uintptr_t address = 0;
    const char* const end = std::from_chars(text.begin() + mark + 2, text.end(), address, 16).ptr;
    result.append(text.begin(), end);
    text = {end, text.end()};
    const std::string name = name_of(reinterpret_cast<const void*>(address));
    if (!name.empty()) result += concat(" (", name, ')');
  }
  return result.append(text);
}

}  // namespace twill::observe
