#include "base/option_values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <vector>

namespace twill {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

bool skip(std::string_view& text, char letter) {
  if (!text.starts_with(letter)) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(decimal_digits));
  text.remove_prefix(digits.size());
  return digits;
}

// A number kept as digits: a double would round 3.1M, or sizes over 2^53, the wrong way.
struct Decimal {
  std::string whole;
  std::string fraction;
};

std::optional<Decimal> take_decimal(std::string_view& text) {
  skip(text, '+');
  std::string digits(take_digits(text));
  std::size_t point = digits.size();
  if (skip(text, '.')) digits += take_digits(text);
  if (digits.empty()) return std::nullopt;
  if (skip(text, 'e')) {
    const bool negative = !skip(text, '+') && skip(text, '-');
    const std::string_view power = take_digits(text);
    std::uint8_t places = 0;
    if (std::from_chars(power.data(), power.data() + power.size(), places).ec != std::errc{}) {
      return std::nullopt;
    }
    digits.insert(negative ? 0 : digits.size(), places, '0');
    if (!negative) point += places;
  }
  return Decimal{digits.substr(0, point), digits.substr(point)};
}

// The ceiling of the product, unless it is over the largest size that an object can have.
std::optional<std::uint64_t> scale(const Decimal& number, std::uint64_t factor) {
  constexpr std::uint64_t limit = std::numeric_limits<std::int64_t>::max();
  std::uint64_t part = 0;
  for (const char digit : std::string(number.fraction.rbegin(), number.fraction.rend())) {
    part = (static_cast<std::uint64_t>(digit - '0') * factor + part + 9) / 10;
  }
  std::uint64_t whole = 0;
  for (const char digit : number.whole) {
    if (whole > limit / 10) return std::nullopt;
    whole = whole * 10 + static_cast<std::uint64_t>(digit - '0');
  }
  if (whole > (limit - part) / factor) return std::nullopt;
  return whole * factor + part;
}

}  // namespace

std::string_view unquoted(std::string_view text) {
  constexpr std::string_view wrapping = " \t\r\n\"'";
  text.remove_prefix(std::min(text.find_first_not_of(wrapping), text.size()));
  return text.substr(0, text.find_last_not_of(wrapping) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = lower_case(text);
  for (const char* on : {"1", "yes", "y", "on", "true"}) {
    if (word == on) return true;
  }
  for (const char* off : {"0", "no", "n", "off", "false"}) {
    if (word == off) return false;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  const std::string lower = lower_case(text);
  std::string_view rest = lower;
  const std::optional<Decimal> number = take_decimal(rest);
  if (!number) return std::nullopt;
  rest = unquoted(rest);
  if (rest.empty()) return scale(*number, 1);
  const std::size_t suffix = std::string_view("kmgt").find(rest.front());
  if (suffix == std::string_view::npos) return std::nullopt;
  return scale(*number, std::uint64_t{1024} << (10 * suffix));
}

std::optional<Seconds> parse_time_limit(std::string_view text) {
  if (!parse_switch(text).value_or(true)) return forever;
  const std::string lower = lower_case(text);
  std::string_view rest = lower;
  const std::optional<Decimal> number = take_decimal(rest);
  if (!number) return std::nullopt;
  constexpr std::array<std::pair<std::string_view, std::uint64_t>, 7> unit_milliseconds{
      {{"", 1000},
       {"s", 1000},
       {"sec", 1000},
       {"ms", 1},
       {"m", 60'000},
       {"min", 60'000},
       {"h", 3'600'000}}};
  for (const auto& [unit, factor] : unit_milliseconds) {
    if (unquoted(rest) != unit) continue;
    const std::uint64_t milliseconds = scale(*number, factor).value_or(0);
    if (milliseconds == 0) return forever;
    return std::min(Seconds(static_cast<double>(milliseconds) / 1000), forever);
  }
  return std::nullopt;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> older(to.size() + 1);
  std::vector<std::size_t> previous(to.size() + 1);
  std::vector<std::size_t> row(to.size() + 1);
  for (std::size_t j = 0; j <= to.size(); ++j) row[j] = j;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t replace = previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, replace});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace twill
