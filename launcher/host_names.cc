#include "host_names.h"

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "base/option_values.h"

namespace twill::launcher {
namespace {

using bootstrap::printable;

constexpr std::size_t longest_name = 255;

struct Numbers {
  int first = 0;
  int last = 0;
  std::size_t width = 0;
};

// Text, and the brackets that follow it, if any do.
struct NamePart {
  std::string_view text;
  std::vector<Numbers> ranges;
};

// Launchers pass names on to ssh and to a shell.
void check_letters(std::string_view text) {
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (std::isalnum(code) != 0 || std::string_view(".-_@").find(letter) != std::string::npos) {
      continue;
    }
    throw Error(concat("a host name cannot hold ", std::isprint(code) != 0
                                                       ? printable(std::string{letter})
                                                       : "a control or non-ASCII character"));
  }
}

Numbers parse_numbers(const std::string& text) {
  const std::string shown = printable(text);
  const std::size_t dash = text.find('-');
  const Words lows = split(text.substr(0, dash), " ");
  const Words highs = dash == std::string::npos ? lows : split(text.substr(dash + 1), " ");
  const auto number = [&](const Words& words) {
    const auto value =
        words.size() == 1 && is_number(words[0]) ? bootstrap::parse_int(words[0]) : std::nullopt;
    if (!value) throw Error(concat("the range ", shown, " is not like 7 or 01-16"));
    return *value;
  };
  const Numbers numbers{number(lows), number(highs), lows[0].size()};
  if (numbers.first > numbers.last) throw Error(concat("the range ", shown, " runs backwards"));
  const bool high_is_padded = highs[0].size() > 1 && highs[0][0] == '0';
  if (highs[0].size() < numbers.width || (high_is_padded && highs[0].size() > numbers.width)) {
    throw Error(concat("the range ", shown, " has ends that are padded to different widths"));
  }
  return numbers;
}

std::vector<NamePart> parse_pattern(std::string_view pattern) {
  std::vector<NamePart> parts;
  while (!pattern.empty()) {
    NamePart& part = parts.emplace_back();
    part.text = pattern.substr(0, pattern.find('['));
    check_letters(part.text);
    pattern.remove_prefix(part.text.size());
    if (pattern.empty()) break;
    const std::size_t close = pattern.find(']');
    if (close == std::string_view::npos) throw Error("the range lacks its \"]\"");
    for (const std::string& text : split(pattern.substr(1, close - 1), ",")) {
      part.ranges.push_back(parse_numbers(text));
    }
    if (part.ranges.empty()) throw Error("the range is empty");
    pattern.remove_prefix(close + 1);
  }
  return parts;
}

// Before any name is made, so that a slip of the finger costs neither time nor memory.
void check_size(const std::vector<NamePart>& parts, std::size_t room) {
  std::uint64_t names = 1;
  std::size_t length = 0;
  for (const NamePart& part : parts) {
    std::uint64_t count = 0;
    std::size_t digits = 0;
    for (const Numbers& range : part.ranges) {
      count += static_cast<std::uint64_t>(range.last - range.first) + 1;
      digits = std::max({digits, range.width, std::to_string(range.last).size()});
    }
    length += part.text.size() + digits;
    if (count == 0) continue;
    if (count > room / names) {
      throw Error(concat("the ranges name more than ", most_hosts_in_ranges, " hosts"));
    }
    names *= count;
  }
  if (length > longest_name) {
    throw Error(concat("a host name cannot be longer than ", longest_name, " characters"));
  }
}

Words with_numbers(const Words& starts, const std::vector<Numbers>& ranges) {
  Words names;
  for (const std::string& start : starts) {
    for (const Numbers& range : ranges) {
      for (std::int64_t number = range.first; number <= range.last; ++number) {
        const std::string digits = std::to_string(number);
        names.emplace_back(start)
            .append(range.width - std::min(range.width, digits.size()), '0')
            .append(digits);
      }
    }
  }
  return names;
}

}  // namespace

Words expand_host_name(std::string_view pattern, std::size_t room) {
  if (pattern.empty() || pattern.find_first_of("-:=*") == 0) {
    throw Error("it does not start with a host name");
  }
  const std::vector<NamePart> parts = parse_pattern(pattern);
  check_size(parts, room);
  Words names{""};
  for (const NamePart& part : parts) {
    for (std::string& name : names) name += part.text;
    if (!part.ranges.empty()) names = with_numbers(names, part.ranges);
  }
  return names;
}

// The user's name before an @ keeps its case.
std::string host_identity(std::string_view name) {
  const std::size_t at = name.rfind('@');
  const std::size_t start = at == std::string_view::npos ? 0 : at;
  return std::string(name.substr(0, start)) + lower_case(name.substr(start));
}

bool is_number(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace twill::launcher
