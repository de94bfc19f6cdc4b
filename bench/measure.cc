#include "measure.h"

#include <shmemx.h>

#include <algorithm>
#include <chrono>
#include <vector>

namespace twill::bench {
namespace {

constexpr std::size_t fewest_samples = 3;
constexpr std::size_t most_samples = std::size_t{1} << 22;

// PE 0's clock decides how long every PE goes on.
std::size_t from_first_pe(std::size_t value) {
  static std::size_t shared;
  shared = value;
  shmem_barrier_all();
  value = shmem_size_g(&shared, 0);
  shmem_barrier_all();
  return value;
}

double time_run(const Workload& workload, std::size_t operations) {
  const auto start = std::chrono::steady_clock::now();
  workload.run(operations);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void reset(const Workload& workload) {
  shmem_barrier_all();
  workload.reset();
  shmem_barrier_all();
}

// Takes the faster of two runs, since the first opens connections and touches pages.
std::size_t warm_up(const Workload& workload) {
  for (std::size_t operations = workload.pace.least_operations;; operations *= 2) {
    const double seconds = std::min(time_run(workload, operations), time_run(workload, operations));
    if (from_first_pe(seconds >= workload.pace.least_seconds ? 1 : 0) == 1) return operations;
  }
}

// In rounds that at most double the count, so that a slowing machine cannot overrun by much.
std::vector<double> take_samples(const Workload& workload, std::size_t operations, double budget) {
  std::vector<double> samples;
  double spent = 0;
  for (std::size_t round = fewest_samples; round > 0;) {
    samples.reserve(samples.size() + round);
    for (; round > 0; --round) spent += samples.emplace_back(time_run(workload, operations));
    const double growth = spent * 2 < budget ? 1 : std::max(budget / spent - 1, 0.0);
    const auto wanted = static_cast<std::size_t>(growth * static_cast<double>(samples.size()));
    round = from_first_pe(std::min(wanted, most_samples - samples.size()));
  }
  return samples;
}

std::vector<Count> read_counters(const Session& session) {
  std::vector<Count> counts;
  if (!session.settings.shows_counters) return counts;
  std::uint64_t value = 0;
  while (const char* const name = shmemx_counter(static_cast<int>(counts.size()), &value))
    counts.push_back({name, value});
  return counts;
}

}  // namespace

Figures measure(const Session& session, const Workload& workload) {
  reset(workload);
  const std::size_t operations = warm_up(workload);
  reset(workload);
  const std::vector<Count> before = read_counters(session);
  std::vector<double> samples =
      take_samples(workload, operations, session.settings.seconds_per_row);
  std::vector<Count> counts = read_counters(session);
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i].value -= before[i].value;
  workload.check(operations, samples.size());
  // No figure is shown before every PE has passed its check.
  shmem_barrier_all();

  std::sort(samples.begin(), samples.end());
  const auto percentile = [&](std::size_t percent) {
    return samples[(samples.size() * percent + 99) / 100 - 1] / static_cast<double>(operations);
  };
  return {percentile(50), percentile(99), samples.size(), operations, counts};
}

}  // namespace twill::bench
