#include "memory/static_data.h"

#include "base/error.h"
#include "memory/program_image.h"

namespace twill {

GlobalsPositions StaticData::positions() const {
  GlobalsPositions positions{};
  std::size_t position = 0;
  for (const ProgramImage::Piece& piece : program_image().writable) {
    for (std::size_t part = 0; part < globals.size(); ++part) {
      const auto offset = static_cast<std::size_t>(globals[part].data() - piece.pages.data());
      if (offset < piece.pages.size()) positions.at(part) = position + offset;
    }
    position += piece.pages.size();
  }
  return positions;
}

StaticData whole_static_data() {
  const ProgramImage& image = program_image();
  if (image.writable.size() > max_global_segments) {
    throw Error(concat("the program has ", image.writable.size(),
                       " writable segments, and Twill handles ", max_global_segments,
                       ".\nLink it with the default linker script."));
  }
  StaticData data;
  for (const ProgramImage::Piece& piece : image.writable) data.globals.push_back(piece.pages);
  data.relocated_constants = image.relocated_constants;
  if (!image.constants.empty()) {
    const auto last = image.constants.back();
    data.constants = {image.constants.front().data(), last.data() + last.size()};
  }
  return data;
}

}  // namespace twill
