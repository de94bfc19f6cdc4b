#include "runtime/job_map.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <exception>
#include <unordered_map>

#include "base/hash.h"
#include "base/system_files.h"
#include "memory/memory_limit.h"
#include "memory/program_image.h"
#include "runtime/agreement.h"
#include "runtime/binaries.h"

namespace twill::runtime {
namespace {

constexpr std::uint64_t unset = JobCard::unset;

struct Cpus {
  std::uint64_t digest = 0;
  long count = sysconf(_SC_NPROCESSORS_ONLN);
};

Cpus allowed_cpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return {};
  return {mix(0, {reinterpret_cast<const char*>(&set), sizeof set}), CPU_COUNT(&set)};
}

JobCard make_card(const Options& options, GlobalsSharing globals, bool many_threads,
                  const shm::Rendezvous::Invitation& invitation) {
  const std::uint64_t machine = mix(0, first_line("/proc/sys/kernel/random/boot_id"));
  // Memory files are passed over a socket whose name is known in one network namespace.
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  return {binary_digest(),
          machine,
          mix(mix(machine, network.st_ino), host_name()),
          allowed_cpus().digest,
          memory_limit(),
          options.symmetric_size.value_or(unset),
          options.device_symmetric_size.value_or(unset),
          invitation,
          options.route_threshold,
          options.heap_kind,
          globals,
          options.disable_shm,
          options.check,
          many_threads};
}

void find_static_data(JobMap& job_map, bootstrap::Job& job, std::span<const JobCard> cards) {
  const auto is_like_first = [&](const JobCard& card) { return card.program == cards[0].program; };
  if (std::ranges::all_of(cards, is_like_first)) {
    job_map.globals_positions.assign(job_map.neighbours.size(), job_map.static_data.positions());
    return;
  }
  CommonData common = find_common_data(job);
  job_map.static_data = std::move(common.mine);
  for (const int pe : job_map.neighbours) {
    job_map.globals_positions.push_back(common.positions[static_cast<std::size_t>(pe)]);
  }
}

}  // namespace

std::string describe_difference(const JobCard& first, const JobCard& other) {
  const auto sizes = [](const char* name, std::uint64_t a, std::uint64_t b) {
    const auto text = [](std::uint64_t size) {
      return size == unset ? "unset" : concat(size, " bytes");
    };
    return concat(" have different heap sizes: ", as_spelt(name), " is ", text(a), " and ", text(b),
                  ".\nGive all PEs the same value.");
  };
  if (first.heap_size != other.heap_size)
    return sizes("SHMEM_SYMMETRIC_SIZE", first.heap_size, other.heap_size);
  if (first.device_heap_size != other.device_heap_size) {
    return sizes("SHMEM_DEVICE_SYMMETRIC_SIZE", first.device_heap_size, other.device_heap_size);
  }
  if (first.heap_kind != other.heap_kind) {
    return concat(" differ in ", as_spelt("SHMEM_HEAP_KIND"), ".\nGive all PEs the same value.");
  }
  return {};
}

void find_hosts(JobMap& job_map, std::span<const JobCard> cards, std::size_t me) {
  std::unordered_map<std::uint64_t, int> first_of_host;
  std::unordered_map<std::uint64_t, std::uint64_t> on_machine;
  long on_my_cpus = 0;
  for (std::size_t pe = 0; pe < cards.size(); ++pe) {
    const JobCard& card = cards[pe];
    const auto [first, is_first] = first_of_host.try_emplace(card.host, static_cast<int>(pe));
    job_map.host_of.push_back(first->second);
    if (pe == me) job_map.rank_on_host = job_map.neighbours.size();
    if (card.host == cards[me].host) job_map.neighbours.push_back(static_cast<int>(pe));
    ++on_machine[card.machine];
    if (card.machine == cards[me].machine && card.cpu_set == cards[me].cpu_set) ++on_my_cpus;
    if (is_first) continue;
    job_map.hosts_are_shared = true;
    for (const GlobalsSharing globals :
         {cards[static_cast<std::size_t>(first->second)].globals, card.globals}) {
      if (job_map.globals == GlobalsSharing::shared) job_map.globals = globals;
    }
  }
  job_map.single_host = first_of_host.size() == 1;
  job_map.invitation = cards[static_cast<std::size_t>(job_map.neighbours.front())].invitation;
  job_map.crowded =
      on_my_cpus > allowed_cpus().count ||
      static_cast<long>(on_machine[cards[me].machine]) > sysconf(_SC_NPROCESSORS_ONLN);
  job_map.memory_share = unset;
  for (const JobCard& card : cards) {
    job_map.memory_share =
        std::min(job_map.memory_share, card.memory / 2 / on_machine[card.machine]);
  }
}

JobMap make_job_map(bool many_threads, const shm::Rendezvous::Invitation& invitation) {
  // Globals that have not moved yet must do so before the launcher's library starts a thread, but a
  // fault is best reported afterwards: once, and with the PE's number.
  ParsedOptions parsed;
  GlobalsSharing globals = GlobalsSharing::refused;
  std::exception_ptr fault;
  try {
    parsed = parse_options(environ);
    if (!parsed.options.disable_shm) globals = share_globals();
  } catch (const Error&) {
    fault = std::current_exception();
  }
  bootstrap::Job& job = bootstrap::Job::join();
  set_reporting_pe(job.rank());
  job.set_cut_off_limit(parsed.options.ofi_timeout);
  enable_debug(parsed.options.debug);
  static bool warned = false;
  if (job.rank() == 0 && !std::exchange(warned, true)) {
    for (const std::string& warning : parsed.warnings) report(warning);
  }
  JobMap job_map;
  const std::vector<JobCard> cards = on_all_pes(job, [&] {
    if (fault) std::rethrow_exception(fault);
    job_map.static_data = whole_static_data();
    return make_card(parsed.options, globals, many_threads, invitation);
  });

  job_map.options = parsed.options;
  for (std::size_t pe = 0; pe < cards.size(); ++pe) {
    const std::string difference = describe_difference(cards.front(), cards[pe]);
    if (!difference.empty())
      fail_together(job, static_cast<int>(pe), concat("PE 0 and PE ", pe, difference));
    job_map.options.disable_shm = job_map.options.disable_shm || cards[pe].disable_shm;
    job_map.options.route_threshold =
        std::min(job_map.options.route_threshold, cards[pe].route_threshold);
    job_map.options.check = job_map.options.check || cards[pe].check;
    job_map.any_many_threads = job_map.any_many_threads || cards[pe].many_threads;
  }
  find_hosts(job_map, cards, static_cast<std::size_t>(job.rank()));
  find_static_data(job_map, job, cards);
  return job_map;
}

}  // namespace twill::runtime
