#include "observe/escapes.h"

#include <bit>

#include "base/text.h"

namespace twill::observe {
namespace {

// 0 unless the text starts with a valid sequence that is no control.
std::size_t letter_size(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  const auto size = static_cast<std::size_t>(std::countl_one(first));
  if (size == 0) return first >= ' ' && first != 0x7f ? 1 : 0;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  unsigned code = first & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (static_cast<unsigned>(next) & 0x3f);
  }
  const unsigned least = size == 2 ? 0xa0 : size == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::size_t longest = 400;
  // A path's end tells more than its start.
  if (text.size() > longest)
    return printable(
        concat(text.substr(0, longest / 2), "...", text.substr(text.size() - longest / 2 + 3)));
  std::string result;
  while (!text.empty()) {
    const std::size_t size = letter_size(text);
    result += size == 0 ? "?" : text.substr(0, size);
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return result;
}

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + '"';
}

std::string html_text(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    result += is_markup ? concat("&#", int{letter}, ';') : std::string(1, letter);
  }
  return result;
}

}  // namespace twill::observe
