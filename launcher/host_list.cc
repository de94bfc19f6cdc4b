#include "host_list.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

#include "base/handles.h"
#include "base/option_values.h"
#include "host_names.h"

namespace twill::launcher {
namespace {

using bootstrap::printable;

// In a file a second word is more often a heading or an alias than another host.
enum class BlankBetweenHosts : std::uint8_t { refused, allowed };

struct Entry {
  std::string pattern;
  std::optional<int> slots{};
  std::optional<int> most_slots{};
  bool count_stands_apart = false;
};

// Words and single signs, so that "slots = 4" and "node1 : 4" read like the usual forms.
Words tokens_of(std::string_view line) {
  constexpr std::array<std::string_view, 2> wide_blanks{"\xC2\xA0", "\xEF\xBB\xBF"};
  Words tokens;
  bool in_word = false;
  bool in_range = false;
  for (; !line.empty(); line.remove_prefix(1)) {
    char letter = line[0];
    for (const std::string_view blank : wide_blanks) {
      if (!line.starts_with(blank)) continue;
      line.remove_prefix(blank.size() - 1);
      letter = ' ';
    }
    if (std::string_view("\t\f\v\"'").find(letter) != std::string_view::npos) letter = ' ';
    if (letter == '[' || letter == ']') in_range = letter == '[';
    const bool ends_word =
        !in_range && std::string_view(" ,;:=*").find(letter) != std::string::npos;
    if (!ends_word) {
      (in_word ? tokens.back() : tokens.emplace_back()) += letter;
    } else if (letter != ' ') {
      tokens.emplace_back(1, letter == ';' ? ',' : letter);
    }
    in_word = !ends_word;
  }
  return tokens;
}

// HOST SLOTS QUEUE PROCESSORS, where the last may hold commas and colons.
bool is_from_grid_engine(const Words& tokens) {
  if (tokens.size() < 3 || !is_number(tokens[1]) || tokens[2] == ",") return false;
  const std::string last = lower_case(tokens.back());
  if (tokens.size() == 4 && (last == "undefined" || last == "<null>")) return true;
  const bool binds_cores = tokens.size() > 5 && is_number(tokens[3]) && is_number(tokens[5]);
  const std::size_t at = tokens[2].find('@');
  return at != std::string::npos &&
         (binds_cores ||
          (tokens.size() == 3 && lower_case(tokens[2].substr(at + 1)) == lower_case(tokens[0])));
}

class LineParser {
 public:
  LineParser(std::string_view line, BlankBetweenHosts blank)
      : tokens_(tokens_of(line)), blank_(blank) {
    if (is_from_grid_engine(tokens_)) tokens_.resize(2);
  }

  std::vector<Entry> parse() {
    while (next_ < tokens_.size()) {
      const std::string& token = tokens_[next_++];
      if (token == ",") continue;
      if (entries_.empty()) {
        entries_.push_back({token});
      } else {
        take_later(token, tokens_[next_ - 2] == ",");
      }
    }
    if (blank_ == BlankBetweenHosts::refused && entries_.size() > 1 &&
        entries_.back().count_stands_apart &&
        std::none_of(entries_.begin(), entries_.end() - 1,
                     [](const Entry& entry) { return entry.slots || entry.most_slots; })) {
      throw Error("the slots could be those of the last host or of each");
    }
    return entries_;
  }

