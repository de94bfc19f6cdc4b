// Names of hosts, and Slurm's ranges of them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "words.h"

namespace twill::launcher {

// For all the ranges of one list together.
inline constexpr std::size_t most_hosts_in_ranges = 1'000'000;

// The names that `r[1-2]n[01-04,7]` stands for, in order; a plain name stands for itself. Throws
// Error if it is malformed, or is a range of more than `room` names.
Words expand_host_name(std::string_view pattern, std::size_t room);

// Equal for two spellings of one host.
std::string host_identity(std::string_view name);

bool is_number(std::string_view word);

}  // namespace twill::launcher
