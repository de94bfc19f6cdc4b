#include "runtime/device_heap.h"

#include <climits>

#include "base/topology.h"
#include "gpu/device_memory.h"
#include "gpu/device_router.h"
#include "gpu/device_server.h"
#include "gpu/kernel_modules.h"
#include "gpu/kernel_service.h"
#include "gpu/stream_operations.h"
#include "memory/allocator.h"
#include "runtime/agreement.h"
#include "runtime/device_extents.h"
#include "runtime/lifecycle.h"

namespace twill::runtime {
namespace {

using bootstrap::Job;

// Opening the fabric for GPU memory changes how it moves host memory too, so it takes a sign.
bool expects_device_heap(const Options& options) {
  return options.heap_kind == HeapKind::cuda || options.device_symmetric_size ||
         announced_gpu_use != GpuUse::unannounced;
}

std::optional<std::uint64_t> requested_size(const Options& options) {
  if (options.device_symmetric_size) return options.device_symmetric_size;
  return options.heap_kind == HeapKind::cuda ? options.symmetric_size : std::nullopt;
}

cuda::GpuInfo choose_gpu(const JobMap& job_map) {
  const cuda::Inventory inventory = cuda::take_inventory();
  if (inventory.availability != cuda::Availability::usable) throw Error(inventory.problem);
  if (const auto current = cuda::current_gpu())
    return inventory.gpus.at(static_cast<std::size_t>(*current));
  std::vector<std::string> addresses(inventory.gpus.size());
  std::ranges::transform(inventory.gpus, addresses.begin(), &cuda::GpuInfo::pci_address);
  return inventory.gpus[pick_nearest(addresses, static_cast<int>(job_map.rank_on_host))];
}

// shmemx_heap_query tells the size of shmem_malloc's heap, so all of that must be within reach.
std::uint64_t room_to_grow(const JobMap& job_map, cuda::Gpu& gpu) {
  if (job_map.options.heap_kind != HeapKind::cuda) return gpu.info().memory;
  const std::size_t gpus = cuda::take_inventory().gpus.size();
  const std::size_t sharers = (job_map.neighbours.size() + gpus - 1) / gpus;
  constexpr std::size_t step = 2 << 20;
  return std::max(gpu.free_bytes() / 8 * 7 / sharers / step, std::size_t{1}) * step;
}

class CudaHeap final : public DeviceHeap {
 public:
  explicit CudaHeap(Paths& paths) : paths_(paths), me_(Job::join().rank()) {}

  // False on all PEs if it failed on any.
  bool open(const comm::Router& router, bool many_threads) {
    constexpr const char* heading = "cannot make a heap in GPU memory: ";
    if (!reserve(heading)) return false;
    std::optional<gpu::Extent> first = allocate(grows() ? 0 : memory_->heap().size(), heading);
    if (!first) return false;
    paths_.node->segments().set(SegmentId::device_heap, memory_->heap());
    SparseTable<gpu::MappedDeviceHeap> heaps = map_neighbours(*first);
    if (!all_neighbours_mapped_ && !paths_.workers) add_fabric(paths_, many_threads);
    if (paths_.workers) open_link(*first);
    memory_->keep(std::move(*first));
    router_.emplace(router, memory_->copier(), std::move(heaps), link_ ? &*link_ : nullptr);
    return true;
  }

  bool grows() const override { return !requested_size(paths_.job_map.options); }
  std::size_t backed() const override { return memory_->backed(); }

  bool back_up_to(std::size_t end) override {
    constexpr const char* heading = "the heap in GPU memory cannot grow: ";
    std::optional<gpu::Extent> extent = allocate(end, heading);
    if (!extent) return false;
    if (maps_neighbours() && refused(share_with_neighbours(paths_, *memory_, *extent), heading))
      return false;
    if (is_all_exposed_) expose(*extent);
    memory_->keep(std::move(*extent));
    return true;
  }

  comm::DevicePath& path() override { return *router_; }

  std::string describe() const override {
    const JobMap& job_map = paths_.job_map;
    const std::string fabric = !paths_.workers ? ""
                               : gpudirect_
                                   ? "GPUDirect over " + paths_.workers->network().choice().provider
                                   : "staging over " + paths_.workers->network().choice().provider;
    const std::string on_node = !job_map.hosts_are_shared     ? "no such peers"
                                : job_map.options.disable_shm ? fabric + " (shared memory is off)"
                                : !all_neighbours_mapped_     ? fabric + " (CUDA IPC failed)"
                                                              : "CUDA IPC";
    return concat("  device heap: ", grows() ? "up to " : "", format_bytes(memory_->heap().size()),
                  " a PE, on ", cuda::describe(memory_->gpu().info()),
                  "\n  on-node device heap: ", on_node,
                  "\n  off-node device heap: ", job_map.single_host ? "no such peers" : fabric,
                  "\n  atomics and signals of kernels and streams: executed by ",
                  has_gpu_atomics_ ? "the GPUs" : "the hosts", '\n');
  }

