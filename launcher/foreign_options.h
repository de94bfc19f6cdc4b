// Options of other launchers that oshrun has no use for. Each goes to its own launcher, if the job
// is handed over to that, and is ignored otherwise.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "option_reader.h"

namespace twill::launcher {

// Open MPI's mpirun speaks PRRTE's dialect. Of a plain launcher only -n is known.
enum class Dialect : std::uint8_t { hydra, prrte, slurm, plain };

struct ForeignOption {
  Words words;
  std::optional<Dialect> taker;
};

// Nothing if the reader's option is not one of them.
std::optional<ForeignOption> take_foreign_option(OptionReader& reader);

// One notice for all that this launcher does not take. There is none in a one-host job.
void warn_of_ignored(const std::vector<ForeignOption>& options, std::optional<Dialect> launcher);

}  // namespace twill::launcher
