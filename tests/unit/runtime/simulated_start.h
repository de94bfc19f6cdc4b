// Start-up's own code, run on threads for a sample of a job's PEs, or for all of them.
//
// A sample holds the ancestors of each of its PEs, so what is missing is whole subtrees. Those only
// have to send: what the test has them gather, or else what a leaf of the sample has sent in the
// same exchange.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "runtime/job_map.h"

namespace twill::runtime {

class SimulatedStart {
 public:
  using HostOf = std::function<int(int pe)>;
  using SubtreeData = std::function<bootstrap::Bytes(bootstrap::Subtree)>;

  struct Traffic {
    std::size_t from_other_hosts = 0;
    std::size_t from_own_host = 0;
  };

  class Pe;

  // The sample is the PEs of `sampled_hosts` and those on which they depend; with none, all PEs.
  SimulatedStart(int size, HostOf host_of, const std::set<int>& sampled_hosts = {});

  JobCard card_of(int pe) const;
  void deny_file_to(int host) { host_without_file_ = host; }
  void run(const std::function<void(Pe&)>& program);

  // In bytes.
  Traffic received_by_host(int host) const;
  std::size_t received_by_pe(int pe) const { return received_by_pe_.at(pe); }

 private:
  struct Inbox {
    std::map<int, std::deque<bootstrap::Bytes>> by_sender;
    std::condition_variable changed;
  };

  UniqueFd open_file(int pe, std::size_t size);
  void post(int from, int to, std::span<const std::byte> data);
  bootstrap::Bytes take(int from, int to);
  bootstrap::Bytes sent_by_leaf(std::size_t exchange);
  void count(int from, int to, std::size_t bytes);

  int size_;
  HostOf host_of_;
  std::set<int> sample_;
  int leaf_ = 0;
  std::optional<int> host_without_file_;
  std::mutex mutex_;  // Guards the rest.
  std::map<int, Inbox> inboxes_;
  std::vector<bootstrap::Bytes> leaf_messages_;
  std::condition_variable leaf_has_sent_;
  std::map<int, UniqueFd> files_;
  std::map<int, Traffic> received_by_host_;
  std::map<int, std::size_t> received_by_pe_;
};

class SimulatedStart::Pe final : public bootstrap::Job, private bootstrap::Edges {
 public:
  Pe(SimulatedStart& start, int rank) : Edges(rank, start.size_), start_(start) {}

  HostTables::OpenFile file_opener() const;
  // What missing subtrees send in the exchange after the next `skipped` ones.
  void expect_gather(SubtreeData data, std::size_t skipped = 0);

  int rank() const override { return position().own.root; }
  int size() const override { return job_size(); }
  std::string_view launcher() const override { return "simulated"; }
  Edges& edges() override { return *this; }
  void set_cut_off_limit(std::chrono::duration<double> /*limit*/) override {}
  std::optional<int> lost_pe() override { return std::nullopt; }
  void abort(int /*status*/) override {}
  void set_initialized(bool /*initialized*/) override {}

 private:
  void send(int pe, std::span<const std::byte> data) override;
  bootstrap::Bytes receive(int pe, std::optional<std::size_t> size,
                           const bootstrap::Idle& idle) override;
  void flush(const bootstrap::Idle& /*idle*/) override {}

  SimulatedStart& start_;
  std::map<int, std::size_t> exchanges_by_missing_child_;
  std::map<std::size_t, SubtreeData> gathers_;  // By exchange.
};

}  // namespace twill::runtime