  bool start_kernels(Heap& heap, Teams& teams) override {
    auto* const control =
        static_cast<std::byte*>(heap.allocate(control_size(), 0, Heap::Fill::zeros));
    if (control == nullptr) return false;
    int first_lazy = gpu::loads_lazily_unasked(memory_->gpu()) ? me_ : INT_MAX;
    const auto start = [&] {
      kernels_.emplace(*memory_, *router_, link_ ? &*link_ : nullptr, paths_.workers.get(),
                       identity_in(paths_.job_map), has_gpu_atomics_, control);
      for (const TeamHandle handle : {TeamHandle::world, TeamHandle::shared, TeamHandle::node}) {
        const coll::Group& group = teams.find(handle)->group;
        kernels_->teams().claim(static_cast<std::size_t>(handle) - 1,
                                reinterpret_cast<shmem_team_t>(handle), group.rank(),
                                group.members());
      }
      gpu::publish_to_modules(memory_->gpu(), kernels_->state());
    };
    if (refused(attempt_on_all_pes(Job::join(), start, first_lazy, std::ranges::min),
                "cannot prepare for kernels: ")) {
      stop();
      kernels_.reset();
      heap.release(control);
      return false;
    }
    if (first_lazy == me_) {
      report(
          "CUDA started before the kernels were loaded, so one's first launch may wait for ever\n"
          "behind another that waits for a PE. Start the job with CUDA_MODULE_LOADING=EAGER.");
    }
    router_->complete_also(*kernels_);
    streams_.emplace(memory_->gpu(), *router_, kernels_->state());
    return true;
  }

  gpu::KernelTeams* kernel_teams() override { return streams_ ? &kernels_->teams() : nullptr; }
  gpu::StreamOperations* streams() override { return streams_ ? &*streams_ : nullptr; }

  void stop() override {
    gpu::withdraw_from_modules();
    if (kernels_) kernels_->stop();
  }

 private:
  static std::size_t control_size() { return gpu::KernelService::control_size(Job::join().size()); }

  // The report is out before any PE can end the job.
  bool refused(const Attempt& attempt, const char* heading) const {
    if (!attempt.first_failed) return false;
    if (attempt.first_failed == me_) {
      report(in_current_call(heading + attempt.cause));
    }
    Job::join().barrier();
    return true;
  }

  bool reserve(const char* heading) {
    std::uint64_t least_memory = 0;
    const auto open_gpu = [&] {
      memory_.emplace(*paths_.node, me_, choose_gpu(paths_.job_map));
      least_memory = room_to_grow(paths_.job_map, memory_->gpu());
    };
    if (refused(attempt_on_all_pes(Job::join(), open_gpu, least_memory, std::ranges::min), heading))
      return false;
    // The driver has registered an exit handler, in which it shuts down.
    renew_exit_handler();
    const std::size_t size = requested_size(paths_.job_map.options).value_or(least_memory);
    const std::size_t extra = announced_gpu_use == GpuUse::kernels && !grows() ? control_size() : 0;
    const auto reserve_heap = [&] {
      if (size > max_segment_size - extra) {
        throw Error(concat("a heap holds at most ", format_bytes(max_segment_size), ".\nLower ",
                           device_size_variable(), "."));
      }
      memory_->reserve_heap(round_up(size, Allocator::granule) + extra);
    };
    return !refused(attempt_on_all_pes(Job::join(), reserve_heap), heading);
  }

  std::optional<gpu::Extent> allocate(std::size_t end, const char* heading) {
    std::optional<gpu::Extent> extent;
    const Attempt attempt = attempt_on_all_pes(Job::join(), [&] {
      if ((extent = memory_->allocate(end))) return;
      const std::size_t needed = memory_->next_extent_size(end);
      const std::size_t free = memory_->gpu().free_bytes();
      const ComparedSizes text{backed() + needed, needed, free};
      throw Error(concat(cuda::describe(memory_->gpu().info()),
                         " has too little memory: a heap of ", text(backed() + needed), " takes ",
                         text(needed), " more, and ", text(free), " are free.\n",
                         grows() ? "Allocate less" : "Lower " + device_size_variable(),
                         ", or run fewer PEs on a GPU."));
    });
    if (refused(attempt, heading)) extent.reset();
    return extent;
  }

  bool maps_neighbours() const {
    return !paths_.job_map.options.disable_shm && paths_.job_map.hosts_are_shared && can_share_;
  }

