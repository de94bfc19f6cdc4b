#include "memory/variable_layout.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/handles.h"
#include "base/hash.h"
#include "memory/program_image.h"
#include "memory/symbol_table.h"

namespace twill {
namespace {

// Offsets must be as aligned as the addresses of atomics.
constexpr std::size_t word_size = 8;

using Group = std::vector<const Variable*>;  // By address.

std::uintptr_t start_of(const Variable* variable) {
  return reinterpret_cast<std::uintptr_t>(variable->bytes.data());
}

std::span<std::byte> extent(const Group& group, std::size_t unit) {
  if (group.empty()) return {};
  const std::uintptr_t start = start_of(group.front()) / unit * unit;
  std::uintptr_t end = 0;
  for (const Variable* each : group) end = std::max(end, start_of(each) + each->bytes.size());
  return {reinterpret_cast<std::byte*>(start), round_up(end, unit) - start};
}

// Whether a variable that has lost its name could lie among these.
bool has_gaps(const Group& group) {
  const std::span<std::byte> all = extent(group, word_size);
  std::byte* covered = all.data();
  for (const Variable* each : group) {
    if (each->bytes.data() > covered) return true;
    covered = std::max(covered, each->bytes.data() + each->bytes.size());
  }
  return covered != all.data() + all.size();
}

std::size_t offset_in(std::span<std::byte> segment, const Variable* variable) {
  return static_cast<std::size_t>(variable->bytes.data() - segment.data());
}

std::uint64_t digest_of(const Group& group, std::span<std::byte> segment) {
  std::uint64_t digest = 0;
  for (const Variable* each : group) {
    digest = mix(mix(mix(digest, each->name), each->bytes.size()), offset_in(segment, each));
  }
  return digest;
}

bool lies_in(std::span<std::byte> inner, std::span<std::byte> outer) {
  return inner.data() >= outer.data() && inner.data() + inner.size() <= outer.data() + outer.size();
}

}  // namespace

VariableLayout read_variable_layout() {
  const ProgramImage& image = program_image();
  SymbolTable table = read_symbol_table();
  std::ranges::sort(table.variables, {}, [](const Variable& each) {
    return std::pair(start_of(&each), std::string_view(each.name));
  });
  std::map<std::uint16_t, Group> by_section;
  Group relocated;
  Group constants;
  for (const Variable& each : table.variables) {
    (lies_in(each.bytes, image.relocated_constants) ? relocated
     : each.writable                                ? by_section[each.section]
                                                    : constants)
        .push_back(&each);
  }
  if (by_section.size() > max_global_segments) {
    throw Error(concat("has them in more than ", max_global_segments, " sections"));
  }
  std::vector<Group> groups;
  groups.reserve(by_section.size());
  for (auto& [section, group] : by_section) groups.push_back(std::move(group));
  if (!table.has_statics && (std::ranges::any_of(groups, has_gaps) || has_gaps(relocated))) {
    throw Error("is stripped of its static variables");
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const Group& group) { return extent(group, word_size).size(); });

  VariableLayout layout;
  for (const Group& group : groups) {
    const SegmentId id = globals_segment(layout.data.globals.size());
    const auto segment = layout.data.globals.emplace_back(extent(group, word_size));
    for (const Variable* each : group) {
      layout.globals.push_back({each->name, each->bytes.size(), {id, offset_in(segment, each)}});
    }
  }
  std::ranges::stable_sort(layout.globals, {}, &VariableLayout::Entry::name);
  layout.data.relocated_constants = extent(relocated, word_size);
  layout.relocated_constants_digest = digest_of(relocated, layout.data.relocated_constants);
  layout.data.constants = extent(constants, 1);
  layout.constants_digest =
      mix_constants(digest_of(constants, layout.data.constants), layout.data.constants);
  return layout;
}

}  // namespace twill
