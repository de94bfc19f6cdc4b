#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace twill {

// Copies whole words of the program's static data. A sanitizer would report the red zones between
// variables, and would take a plain loop for memcpy.
[[gnu::no_sanitize_address]] inline void copy_unwatched(std::span<const std::byte> from,
                                                        std::byte* to) {
  const auto* const words = reinterpret_cast<const volatile std::uint64_t*>(from.data());
  for (std::size_t i = 0; i < from.size() / sizeof *words; ++i) {
    reinterpret_cast<std::uint64_t*>(to)[i] = words[i];
  }
}

}  // namespace twill
