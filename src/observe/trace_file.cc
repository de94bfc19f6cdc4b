#include "observe/trace_file.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "observe/escapes.h"

namespace twill::observe {
namespace {

constexpr int trace_version = 1;
constexpr std::ptrdiff_t most_arrows_to_a_word = 16;

std::string microseconds(std::int64_t nanos) {
  nanos = std::max<std::int64_t>(nanos, 0);
  return std::to_string(nanos / 1000) + '.' + std::to_string(nanos % 1000 + 1000).substr(1);
}

// Perfetto keeps process 0 and thread 0 for the kernel's idle task, and takes thread numbers to be
// unique in the whole trace.
class Tracks {
 public:
  explicit Tracks(std::span<const Record> records)
      : last_id_(records.empty() ? 0 : records.back().pe + 1) {}

  const std::string& of(int pe, std::uint32_t thread) {
    std::string& track = tracks_[{pe, thread}];
    if (track.empty())
      track = concat(R"("pid":)", pe + 1, R"(,"tid":)", thread == 0 ? pe + 1 : ++last_id_);
    return track;
  }

  void write_names(std::ostream& out) const {
    for (const auto& [key, track] : tracks_) {
      out << R"(,{"ph":"M","name":"thread_name",)" << track << R"(,"args":{"name":"thread )"
          << key.second << "\"}}\n";
    }
  }

 private:
  int last_id_;
  std::map<std::pair<int, std::uint32_t>, std::string> tracks_;
};

void write_pe(std::ostream& out, const Record& record, Tracks& tracks) {
  out << R"(,{"ph":"M","name":"process_name",)" << tracks.of(record.pe, 0) << R"(,"args":{"name":)"
      << json_string(concat("PE ", record.pe, " on ", record.host)) << "}}\n";
  if (record.dropped_events != 0 && !record.events.empty()) {
    out << R"(,{"ph":"i","s":"p","name":")" << record.dropped_events
        << R"( earlier events were dropped",)" << tracks.of(record.pe, 0) << R"(,"ts":)"
        << microseconds(record.events.front().start - 1) << "}\n";
  }
  std::vector<std::string> names;
  names.reserve(record.sites.size());
  for (const SiteRecord& site : record.sites)
    names.push_back(concat(R"(,"name":)", json_string(site.routine), R"(,"args":{"site":)",
                           json_string(site.place)));
  for (const Event& event : record.events) {
    if (event.site >= names.size()) continue;
    out << R"(,{"ph":"X",)" << tracks.of(record.pe, event.thread) << R"(,"ts":)"
        << microseconds(event.start) << R"(,"dur":)" << microseconds(event.end - event.start)
        << names[event.site];
    if (event.pe >= 0) out << R"(,"pe":)" << event.pe;
    if (event.bytes != 0) out << R"(,"bytes":)" << event.bytes;
    if (event.calls > 1) out << R"(,"calls":)" << event.calls;
    out << (event.role == Event::Role::unfinished ? ",\"unfinished\":true}}\n" : "}}\n");
  }
}

// A wait gets an arrow from each signal to its words that no earlier wait has seen.
void write_arrows(std::ostream& out, std::span<const Record> records, Tracks& tracks) {
  struct Signal {
    std::int64_t start;
    int pe;
    std::uint32_t thread;
  };
  struct Word {
    std::vector<Signal> signals;
    std::ptrdiff_t seen = 0;
  };
  std::map<std::pair<int, std::uint64_t>, Word> words;
  for (const Record& record : records) {
    for (const Event& event : record.events) {
      if (event.role == Event::Role::signal)
        words[{event.pe, event.word}].signals.push_back({event.start, record.pe, event.thread});
    }
  }
  for (auto& [key, word] : words) std::ranges::sort(word.signals, {}, &Signal::start);
  std::uint64_t id = 0;
  for (const Record& record : records) {
    for (const Event& wait : record.events) {
      if (wait.role != Event::Role::ended_wait) continue;
      // Perfetto leads an arrow from the slice that starts first, and that is often the wait. So
      // arrows end in a slice of their own, at the end of the wait.
      const std::int64_t mark = wait.end - 3;
      const std::uint64_t earlier_arrows = id;
      const std::string& track = tracks.of(record.pe, wait.thread);
      const auto last = words.lower_bound({record.pe, wait.word + wait.bytes});
      for (auto entry = words.lower_bound({record.pe, wait.word}); entry != last; ++entry) {
        const std::vector<Signal>& signals = entry->second.signals;
        std::ptrdiff_t& seen = entry->second.seen;
        const std::ptrdiff_t sent =
            std::ranges::lower_bound(signals, mark - 1, {}, &Signal::start) - signals.begin();
        for (seen = std::max(seen, sent - most_arrows_to_a_word); seen < sent; ++seen) {
          if (id == earlier_arrows)
            out << R"(,{"ph":"X","name":"signal seen","dur":0.002,)" << track << R"(,"ts":)"
                << microseconds(mark) << "}\n";
          const Signal& signal = signals[static_cast<std::size_t>(seen)];
          out << R"(,{"ph":"s","cat":"signal","name":"signal","id":)" << ++id << ','
              << tracks.of(signal.pe, signal.thread) << R"(,"ts":)"
              << microseconds(signal.start + 1) << "}\n";
          out << R"(,{"ph":"f","bp":"e","cat":"signal","name":"signal","id":)" << id << ',' << track
              << R"(,"ts":)" << microseconds(mark + 1) << "}\n";
        }
      }
    }
  }
}

}  // namespace

void write_trace(std::ostream& out, std::span<const Record> records) {
  Tracks tracks(records);
  out << R"({"displayTimeUnit":"ns","traceEvents":[)" << '\n';
  out << R"({"ph":"M","name":"twill_trace","pid":1,"args":{"format_version":)" << trace_version
      << "}}\n";
  for (const Record& record : records) write_pe(out, record, tracks);
  write_arrows(out, records, tracks);
  tracks.write_names(out);
  out << "]}\n";
}

}  // namespace twill::observe
