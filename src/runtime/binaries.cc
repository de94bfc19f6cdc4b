#include "runtime/binaries.h"

#include <array>

#include "base/hash.h"
#include "base/system_files.h"
#include "memory/variable_layout.h"
#include "runtime/agreement.h"

namespace twill::runtime {
namespace {

using bootstrap::Job;
using Entries = std::span<const VariableLayout::Entry>;

// A variable that one binary lacks moves the others, so places are compared last.
enum class Aspect : bool { names_and_sizes, places };

struct Globals {
  std::size_t count;
  std::uint64_t names_and_sizes;
  std::uint64_t places;

  bool operator==(const Globals&) const = default;
};

struct Comparisons {
  Comparison<Globals> globals;
  Comparison<std::uint64_t> relocated_constants;
  Comparison<std::uint64_t> constants;

  static Comparisons merge(const Comparisons& lower, const Comparisons& higher) {
    return {Comparison<Globals>::merge(lower.globals, higher.globals),
            Comparison<std::uint64_t>::merge(lower.relocated_constants, higher.relocated_constants),
            Comparison<std::uint64_t>::merge(lower.constants, higher.constants)};
  }
};

// The values of PE 0 and of `pe`, on all PEs.
template <typename Value>
std::array<Value, 2> first_and_other(Job& job, int pe, const Value& mine) {
  struct Both {
    std::array<Value, 2> values;
    std::int64_t first_pe;
  } both{{mine, mine}, job.rank()};
  on_all_pes(
      job, [] {}, both,
      [pe](Both lower, const Both& higher) {
        if (higher.first_pe <= pe) lower.values.back() = higher.values.back();
        return lower;
      });
  return both.values;
}

std::uint64_t digest_of(Entries entries, Aspect aspect) {
  std::uint64_t digest = 0;
  for (const VariableLayout::Entry& entry : entries) {
    digest =
        mix(mix(digest, entry.name), aspect == Aspect::places ? entry.at.packed() : entry.size);
  }
  return digest;
}

// By bisection, as the lists may be long.
std::size_t first_difference(Job& job, Entries mine, Aspect aspect, int pe, std::size_t longest) {
  std::size_t alike = 0;
  for (std::size_t unlike = longest; unlike - alike > 1;) {
    const std::size_t middle = (alike + unlike) / 2;
    const auto digests =
        first_and_other(job, pe, digest_of(mine.first(std::min(middle, mine.size())), aspect));
    (digests.front() == digests.back() ? alike : unlike) = middle;
  }
  return alike;
}

std::string describe_entry_difference(Job& job, Entries mine, std::size_t index, int pe) {
  struct Sample {
    std::array<char, 256> name;  // Empty after the last variable.
    std::size_t size;
    std::uint64_t offset;
  } sample{};
  if (index < mine.size()) {
    sample = {{}, mine[index].size, mine[index].at.offset};
    mine[index].name.copy(sample.name.data(), sample.name.size() - 1);
  }
  const auto [first, other] = first_and_other(job, pe, sample);
  const std::string_view name = first.name.data();
  const std::string_view other_name = other.name.data();
  if (name != other_name) {
    const bool in_first = other_name.empty() || (!name.empty() && name < other_name);
    return concat("only PE ", in_first ? 0 : pe, " has '", in_first ? name : other_name, "'");
  }
  if (first.size != other.size) {
    return concat("'", name, "' has ", first.size, " and ", other.size, " bytes");
  }
  if (first.offset == other.offset) return concat("'", name, "' lies in different sections");
  return concat("'", name, "' lies at the offsets ", first.offset, " and ", other.offset);
}

void require_same_globals(Job& job, Entries mine, const Comparison<Globals>& globals) {
  const std::optional<int> pe = globals.dissenter();
  if (!pe) return;
  const bool same_variables = globals.other.names_and_sizes == globals.first.names_and_sizes;
  const std::size_t index =
      first_difference(job, mine, same_variables ? Aspect::places : Aspect::names_and_sizes, *pe,
                       std::max(globals.first.count, globals.other.count));
  fail_together(
      job, *pe,
      concat("PE 0 and PE ", *pe, " run different binaries, whose global variables do not match: ",
             describe_entry_difference(job, mine, index, *pe),
             ".\nStart the same build on all hosts, or define all global and static "
             "variables in one object file that both programs link."));
}

}  // namespace

StaticData find_common_data(Job& job) {
  VariableLayout layout;
  Comparisons all;
  const auto read_layout = [&] {
    try {
      layout = read_variable_layout();
    } catch (const Error& error) {
      throw Error(
          concat("the PEs run different binaries, whose global variables cannot be "
                 "compared: ",
                 real_path("/proc/self/exe"), " ", error.what(),
                 ".\nStart the same build on all hosts, or start each program directly, "
                 "with its symbol table."));
    }
    const Globals globals{layout.globals.size(), digest_of(layout.globals, Aspect::names_and_sizes),
                          digest_of(layout.globals, Aspect::places)};
    all = {Comparison<Globals>::of(job.rank(), globals),
           Comparison<std::uint64_t>::of(job.rank(), layout.relocated_constants_digest),
           Comparison<std::uint64_t>::of(job.rank(), layout.constants_digest)};
  };
  on_all_pes(job, read_layout, all, Comparisons::merge);
  require_same_globals(job, layout.globals, all.globals);

  // Most programs have constants that no peer reads, so only a call that names one is refused.
  StaticData common = std::move(layout.data);
  const auto omit = [&common](std::span<std::byte>& constants) {
    constants = {};
    common.omits_constants = true;
  };
  if (all.constants.dissenter()) omit(common.constants);
  if (all.relocated_constants.dissenter()) omit(common.relocated_constants);
  return common;
}

}  // namespace twill::runtime
