#include "runtime/job_map.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "simulated_start.h"

namespace twill::runtime {
namespace {

// Each host is a machine with 1,200 bytes of memory, and each PE has cores of its own.
std::vector<JobCard> cards_on(const std::vector<std::uint64_t>& hosts) {
  std::vector<JobCard> cards;
  for (const std::uint64_t host : hosts) {
    JobCard& card = cards.emplace_back();
    card.machine = card.host = host;
    card.memory = 1200;
    card.cpu_set = card.invitation.name = cards.size() - 1;
  }
  return cards;
}

JobMap seen_by(std::size_t pe, const std::vector<JobCard>& cards) {
  const auto host_of = [&](int rank) {
    return static_cast<int>(cards[static_cast<unsigned>(rank)].host);
  };
  SimulatedStart job(static_cast<int>(cards.size()), host_of);
  std::vector<JobMap> job_maps(cards.size());
  job.run([&](SimulatedStart::Pe& each) {
    const auto rank = static_cast<std::size_t>(each.rank());
    HostTables tables;
    meet_job(each, cards[rank], "", each.file_opener(), tables, job_maps[rank]);
  });
  return job_maps[pe];
}

TEST(JobMaps, GroupPesByHostInAnyOrder) {
  const JobMap job_map = seen_by(3, cards_on({7, 5, 7, 5, 9, 5}));
  std::vector<int> first_of_host(6);
  for (int pe = 0; int& first : first_of_host)
    first = job_map.hosts.pes_on(job_map.hosts.place_of(pe++).node).front();
  EXPECT_EQ(first_of_host, (std::vector{0, 1, 0, 1, 4, 1}));
  EXPECT_EQ(job_map.neighbours, (std::vector{1, 3, 5}));
  EXPECT_EQ(job_map.rank_on_host, 1U);
  EXPECT_EQ(job_map.invitation.name, 1U);
  EXPECT_FALSE(job_map.single_host);
  EXPECT_TRUE(seen_by(0, cards_on({7, 7})).single_host);
  EXPECT_TRUE(seen_by(0, cards_on({7, 5, 5})).hosts_are_shared);
  EXPECT_FALSE(seen_by(0, cards_on({7, 5})).hosts_are_shared);
}

TEST(JobMaps, TheFullestMachineSetsEveryPesShareOfMemory) {
  std::vector<JobCard> cards = cards_on({1, 2, 2, 3});
  EXPECT_EQ(seen_by(0, cards).memory_share, 300U);
  cards[3].machine = 2;  // A container.
  EXPECT_EQ(seen_by(0, cards).memory_share, 200U);
}

TEST(JobMaps, OnlyAMachineWithMorePesThanCoresIsCrowded) {
  const auto cores = static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN));
  std::vector<std::uint64_t> hosts(cores, 1);
  hosts.resize(2 * cores + 1, 2);
  EXPECT_FALSE(seen_by(0, cards_on(hosts)).crowded);
  EXPECT_TRUE(seen_by(cores, cards_on(hosts)).crowded);
}

TEST(JobMaps, PrivateGlobalsMatterOnlyOnASharedHost) {
  std::vector<JobCard> cards = cards_on({1, 2, 2});
  cards[0].globals = GlobalsSharing::refused;
  EXPECT_EQ(seen_by(0, cards).globals, GlobalsSharing::shared);
  cards[1].globals = GlobalsSharing::has_threads;
  EXPECT_EQ(seen_by(0, cards).globals, GlobalsSharing::has_threads);
}

TEST(JobMaps, APeThatFailedIsNamedBeforeOneThatDiffers) {
  std::vector<JobCard> cards = cards_on({1, 1, 2, 2, 2});
  EXPECT_EQ(assign_seats(cards).facts.first_misfit, -1);
  cards[1].heap_size = cards[2].heap_size = 4096;
  EXPECT_EQ(assign_seats(cards).facts.first_misfit, 1);
  cards[3].failed = cards[4].failed = true;
  EXPECT_EQ(assign_seats(cards).facts.first_misfit, 3);
}

TEST(JobMaps, PesMustAgreeOnTheirHeapsButNotOnTheirPrograms) {
  JobCard first{};
  JobCard other{};
  other.program = 1;
  EXPECT_EQ(describe_difference(first, other), "");
  other.heap_kind = HeapKind::cuda;
  EXPECT_TRUE(describe_difference(first, other).starts_with(" differ in SHMEM_HEAP_KIND."));
  first.heap_size = JobCard::unset;
  other.heap_size = 4096;
  EXPECT_EQ(describe_difference(first, other),
            " have different heap sizes: SHMEM_SYMMETRIC_SIZE is unset and 4096 bytes.\n"
            "Give all PEs the same value.");
}

}  // namespace
}  // namespace twill::runtime
