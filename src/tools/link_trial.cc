#include "tools/link_trial.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "net/wire.h"

namespace twill::tools {
namespace {

constexpr std::size_t least_bytes = 4096;

std::uint64_t token(int pe) { return mix(1, static_cast<std::uint64_t>(pe)); }

}  // namespace

LinkTrial::LinkTrial(fabric::Choice choice, int rank, int size, std::uint64_t heap_bytes)
    : memory_(Mapping::anonymous(std::max<std::size_t>(heap_bytes, least_bytes))),
      choice_(std::move(choice)),
      domain_(choice_, size),
      endpoint_(domain_, fabric::WaitDescriptor::none) {
  region_ = endpoint_.register_memory(memory_.bytes(), fabric::Exposure::remote);
  *word(0) = token(rank);
}

std::string LinkTrial::card() {
  fabric::Bytes card;
  net::add_field(card, net::Field::address, endpoint_.address());
  net::add_field(card, net::Field::inbox, region_.card);
  return {reinterpret_cast<const char*>(card.data()), card.size()};
}

std::uint64_t* LinkTrial::word(std::size_t index) const {
  return reinterpret_cast<std::uint64_t*>(memory_.data()) + index;
}

void LinkTrial::progress() {
  std::array<fabric::Completion, 16> completions{};
  const int count = endpoint_.poll(completions);
  for (const fabric::Completion& completion :
       std::span(completions).first(static_cast<std::size_t>(std::max(count, 0)))) {
    static_cast<Read*>(completion.request)->done = true;
  }
  if (count >= 0) return;
  const fabric::Failure failure = endpoint_.take_failure();
  if (auto* const read = static_cast<Read*>(failure.request)) {
    read->done = true;
    read->failure = failure.cause;
  }
}

std::vector<LinkTrial::Miss> LinkTrial::reach(std::span<const std::string> cards,
                                              std::span<const int> peers, Seconds limit) {
  std::vector<fabric::Target> targets;
  for (const int pe : peers) {
    const auto card = std::as_bytes(std::span(cards[static_cast<std::size_t>(pe)]));
    const auto [base, key] =
        domain_.import_region(net::decode_field(card, net::Field::inbox).value());
    targets.push_back(
        {domain_.add_peer(net::decode_field(card, net::Field::address).value(), pe), base, key});
  }
  reads_.resize(peers.size());
  const auto deadline = std::chrono::steady_clock::now() + limit;
  const auto is_done = [](const Read& read) { return read.done; };
  while (!std::all_of(reads_.begin(), reads_.end(), is_done) &&
         std::chrono::steady_clock::now() < deadline) {
    for (std::size_t i = 0; i < peers.size(); ++i) {
      reads_[i].posted =
          reads_[i].posted ||
          endpoint_.read(targets[i], std::as_writable_bytes(std::span(word(i + 1), 1)),
                         region_.descriptor, reads_[i]);
    }
    progress();
    // RxM connects again on each attempt, so a tight loop would flood a peer that refuses.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::vector<Miss> misses;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    if (!reads_[i].done) {
      misses.push_back({peers[i], concat("no answer within ", limit.count(), " s")});
    } else if (!reads_[i].failure.empty()) {
      misses.push_back({peers[i], reads_[i].failure});
    } else if (*word(i + 1) != token(peers[i])) {
      misses.push_back({peers[i], "another process answered"});
    }
  }
  return misses;
}

std::vector<int> peers_to_try(std::span<const int> hosts, int rank) {
  constexpr std::size_t nearest = 64;
  std::vector<std::vector<int>> members(
      static_cast<std::size_t>(*std::max_element(hosts.begin(), hosts.end())) + 1);
  for (std::size_t pe = 0; pe < hosts.size(); ++pe) {
    members[static_cast<std::size_t>(hosts[pe])].push_back(static_cast<int>(pe));
  }
  if (members.size() == 1) return {(rank + 1) % static_cast<int>(hosts.size())};
  const auto own = static_cast<std::size_t>(hosts[static_cast<std::size_t>(rank)]);
  const auto place = static_cast<std::size_t>(std::count(hosts.begin(), hosts.begin() + rank, own));
  std::vector<int> peers;
  for (std::size_t step = 1; step < members.size(); step += step < nearest ? 1 : step) {
    // The next place rather than the same one, so that links between unlike adapters are tried.
    const std::vector<int>& there = members[(own + step) % members.size()];
    peers.push_back(there[(place + 1) % there.size()]);
  }
  return peers;
}

}  // namespace twill::tools
