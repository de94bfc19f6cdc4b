#include "mapping.h"

#include <array>
#include <span>
#include <utility>

#include "base/option_values.h"
#include "words.h"

namespace twill::launcher {
namespace {

using bootstrap::printable;

std::optional<BindTo> part_named(const std::string& word) {
  constexpr std::array<std::pair<std::string_view, BindTo>, 6> spellings{
      {{"hwthread", BindTo::hwthread},
       {"core", BindTo::core},
       {"l3cache", BindTo::l3cache},
       {"numa", BindTo::numa},
       {"socket", BindTo::package},
       {"package", BindTo::package}}};
  for (const auto& [name, part] : spellings) {
    if (word == name || word == concat(name, "s")) return part;
  }
  return std::nullopt;
}

Words fields_of(const std::string& text) { return split(lower_case(text), ":, "); }

// Hydra's "core:4".
bool take_width(const std::string& word, std::optional<BindTo> part, MapBy& map_by) {
  if (!bootstrap::parse_int(word) || (part != BindTo::core && part != BindTo::hwthread)) {
    return word == "1";
  }
  map_by.cpus_of_each = parse_count(word, "the number of CPUs");
  map_by.counts_hwthreads = part == BindTo::hwthread;
  return true;
}

bool take_modifier(const std::string& word, MapBy& map_by) {
  if (word.starts_with("pe=")) {
    map_by.cpus_of_each = parse_count(word.substr(3), "PE= in --map-by");
  } else if (word == "hwtcpus") {
    map_by.counts_hwthreads = true;
  } else {
    return take_width(word, map_by.part, map_by) ||
           is_among(word, "oversubscribe nooversubscribe corecpus");
  }
  return true;
}

}  // namespace

BindTo parse_bind_to(const std::string& text, MapBy& map_by) {
  const Words fields = fields_of(text);
  std::optional<BindTo> what;
  if (!fields.empty()) what = fields[0] == "none" ? BindTo::none : part_named(fields[0]);
  for (std::size_t i = 1; i < fields.size(); ++i) {
    if (!is_among(fields[i], "overload-allowed if-supported") &&
        !take_width(fields[i], what, map_by)) {
      what.reset();
    }
  }
  if (what) return *what;
  throw Error(concat("--bind-to takes core, hwthread, l3cache, numa, socket or none, not ",
                     printable(text)));
}

void parse_map_by(const std::string& text, MapBy& map_by) {
  const Words fields = fields_of(text);
  std::span rest(fields);
  const bool counts = rest.size() >= 3 && rest[0] == "ppr";
  if (counts) {
    map_by.pes_on_each = parse_count(rest[1], "the count of ppr in --map-by");
    rest = rest.subspan(2);
  }
  if (!rest.empty() && (part_named(rest[0]) || is_among(rest[0], "node slot"))) {
    map_by.part = part_named(rest[0]);
    map_by.hosts_in_turn = rest[0] == "node" && !counts;
    rest = rest.subspan(1);
  }
  while (!rest.empty() && take_modifier(rest[0], map_by)) rest = rest.subspan(1);
  if (!fields.empty() && rest.empty()) return;
  throw Error(concat("--map-by does not take ", printable(rest.empty() ? text : rest[0]),
                     ".\nIt takes slot, node, socket, numa, l3cache, core or hwthread; ppr:N: may "
                     "come before that, and :PE=N or :HWTCPUS after it."));
}

}  // namespace twill::launcher
