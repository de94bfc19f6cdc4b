#include "observe/profile.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <map>
#include <tuple>

#include "base/text.h"

namespace twill::observe {
namespace {

constexpr std::size_t most_awaited = 8;
// Advice is given only about what takes this share of the time.
constexpr double notable_share = 0.1;

void add(Counts& sum, const Counts& more) {
  sum.calls += more.calls;
  sum.fabric_calls += more.fabric_calls;
  sum.bytes += more.bytes;
  sum.nanos += more.nanos;
}

// The threads of a PE, and the copies that a compiler makes of a line, count as one site.
std::vector<SiteSummary> summarize_sites(std::span<const Record> records) {
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, SiteSummary> all;
  for (const Record& record : records) {
    std::map<SiteSummary*, std::uint64_t> nanos_here;
    for (const SiteRecord& site : record.sites) {
      SiteSummary& summary = all[{site.routine, site.place, site.file}];
      if (summary.site.routine.empty()) {
        summary.site = site;
      } else {
        add(summary.site.counts, site.counts);
      }
      nanos_here[&summary] += site.counts.nanos;
    }
    for (const auto& [summary, nanos] : nanos_here) {
      const bool is_first = summary->pes++ == 0;
      if (is_first || nanos < summary->least_nanos) summary->least_nanos = nanos;
      if (is_first || nanos > summary->most_nanos) summary->slowest_pe = record.pe;
      summary->most_nanos = std::max(summary->most_nanos, nanos);
    }
  }
  std::vector<SiteSummary> sites;
  sites.reserve(all.size());
  for (auto& [key, summary] : all) sites.push_back(std::move(summary));
  std::ranges::stable_sort(sites, std::greater{},
                           [](const SiteSummary& summary) { return summary.site.counts.nanos; });
  return sites;
}

std::string advice_for(const SiteRecord& site, double share, std::uint64_t fabric_transfers) {
  const auto [calls, fabric_calls, bytes, nanos] = site.counts;
  if (share < notable_share || calls < 1000) return {};
  const auto say = [&site, share, calls = calls](const char* what, const char* remedy) {
    return concat(site.place, " made ", format_count(calls), ' ', what, ", ", format_share(share),
                  " of the time; ", remedy, '.');
  };
  const bool are_round_trips =
      site.is_blocking && fabric_calls >= calls / 4 && bytes / calls <= 1024;
  if (site.kind == Kind::get && are_round_trips)
    return say("blocking gets", "_nbi gets and one quiet would be batched");
  if (site.kind == Kind::fetch && are_round_trips)
    return say("blocking atomics", "_nbi atomics, or ones that do not fetch, would be batched");
  if (site.kind == Kind::quiet && fabric_transfers >= calls / 4 && fabric_transfers <= 2 * calls) {
    return say("quiets with few transfers between them",
               "one quiet after many would let those be batched");
  }
  if (site.kind == Kind::lock)
    return say("requests for a lock", "an atomic would take one trip, and wait for nobody");
  return {};
}

std::vector<std::string> advise(const Profile& profile) {
  std::uint64_t fabric_transfers = 0;
  for (const SiteSummary& summary : profile.sites)
    fabric_transfers += summary.site.counts.fabric_calls;
  std::vector<std::string> advice;
  for (const SiteSummary& summary : profile.sites) {
    std::string text =
        advice_for(summary.site, profile.share(summary.site.counts.nanos), fabric_transfers);
    if (!text.empty()) advice.push_back(std::move(text));
  }
  std::uint64_t waited = 0;
  for (const std::vector<Traffic>& row : profile.traffic) {
    for (const Traffic& cell : row) waited += cell.nanos_waited;
  }
  if (profile.delays.empty()) return advice;
  const auto [pe, nanos] = profile.delays.front();
  if (profile.share(nanos) >= notable_share && nanos >= waited / 4 * 3) {
    advice.push_back(concat("The others waited at barriers for PE ", pe, ", ",
                            format_share(profile.share(nanos)),
                            " of the time; it has more work, or a slower core."));
  }
  return advice;
}

}  // namespace

Profile::Profile(int job_size, std::span<const Record> records, bool job_finished)
    : pes(job_size),
      recorded_pes(static_cast<int>(records.size())),
      finished(job_finished),
      sites(summarize_sites(records)) {
  const int per_group = pes_per_group(pes);
  const auto groups = static_cast<std::size_t>((pes + per_group - 1) / per_group);
  traffic.assign(groups, std::vector<Traffic>(groups));
  std::map<std::int64_t, std::uint64_t> waited_for;
  for (const Record& record : records) {
    nanos += record.nanos;
    for (std::size_t size = 0; size < size_classes; ++size) sizes[size] += record.sizes[size];
    std::vector<Traffic>& row = traffic.at(static_cast<std::size_t>(record.pe / per_group));
    for (std::size_t group = 0; group < record.traffic.size(); ++group)
      row.at(group) += record.traffic[group];
    for (const Delay& delay : record.delays) waited_for[delay.pe] += delay.nanos;
  }
  for (const SiteSummary& summary : sites) nanos_in_calls += summary.site.counts.nanos;
  for (const auto& [pe, waited] : waited_for) delays.push_back({pe, waited});
  std::ranges::stable_sort(delays, std::greater{}, &Delay::nanos);
  delays.resize(std::min(delays.size(), most_awaited));
  advice = advise(*this);
}

std::string Profile::summary() const {
  return concat(
      finished ? "" : "The job ended early. ",
      recorded_pes == pes ? "" : format_count(static_cast<unsigned>(recorded_pes)) + " of ",
      format_count(static_cast<unsigned>(pes)), pes == 1 ? " PE" : " PEs", " ran for ",
      format_nanos(nanos / static_cast<unsigned>(std::max(recorded_pes, 1))), ", and spent ",
      format_share(share(nanos_in_calls)), " of that in OpenSHMEM calls.");
}

std::string format_count(std::uint64_t count) {
  return count < 1000
             ? std::to_string(count)
             : format_count(count / 1000) + ',' + std::to_string(count % 1000 + 1000).substr(1);
}

std::string format_nanos(std::uint64_t nanos) {
  auto value = static_cast<double>(nanos);
  for (const char* const unit : {" ns", " us", " ms", " s"}) {
    if (value < 999.5) return concat(std::setprecision(3), value, unit);
    value /= 1000;
  }
  return format_count(nanos / 1'000'000'000) + " s";
}

std::string format_share(double share) { return concat(std::lround(100 * share), '%'); }

}  // namespace twill::observe
