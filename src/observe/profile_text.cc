// The profile as a table for the terminal, and as JSON.
#include <algorithm>
#include <iomanip>
#include <utility>

#include "base/text.h"
#include "observe/escapes.h"
#include "observe/profile.h"

namespace twill::observe {
namespace {

constexpr int format_version = 1;
constexpr std::size_t most_rows = 10;

template <typename Items, typename Write>
void write_list(std::ostream& out, const Items& items, const char* separator, const Write& write) {
  out << '[';
  const char* before = "";
  for (const auto& item : items) {
    out << std::exchange(before, separator);
    write(item);
  }
  out << ']';
}

void write_matrix(std::ostream& out, const char* name, const Profile& profile,
                  std::uint64_t Traffic::*field) {
  out << ",\n \"" << name << "\": ";
  write_list(out, profile.traffic, ",\n  ", [&](const std::vector<Traffic>& row) {
    write_list(out, row, ",", [&](const Traffic& cell) { out << cell.*field; });
  });
}

}  // namespace

std::string profile_table(const Profile& profile) {
  using Row = std::array<std::string, 7>;
  constexpr std::size_t text_columns = 2;
  std::vector<Row> rows{
      {"site", "routine", "calls", "bytes", "time", "mean a PE", "least .. most"}};
  for (const SiteSummary& summary :
       std::span(profile.sites).first(std::min(profile.sites.size(), most_rows))) {
    const Counts& counts = summary.site.counts;
    rows.push_back(
        {summary.site.place, summary.site.routine, format_count(counts.calls),
         counts.bytes == 0 ? "-" : format_bytes(counts.bytes),
         format_share(profile.share(counts.nanos)),
         format_nanos(counts.nanos / static_cast<unsigned>(summary.pes)),
         concat(format_nanos(summary.least_nanos), " .. ", format_nanos(summary.most_nanos))});
  }
  std::array<int, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], static_cast<int>(row[column].size()));
  }
  std::string text = profile.summary();
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += concat(column == 0 ? "\n" : "  ", column < text_columns ? std::left : std::right,
                     std::setw(widths[column]), row[column]);
    }
  }
  if (profile.sites.size() > most_rows)
    text += concat("\n... and ", profile.sites.size() - most_rows, " more");
  for (const std::string& advice : profile.advice) text += '\n' + advice;
  return text;
}

void write_profile_json(std::ostream& out, const Profile& profile) {
  out << R"({"format_version": )" << format_version << R"(, "pes": )" << profile.pes
      << R"(, "recorded_pes": )" << profile.recorded_pes << R"(, "finished": )" << std::boolalpha
      << profile.finished << R"(, "ns": )" << profile.nanos << R"(, "ns_in_calls": )"
      << profile.nanos_in_calls << ",\n \"advice\": ";
  write_list(out, profile.advice, ",\n  ",
             [&](const std::string& text) { out << json_string(text); });
  out << ",\n \"sites\": ";
  write_list(out, profile.sites, ",\n  ", [&](const SiteSummary& summary) {
    const SiteRecord& site = summary.site;
    out << R"({"site": )" << json_string(site.place) << R"(, "file": )" << json_string(site.file)
        << R"(, "routine": )" << json_string(site.routine) << R"(, "calls": )" << site.counts.calls
        << R"(, "fabric_calls": )" << site.counts.fabric_calls << R"(, "bytes": )"
        << site.counts.bytes << R"(, "ns": )" << site.counts.nanos << R"(, "pes": )" << summary.pes
        << R"(, "least_ns": )" << summary.least_nanos << R"(, "most_ns": )" << summary.most_nanos
        << R"(, "slowest_pe": )" << summary.slowest_pe << '}';
  });
  out << ",\n \"sizes\": ";
  write_list(out, profile.sizes, ",", [&](std::uint64_t count) { out << count; });
  out << ",\n \"awaited\": ";
  write_list(out, profile.delays, ", ", [&](const Delay& delay) {
    out << R"({"pe": )" << delay.pe << R"(, "ns": )" << delay.nanos << '}';
  });
  out << ",\n \"pes_per_group\": " << pes_per_group(profile.pes);
  write_matrix(out, "traffic_calls", profile, &Traffic::calls);
  write_matrix(out, "traffic_bytes", profile, &Traffic::bytes);
  write_matrix(out, "barrier_wait_ns", profile, &Traffic::nanos_waited);
  out << "}\n";
}

}  // namespace twill::observe