 private:
  void take_later(const std::string& token, bool after_comma) {
    Entry& entry = entries_.back();
    const std::string key = lower_case(token);
    const bool is_most = is_among(key, "max_slots max-slots maxslots");
    const bool is_key = is_most || is_among(key, "slots cpu cpus ncpus count np");
    // After a comma, "cpu" and "cpu:4" are a host.
    if (is_key && (!after_comma || peek() == "=")) {
      if (peek() == "=" || peek() == ":") ++next_;
      take_count(is_most ? entry.most_slots : entry.slots);
      entry.count_stands_apart = true;
    } else if (after_comma) {
      if (is_number(token) && !is_number(entry.pattern)) {
        throw Error(concat(printable(token), " after a comma could be a host or its slots"));
      }
      entries_.push_back({token});
    } else if (token == ":" || token == "*") {
      take_count(entry.slots);
    } else if (token.find_first_not_of("0123456789+-.") == std::string::npos &&
               std::count(token.begin(), token.end(), '.') < 3) {
      --next_;
      take_count(entry.slots);
      entry.count_stands_apart = true;
    } else if (blank_ == BlankBetweenHosts::allowed && token != "=" && peek() != "=") {
      entries_.push_back({token});
    } else {
      throw Error(concat(printable(token), " is not understood"));
    }
  }

  void take_count(std::optional<int>& count) {
    if (count) throw Error("it gives the slots twice");
    count = parse_count(peek(), "the number of slots");
    ++next_;
  }

  std::string_view peek() const {
    return next_ < tokens_.size() ? std::string_view(tokens_[next_]) : std::string_view();
  }

  Words tokens_;
  BlankBetweenHosts blank_;
  std::size_t next_ = 0;
  std::vector<Entry> entries_;
};

class HostCollector {
 public:
  explicit HostCollector(BlankBetweenHosts blank) : blank_(blank) {}

  void add_line(std::string_view line, std::string_view where) {
    try {
      for (const Entry& entry : LineParser(line, blank_).parse()) add(entry);
    } catch (const Error& error) {
      throw Error(concat(where, ": ", printable(line), ": ", error.what(),
                         ".\nWrite HOST, HOST:4, HOST slots=4 or HOST[01-16]:4, with commas or "
                         "line ends between hosts."));
    }
  }

  std::vector<Host> finish(std::string_view where) const {
    if (hosts_.empty()) throw Error(concat(where, " names no host"));
    return hosts_;
  }

 private:
  void add(const Entry& entry) {
    const Words names = expand_host_name(entry.pattern, room_for_ranges_);
    if (names[0] != entry.pattern) room_for_ranges_ -= names.size();
    for (const std::string& name : names)
      merge({name, entry.slots ? entry.slots : entry.most_slots});
  }

  void merge(const Host& host) {
    const auto [known, is_new] = index_.emplace(host_identity(host.name), hosts_.size());
    if (is_new) return hosts_.push_back(host);
    std::optional<int>& slots = hosts_[known->second].slots;
    slots = std::min(slots.value_or(1) + host.slots.value_or(1), most_pes);
  }

  BlankBetweenHosts blank_;
  std::size_t room_for_ranges_ = most_hosts_in_ranges;
  std::vector<Host> hosts_;
  std::map<std::string, std::size_t> index_;
};

}  // namespace

std::vector<Host> parse_host_list(std::string_view list) {
  HostCollector hosts(BlankBetweenHosts::allowed);
  for (const std::string& line : split(list, "\r\n")) hosts.add_line(line, "--hosts");
  return hosts.finish("--hosts");
}

std::vector<Host> parse_host_file(std::string_view text, std::string_view file_name) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(concat("the host file ", file_name,
                       " holds zero bytes, as UTF-16 does.\nSave it as plain text, in UTF-8."));
  }
  HostCollector hosts(BlankBetweenHosts::refused);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    hosts.add_line(line.substr(0, line.find('#')), concat(file_name, ", line ", number));
  }
  return hosts.finish(concat("the host file ", file_name));
}

std::vector<Host> read_host_file(const std::string& path) {
  constexpr std::size_t largest = std::size_t{256} << 20;
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> block{};
  while (text.size() < largest) {
    const ssize_t count = file ? read(file.get(), block.data(), block.size()) : -1;
    if (count < 0) throw_system_error("cannot read the host file " + path);
    if (count == 0) return parse_host_file(text, path);
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  throw Error(concat("the host file ", path, " is larger than ", format_bytes(largest)));
}

}  // namespace twill::launcher
