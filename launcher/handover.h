// A request in the words of another launcher.
#pragma once

#include <cstddef>
#include <optional>

#include "engine.h"

namespace twill::launcher {

struct HostFile {
  Words lines;
  std::size_t path_word = 0;  // The word of the command that the file's path is to be added to.
};

struct Handover {
  Words command;
  std::optional<HostFile> host_file;

  void prepend(const Words& words) {
    command.insert(command.begin(), words.begin(), words.end());
    if (host_file) host_file->path_word += words.size();
  }
};

// The hosts go in a file, except in a dry run whose launcher can take them on its command line,
// and where the launcher would misread the file.
// Throws Error if the engine cannot do what is asked.
Handover translate(const Request& request, const Engine& engine, const Environment& environment);

}  // namespace twill::launcher
