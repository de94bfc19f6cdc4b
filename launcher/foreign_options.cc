#include "foreign_options.h"

#include <array>

namespace twill::launcher {
namespace {

struct Kind {
  std::string_view names;
  int values;
  std::optional<Dialect> taker;
};

// Those with no taker differ between Open MPI's versions, or would undo what oshrun asks for.
constexpr std::array kinds{
    Kind{"mca gmca", 2, Dialect::prrte},
    Kind{"prefix", 1, Dialect::prrte},
    Kind{"omca gomca prtemca pmixmca gpmixmca", 2, std::nullopt},
    Kind{"tune am rank-by", 1, std::nullopt},
    Kind{"v verbose q quiet noprefix nooversubscribe display-allocation timestamp-output "
         "get-stack-traces report-state-on-timeout show-progress genvnone envnone",
         0, std::nullopt},
    Kind{"bootstrap bootstrap-exec launcher-exec rmk demux membind topolib", 1, Dialect::hydra},
    Kind{"enable-x disable-x print-all-exitcodes disable-auto-cleanup "
         "disable-hostname-propagation",
         0, Dialect::hydra},
};

}  // namespace

std::optional<ForeignOption> take_foreign_option(OptionReader& reader) {
  for (const Kind& kind : kinds) {
    if (!is_among(reader.name(), kind.names)) continue;
    ForeignOption option{{(kind.taker == Dialect::hydra ? "-" : "--") + reader.name()}, kind.taker};
    if (!kind.taker) option.words[0] = reader.typed();
    for (int taken = 0; taken < kind.values; ++taken) {
      // Otherwise the program's name, or the next option, would go for the value.
      if (taken > 0 && option.words.back().find('=') != std::string::npos) {
        throw Error(reader.typed() + " takes a name and a value, as two words");
      }
      option.words.push_back(reader.value());
    }
    return option;
  }
  return std::nullopt;
}

void warn_of_ignored(const std::vector<ForeignOption>& options, std::optional<Dialect> launcher) {
  std::string ignored;
  for (const ForeignOption& option : options) {
    if (launcher && option.taker == launcher) continue;
    ignored.append(ignored.empty() ? "" : ", ") += shell_line(option.words);
  }
  if (ignored.empty()) return;
  warn(concat("ignoring what has no meaning here: ", ignored,
              "\nTwill chooses its transports itself; oshinfo lists its settings."));
}

}  // namespace twill::launcher
