#include "gpu/device_memory.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/options.h"

namespace twill::gpu {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t gpu_page = std::size_t{64} << 10;

// CUDA forbids freeing memory that another process has mapped. It follows the locks.
struct Importers {
  std::atomic<int> count;
  std::atomic<bool> some_will_stay;
};
static_assert(device_lock_bytes + sizeof(Importers) <= shm::device_area_size);

Importers& importers_of(const shm::Node& node, int pe) {
  return *reinterpret_cast<Importers*>(node.area(shm::Area::device, pe) + device_lock_bytes);
}

}  // namespace

DeviceMemory::DeviceMemory(const shm::Node& node, int my_pe, const cuda::GpuInfo& gpu)
    : node_(node), my_pe_(my_pe), held_(std::make_unique<Holdings>()) {
  held_->gpu = cuda::Gpu::open(gpu);
  held_->copier = std::make_unique<cuda::Copier>(*held_->gpu);
}

// Releasing anything waits for the program's kernels, which may be waiting for the program. What
// cannot be released now stays until the process ends.
DeviceMemory::~DeviceMemory() {
  const bool busy = gpu().busy();
  if (!busy) held_->imports.clear();
  for (const int pe : imported_pes_) {
    Importers& importers = importers_of(node_, pe);
    if (busy) importers.some_will_stay = true;
    --importers.count;
  }
  if (busy || !await_importers()) {
    debug("the device heap is still in use, and stays allocated until the process ends");
    [[maybe_unused]] const Holdings* const abandoned = held_.release();
  }
}

// A neighbour that has exited without finalizing never counts itself out.
bool DeviceMemory::await_importers() const {
  const Importers& importers = importers_of(node_, my_pe_);
  const auto deadline = std::chrono::steady_clock::now() + 5s;
  while (importers.count != 0) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(200us);
  }
  return !importers.some_will_stay;
}

void DeviceMemory::allocate_heap(std::size_t size) {
  const std::size_t needed = round_up(size, gpu_page) + device_heap_alignment;
  held_->allocation = gpu().allocate(needed);
  if (!held_->allocation) {
    const std::size_t free = gpu().free_bytes();
    const ComparedSizes text{size, needed, free};
    throw Error(concat(describe(gpu().info()), " has too little memory: a heap of ", text(size),
                       " takes ", text(needed), ", and ", text(free), " are free.\nLower ",
                       device_size_variable(), ", or run fewer PEs on a GPU."));
  }
  const auto start = reinterpret_cast<std::uintptr_t>(held_->allocation.get());
  heap_ = {held_->allocation.get() + (round_up(start, device_heap_alignment) - start), size};
  copier().remember(heap_);
}

std::span<std::byte> DeviceMemory::heap_pages() const {
  return {heap_.data(), round_up(heap_.size(), gpu_page)};
}

std::span<std::byte> DeviceMemory::pin(std::size_t size) {
  const std::span bytes = held_->host_memory.emplace_back(Mapping::anonymous(size)).bytes();
  held_->pins.push_back(gpu().pin(bytes));
  return bytes;
}

DeviceMemory::Card DeviceMemory::card() const {
  Card card{gpu().export_allocation(held_->allocation),
            static_cast<std::size_t>(heap_.data() - held_->allocation.get())};
  gpu().info().pci_address.copy(card.pci_address.data(), card.pci_address.size() - 1);
  return card;
}

MappedDeviceHeap DeviceMemory::own_mapping() const {
  return {heap_.data(), node_.area(shm::Area::device, my_pe_)};
}

MappedDeviceHeap DeviceMemory::map_neighbour(int pe, const Card& card) {
  const cuda::Held& mapping = held_->imports.emplace_back(gpu().import_allocation(card.handle));
  copier().remember({mapping.get() + card.heap_offset, heap_.size()});
  imported_pes_.push_back(pe);
  ++importers_of(node_, pe).count;
  return {mapping.get() + card.heap_offset, node_.area(shm::Area::device, pe)};
}

}  // namespace twill::gpu
