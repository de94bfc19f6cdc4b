#include "bootstrap/pmi_wire.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace twill::bootstrap {
namespace {

bool is_control(char letter) { return static_cast<unsigned char>(letter) < ' '; }

}  // namespace

std::optional<int> parse_int(std::string_view text) {
  int value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::string printable(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string shown(text.substr(0, longest));
  std::replace_if(
      shown.begin(), shown.end(), [](char letter) { return is_control(letter) || letter > '~'; },
      '?');
  return concat('"', shown, text.size() > longest ? "...\"" : "\"");
}

PmiMessage::PmiMessage(std::string_view line) : line_(line) {
  if (std::any_of(line.begin(), line.end(), is_control)) refuse("it holds a control character");
  if (!line.starts_with("cmd=")) refuse("it does not start with cmd=");
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
    if (word.empty()) continue;
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      // An explanation for people may have spaces in it.
      if (has("msg") || has("message")) continue;
      refuse(concat(printable(word), " is not KEY=VALUE"));
    }
    if (!fields_.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      refuse(concat(printable(word.substr(0, equals)), " comes twice"));
    }
  }
}

const std::string& PmiMessage::text(std::string_view key) const {
  const auto field = fields_.find(key);
  if (field == fields_.end()) refuse(concat("it has no ", key));
  return field->second;
}

int PmiMessage::number(std::string_view key) const {
  const std::optional<int> value = parse_int(text(key));
  if (!value) refuse(concat(key, " is not a number"));
  return *value;
}

void PmiMessage::expect(std::string_view command) const {
  if (this->command() != command) refuse(concat("cmd=", command, " was due"));
  if (has("rc") && number("rc") != 0) {
    throw Error(concat("the launcher refused a PMI request: ", printable(line_)));
  }
}

void PmiMessage::refuse(std::string_view reason) const {
  throw Error(concat("malformed PMI message ", printable(line_), ": ", reason));
}

std::optional<PmiMessage> PmiReader::next() {
  const std::size_t end = pending_.find('\n');
  if (std::min(end, pending_.size()) > max_pmi_line) {
    throw Error(concat("malformed PMI message ", printable(pending_), ": it is longer than ",
                       max_pmi_line, " bytes"));
  }
  if (end == std::string::npos) return std::nullopt;
  const std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return PmiMessage(line);
}

}  // namespace twill::bootstrap
