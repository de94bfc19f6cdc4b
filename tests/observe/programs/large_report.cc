// Writes the profile of 10,000 PEs that all talk to each other, from sites with awkward names.
#include "base/text.h"
#include "observe/escapes.h"
#include "observe/outputs.h"

int main() {
  using namespace twill::observe;
  constexpr int pes = 10'000;
  std::vector<Record> records(pes);
  for (unsigned pe = 0; pe < records.size(); ++pe) {
    Record& record = records[pe];
    record.pe = static_cast<int>(pe);
    record.nanos = 100'000'000'000;
    record.sizes.fill(pe);
    record.delays = {{pe % 100, 1'000'000}};
    for (std::uint64_t group = 0; group < 64; ++group) {
      const std::uint64_t weight = 1 + (group * 157 + pes - pe) % pes;
      record.traffic.push_back({weight, weight << 20, weight * 1000});
    }
    for (unsigned site = pe % 100; site < 1000; site += 100) {
      const std::string name = printable(twill::concat(site, std::string(500, '<'), ".c:1"));
      record.sites.push_back({"shmem_putmem", name, name, Kind::put, true, {9, 9, 99, site}});
    }
  }
  twill::Options options;
  options.profile = "large";
  Outputs(options, pes).write(std::move(records), true);
}
