// Reads a command line one option at a time. Like other launchers, it takes one dash or two.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "words.h"

namespace twill::launcher {

class OptionReader {
 public:
  explicit OptionReader(const Words& arguments) : arguments_(arguments) {}

  // The word that many after the next, or an empty one past the end.
  std::string_view peek(std::size_t ahead = 0) const;
  bool at_end() const { return next_ == arguments_.size(); }
  const std::string& take_word() { return arguments_[next_++]; }

  // The rest is about the option that this has taken.
  void take_option();
  bool is(std::initializer_list<std::string_view> names);
  const std::string& name() const { return option_.name; }
  // With its dashes, for messages.
  const std::string& typed() const { return option_.typed; }
  // After "=", or else the next word. Throws Error if there is none.
  std::string value();
  std::optional<std::string> attached_value();
  // The option and the values that have been taken.
  Words words() const;
  // Throws Error, with the nearest of the names that `is` was asked for.
  [[noreturn]] void refuse() const;

  static std::string name_of_option(std::string_view word) { return split_option(word).name; }

 private:
  struct Option {
    std::string typed;
    std::string name;
    std::optional<std::string> attached;
  };

  static Option split_option(std::string_view word);

  const Words& arguments_;
  std::size_t next_ = 0;
  std::size_t option_start_ = 0;
  Option option_;
  std::vector<std::string_view> known_;
};

}  // namespace twill::launcher
