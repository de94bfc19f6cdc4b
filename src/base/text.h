// Building the text of messages.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <sstream>
#include <string>

namespace twill {

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

// "12 bytes", "412 MiB", "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);

// Prints the sizes that one message compares, with as many digits as tell them apart.
class ComparedSizes {
 public:
  ComparedSizes(std::initializer_list<std::uint64_t> sizes);
  std::string operator()(std::uint64_t bytes) const;

 private:
  int decimals_ = 1;
};

// The text of an errno value.
std::string system_message(int error);

}  // namespace twill
