#include "tools/host_checks.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/system_files.h"
#include "cuda/inventory.h"
#include "fabric/device_memory.h"
#include "fabric/gpu_support.h"
#include "fabric/library.h"
#include "fabric/pinning.h"
#include "fabric/ranking.h"
#include "fabric/rdma_devices.h"
#include "fabric/survey.h"
#include "memory/heap_pages.h"
#include "memory/memory_file.h"
#include "memory/memory_limit.h"
#include "shm/node.h"
#include "tools/link_trial.h"

namespace twill::tools {
namespace {

std::uint64_t share_of_memory(const Plan& plan) {
  return memory_limit() / 2 / static_cast<std::uint64_t>(plan.pes_on_host);
}

// Makes the heap as a job would. One PE alone stands for a job of several.
void try_heap(const Plan& plan, std::uint64_t heap, const Note& note) {
  std::optional<shm::Node> node;
  try {
    node.emplace(0, 1, heap, 0, !plan.options.disable_shm);
  } catch (const FileTooLarge& error) {
    note({Verdict::warning, "memory", error.notice_for_heap()});
    node.emplace(0, 1, heap, 0, false);
  }
  if (plan.options.huge_pages_request.empty() || heap == 0) return;
  const HeapPages pages = find_heap_pages(node->heaps().front());
  note({pages.obstacle.empty() ? Verdict::ok : Verdict::warning, "memory",
        pages.answer(plan.options.huge_pages_request)});
}

Finding check_heap(const Plan& plan, const Note& note) {
  const bool on_host = plan.options.heap_kind == HeapKind::host;
  const std::uint64_t heap =
      on_host ? plan.options.symmetric_size.value_or(share_of_memory(plan)) : 0;
  const std::string lower = concat(".\nLower ", as_spelt("SHMEM_SYMMETRIC_SIZE"));
  if (heap > max_segment_size) {
    return {Verdict::failed, "memory",
            concat("a heap holds at most ", format_bytes(max_segment_size), lower, ".")};
  }
  try {
    try_heap(plan, heap, note);
  } catch (const Error& error) {
    return {Verdict::failed, "memory", concat(error.what(), lower, ", or raise `ulimit -v`.")};
  }
  if (heap / 2 <= share_of_memory(plan)) {
    return {Verdict::ok, "memory",
            concat("the heap can be mapped; ", format_bytes(memory_limit()), " on the node")};
  }
  const ComparedSizes text{heap, memory_limit()};
  return {Verdict::warning, "memory",
          concat("heaps of ", text(heap), " for each PE are more than the ", text(memory_limit()),
                 " on the node", lower, " if the program fills its heap.")};
}

void note_queues(const Note& note) {
  const fabric::QueueSizes sizes = fabric::queue_sizes_in_environment();
  note({Verdict::ok, "queues",
        concat(sizes.completion_entries(), " completion entries; for each peer ", sizes.transmit,
               " to transmit and ", sizes.receive, " to receive")});
}

void note_pinning(const fabric::Choice& choice, std::uint64_t heap, const Note& note) {
  const std::optional<std::uint64_t> limit = fabric::pinning_limit();
  const ComparedSizes text{heap + choice.pool_bytes, limit.value_or(0)};
  note({Verdict::ok, "locked memory",
        concat("a PE pins up to ", text(heap + choice.pool_bytes), " and its globals; ",
               limit ? "RLIMIT_MEMLOCK is " + text(*limit) : "there is no limit")});
}

void try_endpoint(const Plan& plan, const Note& note) {
  const fabric::LibraryFacts& library = fabric::load_library();
  note({Verdict::ok, "libfabric", concat(library.version, ", ", library.path)});
  fabric::Choice chosen = fabric::choose(plan.options, plan.offers, plan.placement);
  for (const std::string& notice : chosen.notices) note({Verdict::warning, "provider", notice});
  std::uint64_t heap = chosen.pins_memory ? fabric::pinned_heap_bytes(plan.options) : 0;
  if (!plan.options.symmetric_size) heap = std::min(heap, share_of_memory(plan));

  LinkTrial trial(std::move(chosen), 0, 1, heap);
  const fabric::Choice& choice = trial.choice();
  const auto misses =
      trial.reach(std::array{trial.card()}, std::array{0}, link_limit(plan.options));
  if (!misses.empty()) {
    throw Error(concat(choice.provider, " on ", choice.device, " (", choice.address,
                       ") cannot reach itself: ", misses.front().cause,
                       ".\nCheck the firewall, or name another device in ",
                       as_spelt("SHMEM_OFI_DOMAIN"), "."));
  }
  if (choice.is_verbs()) note_queues(note);
  if (choice.pins_memory) note_pinning(choice, heap, note);
  note({Verdict::ok, "provider",
        concat(choice.provider, " on ", choice.device, " works; MR mode ", choice.mr_mode)});
}

void try_gpudirect(const Plan& plan, const cuda::Inventory& inventory, const Note& note) {
  const std::string staged = "GPU data between nodes is staged through the host.\n";
  fabric::Placement placement = plan.placement;
  placement.device_memory = true;
  const fabric::Choice choice = fabric::choose(plan.options, plan.offers, placement);
  const fabric::Domain domain(choice, 1);
  if (!fabric::is_rdma_provider(choice)) {
    note({Verdict::warning, "GPUDirect",
          concat(choice.provider, " cannot reach GPU memory, so ", staged,
                 "GPUDirect needs verbs.")});
  }
  const bool has_cuda = fabric::accepts_cuda_memory(domain.handle());
  note(has_cuda ? Finding{Verdict::ok, "GPUDirect", "libfabric accepts CUDA memory"}
                : Finding{Verdict::warning, "GPUDirect",
                          concat("libfabric was built without CUDA, or cannot start it, so ",
                                 staged, "Use one built with --with-cuda.")});
  const bool dmabuf = std::all_of(inventory.gpus.begin(), inventory.gpus.end(),
                                  [](const cuda::GpuInfo& gpu) { return gpu.dmabuf; });
  if (fabric::has_peer_memory_module()) {
    note({Verdict::ok, "GPUDirect", "the kernel has nvidia-peermem"});
  } else if (dmabuf && fabric::load_library().has_dmabuf) {
    note({Verdict::ok, "GPUDirect", "the GPUs export dmabuf"});
  } else {
    note({Verdict::warning, "GPUDirect",
          concat("the kernel has no peer-memory support, so ", staged,
                 "Run `modprobe nvidia-peermem`; dmabuf needs NVIDIA's open driver and libfabric "
                 "1.20.")});
  }
}

void try_gpus(const Plan& plan, bool fabric_works, const Note& note) {
  const bool needed = plan.options.heap_kind == HeapKind::cuda;
  const cuda::Inventory inventory = cuda::take_inventory();
  if (inventory.availability != cuda::Availability::usable) {
    const bool broken = inventory.availability == cuda::Availability::old_driver ||
                        inventory.availability == cuda::Availability::driver_failed;
    if (needed || broken) {
      note({needed ? Verdict::failed : Verdict::warning, "GPU", inventory.problem});
    } else {
      note({Verdict::ok, "GPU", "none is usable, and the heap needs none"});
    }
    return;
  }
  const std::string driver = cuda::version_text(inventory.driver_version);
  note({Verdict::ok, "GPU",
        concat(inventory.gpus.size(), " x ", inventory.gpus.front().name, "; driver for CUDA ",
               driver)});
  if (inventory.driver_version < inventory.toolkit_version) {
    note(
        {Verdict::warning, "GPU",
         concat("the driver (CUDA ", driver, ") is older than the toolkit (",
                cuda::version_text(inventory.toolkit_version),
                "): Twill runs, but that toolkit's kernels may not.\nUpdate the driver, or compile "
                "kernels with an older toolkit.")});
  }
  const std::uint64_t heap = plan.options.device_symmetric_size.value_or(
      needed ? plan.options.symmetric_size.value_or(0) : 0);
  for (const cuda::GpuInfo& gpu : inventory.gpus) {
    if (heap <= gpu.memory) continue;
    const ComparedSizes text{heap, gpu.memory};
    note({needed ? Verdict::failed : Verdict::warning, "GPU",
          concat(cuda::describe(gpu), " has ", text(gpu.memory), ", too little for a heap of ",
                 text(heap), ".\nLower ", device_size_variable(), ".")});
  }
  try {
    if (fabric_works) try_gpudirect(plan, inventory, note);
  } catch (const Error& error) {
    note({Verdict::warning, "GPUDirect", error.what()});
  }
}

}  // namespace

Seconds link_limit(const Options& options) { return std::min(options.ofi_timeout, Seconds(10)); }

Findings check_options(Options& options) {
  try {
    const ParsedOptions parsed = parse_options(environ);
    options = parsed.options;
    if (parsed.warnings.empty()) return {{Verdict::ok, "options", "all are known and valid"}};
    Findings findings;
    for (const std::string& warning : parsed.warnings) {
      findings.push_back({Verdict::warning, "options", warning});
    }
    return findings;
  } catch (const Error& error) {
    options = parse_options(nullptr).options;
    return {{Verdict::failed, "options", error.what()}};
  }
}

Findings check_memory(const Plan& plan) {
  return check_in_child("memory", Verdict::failed,
                        [&](const Note& note) { note(check_heap(plan, note)); });
}

Findings check_devices() {
  if (fabric::rdma_devices().empty()) return {{Verdict::ok, "RDMA", "no device, so no verbs"}};
  Findings findings;
  for (const fabric::RdmaDevice& device : fabric::rdma_devices()) {
    if (!device.problem.empty()) {
      findings.push_back({Verdict::warning, "RDMA", device.problem});
      continue;
    }
    const fabric::DeviceLimits& limits = device.probe.limits;
    findings.push_back(
        {Verdict::ok, "RDMA",
         concat(device.name, ": active on ", device.networks.front().interface,
                device.probe.has_limits ? concat("; makes queue pairs; max_cqe ", limits.max_cqe,
                                                 ", max_qp_wr ", limits.max_qp_wr)
                                        : "")});
  }
  return findings;
}

Findings check_choice(const Plan& plan) {
  Findings findings;
  for (const auto& [provider, taken, reason] :
       fabric::judge_providers(plan.options, plan.offers, plan.placement.own_offer)) {
    findings.push_back({Verdict::ok, "choice",
                        concat(provider, taken ? " is taken: " : " is passed over: ", reason)});
  }
  return findings;
}

bool check_endpoint(const Plan& plan, Findings& findings) {
  const Findings found = check_in_child("provider", plan.fabric_fault,
                                        [&plan](const Note& note) { try_endpoint(plan, note); });
  findings.insert(findings.end(), found.begin(), found.end());
  return found.back().verdict == Verdict::ok;
}

Findings check_gpus(const Plan& plan, bool fabric_works) {
  const bool needed = plan.options.heap_kind == HeapKind::cuda;
  return check_in_child("GPU", needed ? Verdict::failed : Verdict::warning,
                        [&](const Note& note) { try_gpus(plan, fabric_works, note); });
}

}  // namespace twill::tools
