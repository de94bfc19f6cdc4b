#include "runtime/paths.h"

#include <numeric>

#include "base/hash.h"
#include "fabric/natives.h"
#include "fabric/pinning.h"
#include "fabric/survey.h"
#include "memory/allocator.h"
#include "memory/memory_file.h"
#include "runtime/agreement.h"
#include "runtime/device_heap.h"

namespace twill::runtime {
namespace {

using bootstrap::Job;

constexpr std::array exposed_segments{SegmentId::heap,      SegmentId::globals,
                                      SegmentId::globals_2, SegmentId::globals_3,
                                      SegmentId::globals_4, SegmentId::relocated_constants,
                                      SegmentId::status};

struct FabricPlan {
  std::optional<fabric::Choice> choice;
  bool pins = false;
};

FabricPlan choose_fabric(Job& job, const JobMap& job_map) {
  const Options& options = job_map.options;
  const auto offers = job.allgather(fabric::survey_host(options));
  struct Card {
    std::array<char, 32> provider;
    bool pins;
  };
  FabricPlan plan;
  const auto cards = on_all_pes(job, [&] {
    fabric::Placement placement;
    placement.rank = job.rank();
    placement.size = job.size();
    placement.rank_on_host = static_cast<int>(job_map.rank_on_host);
    placement.fabric_peers = job.size() - 1;
    placement.single_host = job_map.single_host;
    describe_gpu(job_map, placement);
    plan.choice = fabric::choose(options, offers, placement);
    Card card{{}, plan.choice->pins_memory};
    plan.choice->provider.copy(card.provider.data(), card.provider.size() - 1);
    return card;
  });
  for (std::size_t pe = 0; pe < cards.size(); ++pe) {
    plan.pins = plan.pins || cards[pe].pins;
    if (cards[pe].provider == cards.front().provider) continue;
    fail_together(job, static_cast<int>(pe),
                  concat("PE 0 has the provider ", cards.front().provider.data(), " and PE ", pe,
                         " has ", cards[pe].provider.data(), ".\nGive all PEs the same ",
                         fabric::provider_variable(), "."));
  }
  if (job.rank() == 0) {
    for (const std::string& notice : plan.choice->notices) report(notice);
  }
  return plan;
}

std::size_t heap_size(const JobMap& job_map, bool pinned) {
  constexpr std::uint64_t mebibyte = 1 << 20;
  const Options& options = job_map.options;
  if (options.heap_kind == HeapKind::cuda) return 0;
  if (!options.symmetric_size) {
    return std::min(job_map.memory_share / mebibyte * mebibyte,
                    pinned ? fabric::pinned_default_heap : max_segment_size);
  }
  if (*options.symmetric_size > max_segment_size) {
    const ComparedSizes text{*options.symmetric_size, max_segment_size};
    throw Error(concat(as_spelt("SHMEM_SYMMETRIC_SIZE"), " is ", text(*options.symmetric_size),
                       ", and a heap holds at most ", text(max_segment_size), ".\nLower it."));
  }
  return round_up(*options.symmetric_size, Allocator::granule);
}

// Null on all PEs if a limit keeps any from making the file that its neighbours would map.
std::unique_ptr<shm::Node> make_node(Job& job, const JobMap& job_map, bool pinned) {
  std::unique_ptr<shm::Node> node;
  std::string notice;
  const auto made = on_all_pes(job, [&] {
    const std::size_t size = heap_size(job_map, pinned);
    // A size that the user gave may just hold blocks that are aligned to more than a page.
    const std::size_t skew = job_map.options.symmetric_size ? 0 : shm::socket_buffer_skew;
    const bool shareable = !job_map.options.disable_shm && job_map.neighbours.size() > 1;
    try {
      node = std::make_unique<shm::Node>(job.rank(), job.size(), size, skew, shareable,
                                         job_map.static_data);
    } catch (const FileTooLarge& error) {
      notice = error.notice_for_heap();
    } catch (const Error& error) {
      throw Error(concat("cannot make a heap of ", format_bytes(size), ": ", error.what(),
                         "\nLower ", as_spelt("SHMEM_SYMMETRIC_SIZE"), ", or raise `ulimit -v`."));
    }
    return static_cast<char>(node != nullptr);
  });
  const auto failed = std::find(made.begin(), made.end(), 0);
  if (failed - made.begin() == job.rank()) report(notice);
  return failed == made.end() ? std::move(node) : nullptr;
}

// Returns whether it worked on all hosts.
bool map_neighbours(Job& job, const JobMap& job_map, shm::Rendezvous& rendezvous, shm::Node& node) {
  const bool with_globals = job_map.globals == GlobalsSharing::shared;
  std::vector<int> files{node.file()};
  if (with_globals) files.push_back(shared_globals_file());
  std::string cause;
  const auto map = [&](std::size_t member, std::span<const int> theirs) {
    node.map_peer(job_map.neighbours[member], theirs.front(), with_globals ? theirs.back() : -1,
                  job_map.globals_positions[member]);
  };
  try {
    if (job_map.neighbours.size() > 1) {
      rendezvous.exchange(job_map.invitation, job_map.rank_on_host, job_map.neighbours.size(),
                          files, map);
    }
  } catch (const Error& error) {
    cause = error.what();
  }
  node.close_file();
  const auto worked = job.allgather(static_cast<char>(cause.empty()));
  const auto failed = std::find(worked.begin(), worked.end(), 0);
  if (failed - worked.begin() == job.rank()) {
    report(concat("cannot share memory on this host: ", cause,
                  "\nAll traffic goes by the fabric, which is slower."));
  }
  return failed == worked.end();
}

void open_workers(Job& job, Paths& paths, fabric::Choice choice, bool many_threads) {
  const Options& options = paths.job_map.options;
  const unsigned private_workers = std::min(options.private_workers, choice.most_private_workers);
  const auto routes = paths.are_split()
                          ? std::nullopt
                          : net::NodeRoutes::plan(NodeMap(paths.node_of), *paths.node, job.rank(),
                                                  options.route_threshold);
  fabric::Bytes cards = cards_of_all_pes(job, [&] {
    paths.workers = std::make_unique<comm::Workers>(
        std::move(choice), paths.node->segments(),
        net::Network::Settings{job.rank(), job.size(), many_threads, options.batch,
                               options.ofi_timeout, routes},
        private_workers);
    return paths.workers->first_card(exposed_segments);
  });
  paths.workers->network().add_cards(std::move(cards));
  paths.workers->start_progress_threads();
}

// Whether the fabric might pin the heap, though the user has not given both provider and size.
bool might_pin_unasked(const Options& options) {
  if (options.ofi_provider.empty()) return true;
  const std::string named = fabric::named_provider(options);
  return !options.symmetric_size && fabric::filter_admits(fabric::tcp_provider) &&
         (named == fabric::verbs_provider || !fabric::adapters_of(named).empty());
}

}  // namespace

Paths open_paths(bool many_threads) {
  shm::Rendezvous rendezvous;
  Paths paths;
  paths.job_map = make_job_map(many_threads, rendezvous.invitation());
  JobMap& job_map = paths.job_map;
  Job& job = Job::join();
  FabricPlan plan;
  for (bool& disable_shm = job_map.options.disable_shm;; disable_shm = true) {
    const bool needs_fabric =
        job.size() > 1 && (!job_map.single_host || disable_shm || paths.are_split());
    if (needs_fabric && !plan.choice) plan = choose_fabric(job, job_map);
    paths.node.reset();
    paths.node = make_node(job, job_map, plan.pins);
    if (!paths.node) continue;
    if (disable_shm || !job_map.hosts_are_shared ||
        map_neighbours(job, job_map, rendezvous, *paths.node))
      break;
  }
  static bool told = false;
  if (paths.are_split() && job.rank() == 0 && !std::exchange(told, true)) {
    report(concat("global variables go by the fabric even on a node, which is much slower: ",
                  explain(job_map.globals), ".\n", remedy_for(job_map.globals)));
  }
  paths.node_of = job_map.host_of;
  if (job_map.options.disable_shm) std::iota(paths.node_of.begin(), paths.node_of.end(), 0);
  if (plan.choice) open_workers(job, paths, std::move(*plan.choice), many_threads);
  return paths;
}

void add_fabric(Paths& paths, bool many_threads) {
  Job& job = Job::join();
  JobMap job_map = paths.job_map;
  // An adapter would pin a host heap whose size was chosen on the footing that it costs nothing.
  if (job_map.options.heap_kind == HeapKind::host && might_pin_unasked(job_map.options)) {
    job_map.options.ofi_provider = "tcp;ofi_rxm";
    job_map.options.ofi_domain = job_map.options.ofi_fabric = "";
  }
  open_workers(job, paths, std::move(*choose_fabric(job, job_map).choice), many_threads);
}

}  // namespace twill::runtime
