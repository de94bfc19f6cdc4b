// The forms that a setting's value may take. Each parser gives nothing for text that it refuses.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/options.h"

namespace twill {

// Without the spaces and quotes around it.
std::string_view unquoted(std::string_view text);
std::string lower_case(std::string_view text);

// These take unquoted text, in any case.
std::optional<bool> parse_switch(std::string_view text);
// As the standard spells SHMEM_SYMMETRIC_SIZE, rounded up exactly.
std::optional<std::uint64_t> parse_size(std::string_view text);
// Seconds unless a unit follows. Zero and the words for "off" give forever.
std::optional<Seconds> parse_time_limit(std::string_view text);

// The edits, a swap of neighbours included, that turn one word into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace twill
