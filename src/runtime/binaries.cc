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

struct Card {
  std::size_t count;
  std::uint64_t names_and_sizes;
  std::uint64_t places;
  std::uint64_t relocated_constants;
  std::uint64_t constants;
  GlobalsPositions positions;
};

std::uint64_t digest_of(Entries entries, Aspect aspect) {
  std::uint64_t digest = 0;
  for (const VariableLayout::Entry& entry : entries) {
    digest =
        mix(mix(digest, entry.name), aspect == Aspect::places ? entry.at.packed() : entry.size);
  }
  return digest;
}

// By bisection, as an exchange takes each PE's bytes to all, and the lists may be long.
std::size_t first_difference(Job& job, Entries mine, Aspect aspect, std::size_t pe,
                             std::size_t longest) {
  std::size_t alike = 0;
  for (std::size_t unlike = longest; unlike - alike > 1;) {
    const std::size_t middle = (alike + unlike) / 2;
    const auto digests =
        job.allgather(digest_of(mine.first(std::min(middle, mine.size())), aspect));
    (digests.front() == digests[pe] ? alike : unlike) = middle;
  }
  return alike;
}

std::string describe_difference(Job& job, Entries mine, std::size_t index, std::size_t pe) {
  struct Sample {
    std::array<char, 256> name;  // Empty after the last variable.
    std::size_t size;
    Location at;
  } sample{};
  if (index < mine.size()) {
    sample = {{}, mine[index].size, mine[index].at};
    mine[index].name.copy(sample.name.data(), sample.name.size() - 1);
  }
  const std::vector<Sample> samples = job.allgather(sample);
  const Sample& first = samples.front();
  const Sample& other = samples[pe];
  const std::string_view name = first.name.data();
  const std::string_view other_name = other.name.data();
  if (name != other_name) {
    const bool in_first = other_name.empty() || (!name.empty() && name < other_name);
    return concat("only PE ", in_first ? 0 : pe, " has '", in_first ? name : other_name, "'");
  }
  if (first.size != other.size) {
    return concat("'", name, "' has ", first.size, " and ", other.size, " bytes");
  }
  if (first.at.offset == other.at.offset) return concat("'", name, "' lies in different sections");
  return concat("'", name, "' lies at the offsets ", first.at.offset, " and ", other.at.offset);
}

void require_same_globals(Job& job, Entries mine, std::span<const Card> cards) {
  const Card& first = cards.front();
  for (std::size_t pe = 1; pe < cards.size(); ++pe) {
    const bool same_variables = cards[pe].names_and_sizes == first.names_and_sizes;
    if (same_variables && cards[pe].places == first.places) continue;
    const std::size_t index =
        first_difference(job, mine, same_variables ? Aspect::places : Aspect::names_and_sizes, pe,
                         std::max(first.count, cards[pe].count));
    fail_together(
        job, static_cast<int>(pe),
        concat("PE 0 and PE ", pe, " run different binaries, whose global variables do not match: ",
               describe_difference(job, mine, index, pe),
               ".\nStart the same build on all hosts, or define all global and static "
               "variables in one object file that both programs link."));
  }
}

}  // namespace

CommonData find_common_data(Job& job) {
  VariableLayout layout;
  const std::vector<Card> cards = on_all_pes(job, [&] {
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
    return Card{layout.globals.size(),
                digest_of(layout.globals, Aspect::names_and_sizes),
                digest_of(layout.globals, Aspect::places),
                layout.relocated_constants_digest,
                layout.constants_digest,
                layout.data.positions()};
  });
  require_same_globals(job, layout.globals, cards);

  // Most programs have constants that no peer reads, so only a call that names one is refused.
  CommonData common{std::move(layout.data), {}};
  const auto omit = [&common](std::span<std::byte>& constants) {
    constants = {};
    common.mine.omits_constants = true;
  };
  for (const Card& card : cards) {
    common.positions.push_back(card.positions);
    if (card.constants != cards.front().constants) omit(common.mine.constants);
    if (card.relocated_constants != cards.front().relocated_constants) {
      omit(common.mine.relocated_constants);
    }
  }
  return common;
}

}  // namespace twill::runtime
