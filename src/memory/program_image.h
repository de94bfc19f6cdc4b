// Where the executable's static data lies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace twill {

struct ProgramImage {
  struct Piece {
    std::span<std::byte> pages;
    std::size_t initialized;  // The rest is .bss.
  };

  std::vector<Piece> writable;  // Largest first.
  std::span<std::byte> relocated_constants;
  std::vector<std::span<std::byte>> constants;
  bool statically_linked = true;
  std::uint64_t identity = 0;  // Of the segments' sizes, and any build ID.
  bool has_build_id = false;
  std::uintptr_t base = 0;             // What the loader has added to the linker's addresses.
  std::span<const std::byte> headers;  // The program headers.
};

const ProgramImage& program_image();

// Differs between binaries, even those without a build ID.
std::uint64_t binary_digest();

// Adds to `digest` those of `bytes` that lie in the executable's read-only segments.
std::uint64_t mix_constants(std::uint64_t digest, std::span<const std::byte> bytes);

}  // namespace twill
