#include "symmetric.h"

#include <dlfcn.h>
#include <shmem.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace api_test {
namespace {

constexpr std::size_t alignment = 64;

// Arrays among the globals are made and destroyed in stack order.
alignas(alignment) std::array<std::byte, std::size_t{32} << 20> global_stack;
std::size_t global_stack_used = 0;

std::byte* allocate(std::size_t size, Place place) {
  size = std::max<std::size_t>(size, 1);
  if (place == Place::heap) {
    void* block = shmem_malloc(size);
    if (block == nullptr) throw std::runtime_error("the symmetric heap is full");
    return static_cast<std::byte*>(block);
  }
  if (size > global_stack.size() - global_stack_used) throw std::runtime_error("too many globals");
  std::byte* block = &global_stack[global_stack_used];
  global_stack_used += (size + alignment - 1) / alignment * alignment;
  return block;
}

// Loading the driver by name lets the tests build without the CUDA toolkit.
template <typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = driver == nullptr ? nullptr : dlsym(driver, name);
  if (function == nullptr) throw std::runtime_error(std::string("no CUDA driver with ") + name);
  if (const int error = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...)) {
    throw std::runtime_error(std::string(name) + " failed with " + std::to_string(error));
  }
}

void copy_with_driver(const char* routine, void* to, const void* from, std::size_t size,
                      const void* device_address) {
  constexpr int context_attribute = 1;  // CU_POINTER_ATTRIBUTE_CONTEXT
  if (size == 0) return;
  void* context = nullptr;
  call_driver("cuPointerGetAttribute", &context, context_attribute, device_address);
  call_driver("cuCtxPushCurrent_v2", context);
  call_driver(routine, to, from, size);
  // A copy from pageable memory may return before it has landed.
  call_driver("cuStreamSynchronize", static_cast<void*>(nullptr));
  call_driver("cuCtxPopCurrent_v2", &context);
}

Bytes load_host(const void* address, std::size_t size) {
  const auto* first = static_cast<const std::byte*>(address);
  return {first, first + size};
}

void store_host(void* address, const Bytes& bytes) {
  std::copy(bytes.begin(), bytes.end(), static_cast<std::byte*>(address));
}

}  // namespace

bool heap_is_on_device() {
  static const char* const kind = std::getenv("SHMEM_HEAP_KIND");
  return kind != nullptr && std::string(kind) == "cuda";
}

Bytes load_heap(const void* address, std::size_t size) {
  if (!heap_is_on_device()) return load_host(address, size);
  Bytes bytes(size);
  copy_with_driver("cuMemcpyDtoH_v2", bytes.data(), address, size, address);
  return bytes;
}

void store_heap(void* address, const Bytes& bytes) {
  if (!heap_is_on_device()) return store_host(address, bytes);
  copy_with_driver("cuMemcpyHtoD_v2", address, bytes.data(), bytes.size(), address);
}

Symmetric::Symmetric(ElementType type, std::size_t count, Place place)
    : type_(type), count_(count), place_(place), base_(allocate(count * type.size, place)) {
  write_bytes(Bytes(count * type.size));
  shmem_barrier_all();
}

Symmetric::Symmetric(ElementType type, const Numbers& values, Place place)
    : type_(type),
      count_(values.size()),
      place_(place),
      base_(allocate(count_ * type.size, place)) {
  reset(values);
}

Symmetric::~Symmetric() {
  if (place_ == Place::heap) {
    shmem_free(base_);
  } else {
    shmem_barrier_all();
    global_stack_used = static_cast<std::size_t>(base_ - global_stack.data());
  }
}

Numbers Symmetric::read(std::size_t first, std::size_t count) const {
  return type_.decode(read_bytes(first, count));
}

Bytes Symmetric::read_bytes(std::size_t first, std::size_t count) const {
  return (place_ == Place::heap ? load_heap : load_host)(address(first), count * type_.size);
}

void Symmetric::write(const Numbers& values, std::size_t first) const {
  write_bytes(type_.encode(values), first);
}

void Symmetric::write_bytes(const Bytes& bytes, std::size_t first) const {
  (place_ == Place::heap ? store_heap : store_host)(address(first), bytes);
}

void Symmetric::reset(const Numbers& values) const {
  write(values);
  shmem_barrier_all();
}

}  // namespace api_test
