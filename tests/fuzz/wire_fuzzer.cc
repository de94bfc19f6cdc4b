// usage: wire_fuzzer [--write-seeds=FOLDER] [libFuzzer's flags, folders and files]
#include <filesystem>
#include <fstream>
#include <string>

#include "decoders.h"

// libFuzzer passes over arguments that start with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  constexpr std::string_view flag = "--write-seeds=";
  for (const std::string_view argument : std::span(*argv, static_cast<std::size_t>(*argc))) {
    if (!argument.starts_with(flag)) continue;
    const std::filesystem::path folder = argument.substr(flag.size());
    std::filesystem::create_directories(folder);
    int number = 0;
    for (const twill::fuzz::Bytes& seed : twill::fuzz::make_seeds()) {
      std::ofstream file(folder / ("seed-" + std::to_string(++number)), std::ios::binary);
      file.exceptions(std::ios::failbit | std::ios::badbit);
      file.write(reinterpret_cast<const char*>(seed.data()), std::ssize(seed));
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  twill::fuzz::check(std::as_bytes(std::span(data, size)));
  return 0;
}
