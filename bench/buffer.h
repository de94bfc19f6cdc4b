// Symmetric memory of any kind, which a benchmark fills before it runs and checks afterwards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/handles.h"
#include "cuda/gpu.h"
#include "gpu_work.h"
#include "settings.h"

namespace twill::bench {

using Word = std::uint64_t;
using Words = std::vector<Word>;

// Local memory holds the source of a put and the destination of a get.
enum class Side : std::uint8_t { local, remote };

// The most that a side holds in a global variable. Verbs pins all of it in every run.
constexpr std::size_t global_bytes = std::size_t{4} << 20;

// The GPU that the device heap is on.
struct Device {
  // Collective. Throws Refusal if there can be no device heap.
  static std::unique_ptr<Device> open(Origin origin);

  // What cudaMemcpy does: it returns when the data has arrived.
  void copy(void* to, const void* from, std::size_t size) const;

  void run(const GpuWork& work) const;

  decltype(&oshbench_run) kernels = nullptr;  // Null if the host makes the calls.
  std::unique_ptr<cuda::Gpu> gpu;
  std::unique_ptr<cuda::Stream> stream;
};

// Making and destroying one is collective. A side has one at a time.
class Buffer {
 public:
  // Throws Refusal if there is no room. `device` is needed for Memory::cuda alone.
  Buffer(Memory memory, Side side, std::size_t size, const Device* device);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::byte* bytes() const { return data_; }
  Word* words() const { return reinterpret_cast<Word*>(data_); }
  // In whole words.
  std::size_t size() const { return size_; }

  void write(const Words& words) const;
  void clear() const;
  Words read() const;
  // Throws an Error unless the first `size` bytes are those of `expected`, and the rest zero.
  void expect(const Words& expected, std::size_t size) const;

 private:
  void copy(void* to, const void* from, std::size_t size) const;

  Memory memory_;
  std::size_t size_;
  const Device* device_;
  std::byte* data_ = nullptr;
};

// Bytes that are never zero, and differ from place to place and from seed to seed.
Words pattern(int seed, std::size_t size);

}  // namespace twill::bench
