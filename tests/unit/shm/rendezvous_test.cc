#include "shm/rendezvous.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <map>
#include <thread>

#include "memory/memory_file.h"

namespace twill::shm {
namespace {

using Invitation = Rendezvous::Invitation;
// By member, the sizes of its files, which tell them apart.
using Received = std::map<std::size_t, std::vector<off_t>>;

Received meet(Rendezvous& mine, const Invitation& first, std::size_t member, std::size_t members) {
  const UniqueFd heap = create_memory_file("heap", 100 + member);
  const UniqueFd globals = create_memory_file("globals", 200 + member);
  Received received;
  mine.exchange(first, member, members, std::array{heap.get(), globals.get()},
                [&](std::size_t other, std::span<const int> files) {
                  for (const int file : files) {
                    struct stat status {};
                    EXPECT_EQ(fstat(file, &status), 0);
                    received[other].push_back(status.st_size);
                  }
                });
  return received;
}

Received join(const Invitation& first, std::size_t member, std::size_t members) {
  Rendezvous mine;
  return meet(mine, first, member, members);
}

TEST(Rendezvouses, EveryMemberGetsEveryOthersFiles) {
  constexpr std::size_t members = 4;
  std::array<Rendezvous, members> ends;
  const Invitation invitation = ends[0].invitation();
  std::array<Received, members> received;
  std::array<std::thread, members> threads;
  for (std::size_t member = 0; member < members; ++member) {
    threads[member] = std::thread(
        [&, member] { received[member] = meet(ends[member], invitation, member, members); });
  }
  for (std::size_t member = 0; member < members; ++member) {
    threads[member].join();
    Received others{{0, {100, 200}}, {1, {101, 201}}, {2, {102, 202}}, {3, {103, 203}}};
    others.erase(member);
    EXPECT_EQ(received[member], others);
  }
}

TEST(Rendezvouses, TheFirstMembersFileOrItsLackReachesAllAndAnExchangeMayFollow) {
  Rendezvous first;
  const Invitation invitation = first.invitation();
  const auto ask = [&](const Invitation& given) { return Rendezvous().hand_out(given, 1, 2, {}); };
  std::thread host([&] {
    EXPECT_THROW(first.hand_out(invitation, 0, 2, {}), Error);
    EXPECT_TRUE(first.hand_out(invitation, 0, 2, create_memory_file("tables", 77)));
    EXPECT_EQ(meet(first, invitation, 0, 2).size(), 1U);
  });
  EXPECT_THROW(ask(invitation), Error);
  EXPECT_THROW(ask({invitation.name, {}}), Error);
  struct stat status {};
  EXPECT_EQ(fstat(ask(invitation).get(), &status), 0);
  EXPECT_EQ(status.st_size, 77);
  EXPECT_EQ(join(invitation, 1, 2).size(), 1U);
  host.join();
}

TEST(Rendezvouses, AWrongSecretOrNumberGetsNothingAndHindersNobody) {
  Rendezvous first;
  const Invitation invitation = first.invitation();
  std::thread host([&] { EXPECT_EQ(meet(first, invitation, 0, 2), (Received{{1, {101, 201}}})); });
  for (const std::size_t word : {0U, 1U}) {
    Invitation wrong = invitation;
    wrong.secret[word] ^= 1;
    EXPECT_THROW(join(wrong, 1, 2), Error);
  }
  EXPECT_THROW(join(invitation, 2, 3), Error);
  EXPECT_EQ(join(invitation, 1, 2), (Received{{0, {100, 200}}}));
  host.join();
}

TEST(Rendezvouses, AFirstMemberThatIsGoneIsAnError) {
  const Invitation stale = Rendezvous().invitation();
  EXPECT_THROW(join(stale, 1, 2), Error);
  EXPECT_NE(Rendezvous().invitation().secret, stale.secret);
}

}  // namespace
}  // namespace twill::shm
