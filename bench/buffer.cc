#include "buffer.h"

#include <dlfcn.h>
#include <shmemx.h>

#include <array>
#include <cstring>
#include <exception>

namespace twill::bench {
namespace {

constexpr std::size_t alignment = 4096;

alignas(alignment) std::array<std::array<std::byte, global_bytes>, 2> globals;

void* allocate(Memory memory, Side side, std::size_t size) {
  if (memory == Memory::host) return shmem_align(alignment, size);
  if (memory == Memory::cuda) return shmem_malloc_with_hints(size, SHMEMX_MALLOC_DEVICE);
  if (size <= global_bytes) return globals.at(static_cast<std::size_t>(side)).data();
  throw Refusal(concat("--memory global holds ", format_bytes(global_bytes), ", but ",
                       format_bytes(size), " are needed. Choose smaller --sizes."));
}

decltype(&oshbench_run) load_kernels() {
  void* const library = dlopen("oshbench-kernels.so", RTLD_NOW);
  if (library == nullptr) {
    throw Refusal(
        concat("this oshbench has no kernels (", dlerror(), "). Build Twill where nvcc works."));
  }
  if (shmemx_device_init(SHMEM_DEVICE_KERNEL_INIT) == 0) throw Refusal("cannot run kernels.");
  return reinterpret_cast<decltype(&oshbench_run)>(dlsym(library, "oshbench_run"));
}

}  // namespace

std::unique_ptr<Device> Device::open(Origin origin) {
  auto device = std::make_unique<Device>();
  if (origin != Origin::host) device->kernels = load_kernels();
  const Buffer probe(Memory::cuda, Side::local, sizeof(Word), nullptr);
  const std::optional<int> ordinal = cuda::gpu_holding(probe.bytes());
  if (!ordinal) throw Error("the device heap is not in GPU memory.");
  device->gpu = cuda::Gpu::open(cuda::take_inventory().gpus.at(static_cast<std::size_t>(*ordinal)));
  device->stream = device->gpu->make_stream();
  return device;
}

void Device::copy(void* to, const void* from, std::size_t size) const {
  stream->copy(to, from, size);
  stream->wait();
}

void Device::run(const GpuWork& work) const {
  gpu->in_context([&] {
    if (const char* const error = kernels(work)) throw Error(concat("CUDA failed: ", error, "."));
  });
}

Buffer::Buffer(Memory memory, Side side, std::size_t size, const Device* device)
    : memory_(memory),
      size_(round_up(size, sizeof(Word))),
      device_(device),
      data_(static_cast<std::byte*>(allocate(memory, side, size_))) {
  if (data_ == nullptr) {
    throw Refusal(
        concat("cannot allocate ", format_bytes(size_), " of ", name_of(memory), " memory."));
  }
}

Buffer::~Buffer() {
  // After an error on this PE alone, the others would not join in.
  if (memory_ != Memory::global && std::uncaught_exceptions() == 0) shmem_free(data_);
}

void Buffer::copy(void* to, const void* from, std::size_t size) const {
  if (memory_ == Memory::cuda) {
    device_->copy(to, from, size);
  } else {
    std::memcpy(to, from, size);
  }
}

void Buffer::write(const Words& words) const {
  copy(data_, words.data(), words.size() * sizeof(Word));
}

void Buffer::clear() const { write(Words(size_ / sizeof(Word))); }

Words Buffer::read() const {
  Words words(size_ / sizeof(Word));
  copy(words.data(), data_, size_);
  return words;
}

void Buffer::expect(const Words& expected, std::size_t size) const {
  const Words found = read();
  Words wanted(found.size());
  std::memcpy(wanted.data(), expected.data(), size);
  if (found == wanted) return;
  std::size_t index = 0;
  while (found[index] == wanted[index]) ++index;
  throw Error(concat("wrong data: the word at byte ", index * sizeof(Word), " is ", found[index],
                     ", not ", wanted[index], "."));
}

Words pattern(int seed, std::size_t size) {
  Words words(round_up(size, sizeof(Word)) / sizeof(Word));
  Word count = static_cast<Word>(seed) << 40;
  for (Word& word : words) word = (++count * 0x9e3779b97f4a7c15) | 0x0101010101010101;
  return words;
}

}  // namespace twill::bench
