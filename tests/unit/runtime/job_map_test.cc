#include "runtime/job_map.h"

#include <gtest/gtest.h>
#include <unistd.h>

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
  JobMap job_map;
  find_hosts(job_map, cards, pe);
  return job_map;
}

TEST(JobMaps, GroupPesByHostInAnyOrder) {
  const JobMap job_map = seen_by(3, cards_on({7, 5, 7, 5, 9, 5}));
  EXPECT_EQ(job_map.host_of, (std::vector{0, 1, 0, 1, 4, 1}));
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