  // A neighbour that cannot be mapped is reached over the fabric, like a PE on another node.
  SparseTable<gpu::MappedDeviceHeap> map_neighbours(gpu::Extent& first) {
    const JobMap& job_map = paths_.job_map;
    if (maps_neighbours()) {
      const Attempt attempt = share_with_neighbours(paths_, *memory_, first);
      all_neighbours_mapped_ = !attempt.first_failed;
      if (attempt.first_failed == me_) {
        report(concat("GPU memory on this node goes over the fabric: ", attempt.cause,
                      "\nCUDA IPC needs GPUs with peer access (`nvidia-smi topo -p2p r`), and "
                      "visible to all PEs."));
      }
    }
    constexpr char lacks_atomics = 1;
    constexpr char maps_any = 2;
    auto facts = static_cast<char>((has_atomics_on_all(paths_, *memory_) ? 0 : lacks_atomics) |
                                   (first.mappings.size() > 1 ? maps_any : 0));
    attempt_on_all_pes(
        Job::join(), [] {}, facts, std::bit_or<char>());
    has_gpu_atomics_ = (facts & lacks_atomics) == 0;
    can_share_ = (facts & maps_any) != 0;
    SparseTable<gpu::MappedDeviceHeap> heaps(static_cast<std::size_t>(job_map.hosts.pes()));
    for (const int pe : job_map.neighbours)
      heaps[static_cast<std::size_t>(pe)] = memory_->mapping_of(pe);
    return heaps;
  }

  void open_link(const gpu::Extent& first) {
    comm::Workers& workers = *paths_.workers;
    Segments& segments = paths_.node->segments();
    SharedBytes staging = paths_.tables.cards_of_all_pes(Job::join(), [&] {
      segments.set(SegmentId::staging, memory_->pin(gpu::StagingLayout::size));
      server_.emplace(memory_->gpu(), memory_->copier(), memory_->mapping_of(me_),
                      memory_->heap().size(), segments.address({SegmentId::staging, 0}));
      workers.network().set_device_server(&*server_);
      return workers.later_card(SegmentId::staging);
    });
    workers.network().add_cards(std::move(staging));
    expose(first);
    gpudirect_ = is_all_exposed_;
    link_.emplace(workers, segments, memory_->gpu(), memory_->copier(), me_, gpudirect_);
  }

  // After a failure the rest of the heap is staged.
  void expose(const gpu::Extent& extent) {
    const JobMap& job_map = paths_.job_map;
    const Attempt attempt =
        expose_to_adapters(paths_, *memory_, extent, expects_device_heap(job_map.options));
    is_all_exposed_ = !attempt.first_failed;
    // On one node a failure of IPC has had its notice, and split globals stage no heap.
    if (attempt.first_failed == me_ && (!job_map.single_host || job_map.options.disable_shm)) {
      report(concat("GPU memory is staged through the host",
                    extent.offset == 0
                        ? ""
                        : concat(" beyond the heap's first ", format_bytes(extent.offset)),
                    ": ", attempt.cause));
    }
  }

  Paths& paths_;
  int me_;
  bool all_neighbours_mapped_ = true;
  bool gpudirect_ = false;
  bool can_share_ = true;
  bool is_all_exposed_ = false;
  bool has_gpu_atomics_ = false;  // On the heap of every PE of the job.
  std::optional<gpu::DeviceMemory> memory_;
  std::optional<gpu::DeviceHeapServer> server_;
  std::optional<gpu::DeviceLink> link_;
  std::optional<gpu::DeviceRouter> router_;
  std::optional<gpu::KernelService> kernels_;
  std::optional<gpu::StreamOperations> streams_;
};

}  // namespace

kernel::Identity identity_in(const JobMap& job_map) {
  return {.n_pes = Job::join().size(),
          .my_pe = Job::join().rank(),
          .node_pes = static_cast<int>(job_map.neighbours.size()),
          .node_pe = static_cast<int>(job_map.rank_on_host)};
}

void describe_gpu(const JobMap& job_map, fabric::Placement& placement) {
  placement.device_memory = expects_device_heap(job_map.options);
  if (!placement.device_memory) return;
  try {
    placement.gpu_pci_address = choose_gpu(job_map).pci_address;
  } catch (const Error&) {
    // Making the heap will say why there is no GPU.
    placement.device_memory = false;
  }
}

std::unique_ptr<DeviceHeap> open_device_heap(Paths& paths, const comm::Router& router,
                                             bool many_threads) {
  auto heap = std::make_unique<CudaHeap>(paths);
  if (!heap->open(router, many_threads)) return nullptr;
  return heap;
}

}  // namespace twill::runtime
