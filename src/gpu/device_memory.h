// The GPU memory that a PE holds: its device heap, its neighbours' and the buffers for copying.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cuda/copier.h"
#include "gpu/device_atomics.h"
#include "shm/node.h"

namespace twill::gpu {

// Equal offsets in device heaps are equally aligned up to this.
inline constexpr std::size_t device_heap_alignment = std::size_t{8} << 20;

// Every call but the destructor throws Error.
class DeviceMemory {
 public:
  // What a neighbour needs in order to map the heap.
  struct Card {
    cuda::IpcHandle handle{};
    std::size_t heap_offset = 0;
    std::array<char, 32> pci_address{};
  };

  DeviceMemory(const shm::Node& node, int my_pe, const cuda::GpuInfo& gpu);
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;
  ~DeviceMemory();

  cuda::Gpu& gpu() const { return *held_->gpu; }
  cuda::Copier& copier() const { return *held_->copier; }

  void allocate_heap(std::size_t size);
  std::span<std::byte> heap() const { return heap_; }
  // The heap, rounded up to whole pages of the GPU's.
  std::span<std::byte> heap_pages() const;
  // Zeroed host memory that lasts as long as the heap.
  std::span<std::byte> pin(std::size_t size);

  Card card() const;
  MappedDeviceHeap own_mapping() const;
  MappedDeviceHeap map_neighbour(int pe, const Card& card);

 private:
  // In the reverse of the order in which they must be released.
  struct Holdings {
    std::unique_ptr<cuda::Gpu> gpu;
    cuda::Held allocation;
    std::unique_ptr<cuda::Copier> copier;
    std::vector<Mapping> host_memory;
    std::vector<cuda::Held> pins;
    std::vector<cuda::Held> imports;
  };

  bool await_importers() const;

  const shm::Node& node_;
  int my_pe_;
  std::unique_ptr<Holdings> held_;
  std::span<std::byte> heap_;
  std::vector<int> imported_pes_;
};

}  // namespace twill::gpu
