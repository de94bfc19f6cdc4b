#include "simulated_start.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <thread>

#include "memory/memory_file.h"

namespace twill::runtime {

using bootstrap::Bytes;

SimulatedStart::SimulatedStart(int size, HostOf host_of, const std::set<int>& sampled_hosts)
    : size_(size), host_of_(std::move(host_of)) {
  std::vector<JobCard> cards;
  std::vector<int> needed;
  for (int pe = 0; pe < size; ++pe) {
    cards.push_back(card_of(pe));
    if (sampled_hosts.empty() || sampled_hosts.contains(host_of_(pe))) needed.push_back(pe);
  }
  const std::vector<Seat> seats = assign_seats(cards).seats;
  std::map<int, int> keepers;
  for (int pe = 0; pe < size; ++pe) {
    if (seats[static_cast<unsigned>(pe)].is_keeper) keepers[host_of_(pe)] = pe;
  }
  while (!needed.empty()) {
    const int pe = needed.back();
    needed.pop_back();
    if (!sample_.insert(pe).second) continue;
    const bootstrap::TreePosition at = bootstrap::tree_position(pe, size);
    if (at.children.empty()) leaf_ = pe;
    if (at.parent) needed.push_back(*at.parent);
    needed.push_back(keepers.at(host_of_(pe)));
  }
}

JobCard SimulatedStart::card_of(int pe) const {
  const auto host = static_cast<std::uint64_t>(host_of_(pe));
  return {.machine = host, .host = host, .cpu_set = static_cast<std::uint64_t>(pe)};
}

UniqueFd SimulatedStart::open_file(int pe, std::size_t size) {
  if (host_of_(pe) == host_without_file_) throw Error("no file");
  const std::lock_guard lock(mutex_);
  UniqueFd& file = files_[host_of_(pe)];
  if (!file) file = create_memory_file("tables", size);
  return UniqueFd(dup(file.get()));
}

void SimulatedStart::run(const std::function<void(Pe&)>& program) {
  std::vector<std::thread> threads;
  threads.reserve(sample_.size());
  for (const int rank : sample_) {
    threads.emplace_back([&, rank] {
      Pe pe(*this, rank);
      program(pe);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SimulatedStart::Traffic SimulatedStart::received_by_host(int host) const {
  return received_by_host_.at(host);
}

void SimulatedStart::post(int from, int to, std::span<const std::byte> data) {
  if (!sample_.contains(to)) return;
  const std::lock_guard lock(mutex_);
  inboxes_[to].by_sender[from].emplace_back(data.begin(), data.end());
  inboxes_[to].changed.notify_one();
  if (from != leaf_) return;
  leaf_messages_.emplace_back(data.begin(), data.end());
  leaf_has_sent_.notify_all();
}

Bytes SimulatedStart::take(int from, int to) {
  std::unique_lock lock(mutex_);
  std::deque<Bytes>& queue = inboxes_[to].by_sender[from];
  inboxes_[to].changed.wait(lock, [&] { return !queue.empty(); });
  Bytes data = std::move(queue.front());
  queue.pop_front();
  return data;
}

Bytes SimulatedStart::sent_by_leaf(std::size_t exchange) {
  std::unique_lock lock(mutex_);
  leaf_has_sent_.wait(lock, [&] { return exchange < leaf_messages_.size(); });
  return leaf_messages_[exchange];
}

void SimulatedStart::count(int from, int to, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  Traffic& traffic = received_by_host_[host_of_(to)];
  (host_of_(from) == host_of_(to) ? traffic.from_own_host : traffic.from_other_hosts) += bytes;
  received_by_pe_[to] += bytes;
}

HostTables::OpenFile SimulatedStart::Pe::file_opener() const {
  return [this](const Seat& /*seat*/, std::size_t size) { return start_.open_file(rank(), size); };
}

void SimulatedStart::Pe::expect_gather(SubtreeData data, std::size_t skipped) {
  const auto& counts = exchanges_by_missing_child_;
  gathers_[(counts.empty() ? 0 : counts.begin()->second) + skipped] = std::move(data);
}

void SimulatedStart::Pe::send(int pe, std::span<const std::byte> data) {
  start_.post(rank(), pe, data);
}

Bytes SimulatedStart::Pe::receive(int pe, std::optional<std::size_t> size,
                                  const bootstrap::Idle& /*idle*/) {
  Bytes data;
  if (start_.sample_.contains(pe)) {
    data = start_.take(pe, rank());
  } else if (const std::size_t exchange = exchanges_by_missing_child_[pe]++;
             gathers_.contains(exchange)) {
    data = gathers_[exchange](bootstrap::tree_position(pe, job_size()).own);
  } else {
    data = start_.sent_by_leaf(exchange);
  }
  EXPECT_EQ(data.size(), size.value_or(data.size())) << "from PE " << pe << " to PE " << rank();
  start_.count(pe, rank(), data.size());
  return data;
}

}  // namespace twill::runtime
