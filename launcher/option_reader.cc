#include "option_reader.h"

#include <algorithm>
#include <utility>

#include "base/option_values.h"

namespace twill::launcher {

OptionReader::Option OptionReader::split_option(std::string_view word) {
  Option option{name_of(word), "", std::nullopt};
  if (option.typed.size() < word.size()) option.attached = word.substr(option.typed.size() + 1);
  const std::size_t dashes = word.starts_with("--") ? 2 : 1;
  option.name = option.typed.substr(dashes);
  const std::size_t digits = option.name.find_first_of("0123456789");
  if (!option.attached && digits != std::string::npos &&
      is_among(option.name.substr(0, digits), "n np c")) {
    option.attached = option.name.substr(digits);
    option.name.resize(digits);
    option.typed.resize(dashes + digits);
  }
  return option;
}

std::string_view OptionReader::peek(std::size_t ahead) const {
  if (next_ + ahead >= arguments_.size()) return {};
  return arguments_[next_ + ahead];
}

void OptionReader::take_option() {
  option_start_ = next_;
  option_ = split_option(take_word());
  known_.clear();
}

bool OptionReader::is(std::initializer_list<std::string_view> names) {
  known_.insert(known_.end(), names);
  return std::find(names.begin(), names.end(), option_.name) != names.end();
}

std::string OptionReader::value() {
  if (std::optional<std::string> text = attached_value()) return *text;
  if (at_end()) throw Error(option_.typed + " needs a value");
  return take_word();
}

std::optional<std::string> OptionReader::attached_value() {
  return std::exchange(option_.attached, std::nullopt);
}

Words OptionReader::words() const {
  return {arguments_.data() + option_start_, arguments_.data() + next_};
}

void OptionReader::refuse() const {
  std::string advice =
      "See oshrun --help. Another launcher's options go with its name: "
      "--launcher \"prterun --xterm 0\".";
  for (const std::string_view name : known_) {
    if (name.size() > 2 && edit_distance(option_.name, name) <= (name.size() > 5 ? 2 : 1)) {
      advice = concat("Did you mean --", name, "?");
      break;
    }
  }
  throw Error(concat("unknown option ", bootstrap::printable(option_.typed), ".\n", advice));
}

}  // namespace twill::launcher
