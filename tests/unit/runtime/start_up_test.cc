#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cmath>
#include <iostream>

#include "runtime/agreement.h"
#include "runtime/offers.h"
#include "shm/node.h"
#include "simulated_start.h"

// Null unless a sanitizer has replaced malloc.
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace twill::runtime {
namespace {

using bootstrap::Bytes;
using bootstrap::Subtree;
using fabric::HostOffer;
using Pe = SimulatedStart::Pe;
using HostOf = SimulatedStart::HostOf;

// As long as one with seven regions, an address and a secret.
using NetworkCard = std::array<int, 40>;

template <typename RecordOf>
Bytes records_of(Subtree pes, const RecordOf& record_of) {
  const std::size_t size = sizeof record_of(0);
  Bytes bytes(size * static_cast<std::size_t>(pes.size));
  for (int index = 0; index < pes.size; ++index) {
    const auto record = record_of(pes.root + index);
    std::memcpy(&bytes[size * static_cast<std::size_t>(index)], &record, size);
  }
  return bytes;
}

NetworkCard network_card_of(int pe) { return {pe}; }

HostOffer offer_of(int pe, const HostOf& host_of) {
  HostOffer offer;
  offer.pe = pe;
  offer.network_stack = static_cast<std::uint64_t>(host_of(pe));
  return offer;
}

Bytes distinct_offers_of(Subtree pes, const HostOf& host_of) {
  std::set<int> hosts;
  std::vector<int> firsts;
  for (int pe = pes.root; pe < pes.root + pes.size; ++pe) {
    if (hosts.insert(host_of(pe)).second) firsts.push_back(pe);
  }
  return records_of({0, static_cast<int>(firsts.size())}, [&](int index) {
    return offer_of(firsts[static_cast<unsigned>(index)], host_of);
  });
}

struct Tables {
  HostTables store;
  JobMap job_map;
  std::optional<Offers> offers;
  SharedBytes cards;
};

// The exchanges of open_paths that carry more than a few words.
std::unique_ptr<Tables> start(SimulatedStart& job, Pe& pe, const HostOf& host_of) {
  auto tables = std::make_unique<Tables>();
  pe.expect_gather([&](Subtree pes) {
    return records_of(pes, std::bind_front(&SimulatedStart::card_of, &job));
  });
  meet_job(pe, job.card_of(pe.rank()), "", pe.file_opener(), tables->store, tables->job_map);
  pe.expect_gather([&](Subtree pes) { return distinct_offers_of(pes, host_of); });
  tables->offers.emplace(pe, tables->store, offer_of(pe.rank(), host_of));
  pe.expect_gather([](Subtree pes) { return records_of(pes, network_card_of); }, 1);
  tables->cards = tables->store.cards_of_all_pes(pe, [&] {
    return records_of({pe.rank(), 1}, network_card_of);
  });
  return tables;
}

void check(const Tables& tables, int me, int size, const HostOf& host_of) {
  const NodeMap& hosts = tables.job_map.hosts;
  const std::span offers = tables.offers->distinct();
  ASSERT_EQ(hosts.pes(), size);
  ASSERT_EQ(offers.size(), hosts.nodes());
  ASSERT_EQ(std::ssize(tables.cards.as<NetworkCard>()), size);
  std::vector<int> neighbours;
  int wrong = 0;
  for (int pe = 0; pe < size; ++pe) {
    const NodeMap::Place place = hosts.place_of(pe);
    const std::span there = hosts.pes_on(place.node);
    if (host_of(pe) == host_of(me)) neighbours.push_back(pe);
    if (there[place.local] != pe || offers[place.node].pe != there.front() ||
        offers[place.node].network_stack != static_cast<std::uint64_t>(host_of(pe)) ||
        tables.cards.as<NetworkCard>()[static_cast<unsigned>(pe)].front() != pe) {
      ++wrong;
    }
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(tables.job_map.neighbours, neighbours);
  EXPECT_EQ(neighbours.at(tables.job_map.rank_on_host), me);
  EXPECT_EQ(tables.offers->own_index(), hosts.place_of(me).node);
}

std::size_t allocated_bytes() {
  if (__sanitizer_get_current_allocated_bytes != nullptr)
    return __sanitizer_get_current_allocated_bytes();
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

std::size_t bytes_freed_with(std::unique_ptr<Tables> tables) {
  const std::size_t before = allocated_bytes();
  tables.reset();
  return before - allocated_bytes();
}

std::size_t resident_bytes(std::span<std::byte* const> table) {
  std::vector<unsigned char> pages(round_up(table.size_bytes(), page_size()) / page_size());
  EXPECT_EQ(mincore(const_cast<std::byte**>(table.data()), table.size_bytes(), pages.data()), 0);
  return page_size() * static_cast<std::size_t>(std::ranges::count(pages, 1));
}

// Of the tables by PE that the fast path reads, once all neighbours are mapped.
std::size_t bytes_of_pointers(int job_size, std::span<const int> neighbours) {
  std::array<std::byte, 8> globals{};
  const StaticData data{{globals}, {}, {}};
  shm::Node node(neighbours.front(), job_size, 0, 0, true, data);
  for (const int pe : neighbours.subspan(1)) node.map_peer(pe, node.file(), node.file(), {});
  return resident_bytes(node.heaps()) + resident_bytes(node.globals());
}

TEST(StartUp, EveryPeGetsTheTablesInAnyLayoutWithOrWithoutSharedMemory) {
  constexpr int size = 45;
  const std::array<HostOf, 5> layouts{[](int pe) { return pe / 8; }, [](int pe) { return pe % 7; },
                                      [](int pe) { return pe * pe % 11; },
                                      [](int pe) { return pe; }, [](int /*pe*/) { return 0; }};
  for (const HostOf& host_of : layouts) {
    for (const bool one_host_fails : {false, true}) {
      SimulatedStart job(size, host_of);
      if (one_host_fails) job.deny_file_to(3);
      job.run([&](Pe& pe) { check(*start(job, pe, host_of), pe.rank(), size, host_of); });
    }
  }
}

TEST(StartUp, TablesThatOverflowTheFileGoToEachPeAndSpoilNoOthers) {
  constexpr int size = 6;
  const HostOf host_of = [](int pe) { return pe / 3; };
  SimulatedStart job(size, host_of);
  job.run([&](Pe& pe) {
    const auto tables = start(job, pe, host_of);
    const auto card_of = [](int rank) { return std::array<int, 200>{rank}; };
    std::vector<SharedBytes> rounds(4);
    for (SharedBytes& round : rounds)
      round = tables->store.allgather(pe, bootstrap::bytes_of(card_of(pe.rank())));
    const Bytes expected = records_of({0, size}, card_of);
    rounds.push_back(tables->store.publish(pe, pe.rank() == 0 ? expected : Bytes()));
    for (const SharedBytes& round : rounds)
      EXPECT_TRUE(std::ranges::equal(round.bytes(), expected));
    check(*tables, pe.rank(), size, host_of);
  });
}

TEST(StartUp, AnOfferThatDiffersWithinAHostKeepsItsPe) {
  SimulatedStart job(9, [](int /*pe*/) { return 0; });
  job.run([](Pe& pe) {
    HostTables tables;
    HostOffer mine;
    const bool differs = pe.rank() == 4 || pe.rank() == 7;
    mine.provider.front() = differs ? 'v' : 't';
    const Offers offers(pe, tables, mine);
    ASSERT_EQ(offers.distinct().size(), 2U);
    EXPECT_EQ(offers.distinct().back().pe, 4);
    EXPECT_EQ(offers.own_index(), differs ? 1 : 0);
  });
}

TEST(StartUp, AllPesLearnTheFirstToFailAndTheFirstToDiffer) {
  static constexpr int size = 11;
  SimulatedStart job(size, [](int /*pe*/) { return 0; });
  job.run([](Pe& pe) {
    for (int first = 1; first <= size; ++first) {
      const bool is_odd_one = pe.rank() >= first && (pe.rank() - first) % 3 != 2;
      auto all = Comparison<std::int64_t>::of(pe.rank(), is_odd_one ? pe.rank() : -1);
      const auto step = [&] {
        if (is_odd_one) throw Error("mine");
      };
      const Attempt attempt = attempt_on_all_pes(pe, step, all, Comparison<std::int64_t>::merge);
      EXPECT_EQ(attempt.first_failed.value_or(size), first);
      EXPECT_EQ(attempt.cause, is_odd_one ? "mine" : "");
      EXPECT_EQ(all.dissenter().value_or(size), first);
      EXPECT_EQ(all.first, -1);
      EXPECT_EQ(all.other, first < size ? first : 0);
    }
  });
}

constexpr int large_size = 100'000;
constexpr int large_hosts = 1'000;
int host_in_runs(int pe) { return pe / (large_size / large_hosts); }

// By host, how often a table enters it from another.
std::map<int, int> count_entries(int size, const HostOf& host_of) {
  std::vector<JobCard> cards(static_cast<std::size_t>(size));
  for (int pe = 0; pe < size; ++pe)
    cards[static_cast<unsigned>(pe)].host = static_cast<std::uint64_t>(host_of(pe));
  const std::vector<Seat> seats = assign_seats(cards).seats;
  std::map<int, int> entries{{host_of(0), 1}};
  for (int pe = 1; pe < size; ++pe) {
    if (!seats[static_cast<unsigned>(pe)].to_keepers.reaches_me) continue;
    if (host_of(bootstrap::tree_position(pe, size).parent.value_or(0)) != host_of(pe))
      ++entries[host_of(pe)];
  }
  return entries;
}

TEST(StartUp, ATableEntersEachRunOfRanksOnce) {
  const HostOf unequal = [](int pe) { return static_cast<int>(std::sqrt(pe)); };
  for (const auto& [size, host_of] :
       {std::pair{large_size, HostOf(host_in_runs)}, {999, unequal}}) {
    const std::map<int, int> entries = count_entries(size, host_of);
    EXPECT_EQ(std::ssize(entries), host_of(size - 1) + 1);
    for (const auto& [host, times] : entries) EXPECT_EQ(times, 1) << "host " << host;
  }
}

TEST(StartUp, WithRanksDealtInTurnATableEntersAHostUnderTwiceOnAverage) {
  int total = 0;
  int most = 0;
  for (const auto& [host, times] :
       count_entries(large_size, [](int pe) { return pe % large_hosts; })) {
    total += times;
    most = std::max(most, times);
  }
  std::cout << total << " entries into all hosts, and at most " << most << " into one\n";
  EXPECT_GE(total, large_hosts);
  EXPECT_LT(total, 2 * large_hosts);
}

// Host 0 has the root, host 500 the PE above half of the tree, and host 777 is like most.
TEST(StartUp, OfAHundredThousandPesAHostReceivesTheDataOnceAndAPeHoldsUnderAMebibyte) {
  const std::set<int> hosts{0, 500, 777};
  SimulatedStart job(large_size, host_in_runs, hosts);
  std::vector<std::unique_ptr<Tables>> tables(large_size);
  job.run([&](Pe& pe) { tables[static_cast<unsigned>(pe.rank())] = start(job, pe, host_in_runs); });

  const std::size_t in_tables =
      (sizeof(NodeMap::Place) + sizeof(int) + sizeof(NetworkCard)) * large_size +
      sizeof(HostOffer) * large_hosts;
  const std::size_t all_data = in_tables + (sizeof(JobCard) + sizeof(Seat)) * large_size;
  for (const int host : hosts) {
    const std::vector<int> pes = tables[static_cast<unsigned>(host * 100)]->job_map.neighbours;
    check(*tables[static_cast<unsigned>(pes[50])], pes[50], large_size, host_in_runs);
    std::vector<std::size_t> received;
    std::size_t most_held = 0;
    for (const int pe : pes) {
      received.push_back(job.received_by_pe(pe));
      most_held =
          std::max(most_held, bytes_freed_with(std::move(tables[static_cast<unsigned>(pe)])));
    }
    most_held += bytes_of_pointers(large_size, pes);
    std::ranges::sort(received);
    const SimulatedStart::Traffic traffic = job.received_by_host(host);
    std::cout << "host " << host << " receives " << traffic.from_other_hosts << " bytes and passes "
              << traffic.from_own_host << " within; its median PE receives " << received[50]
              << "; a PE holds at most " << most_held << '\n';
    EXPECT_GT(traffic.from_other_hosts, in_tables * 9 / 10);
    EXPECT_LT(traffic.from_other_hosts, all_data);
    EXPECT_LT(received[50], 4U << 10);
    EXPECT_LT(most_held, 64U << 10);
  }
}

TEST(StartUp, InterleavedRanksAlsoLeaveAPeUnderAMebibyteOfPointers) {
  if (page_size() > 4096) GTEST_SKIP() << "each neighbour takes a page, and these are large";
  std::vector<int> neighbours;
  for (int pe = 7; pe < large_size; pe += large_hosts) neighbours.push_back(pe);
  EXPECT_EQ(bytes_of_pointers(large_size, neighbours), 2 * neighbours.size() * page_size());
}

}  // namespace
}  // namespace twill::runtime
