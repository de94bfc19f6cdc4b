// The tests' one way into symmetric memory, which may be on a GPU.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "elements.h"

namespace api_test {

enum class Place : std::uint8_t { heap, globals };
constexpr std::array all_places{Place::heap, Place::globals};

inline const char* name_of(Place place) { return place == Place::heap ? "heap" : "globals"; }

bool heap_is_on_device();

// Copy from and to the calling PE's heap without the library's help.
Bytes load_heap(const void* address, std::size_t size);
void store_heap(void* address, const Bytes& bytes);

// A symmetric array. Making, resetting and destroying one are collective over all PEs, and end
// with a barrier. The pointers are for the library alone.
class Symmetric {
 public:
  Symmetric(ElementType type, std::size_t count, Place place);  // Of zeros.
  Symmetric(ElementType type, const Numbers& values, Place place);
  Symmetric(const Symmetric&) = delete;
  Symmetric& operator=(const Symmetric&) = delete;
  ~Symmetric();

  void* address(std::size_t index = 0) const { return base_ + index * type_.size; }

  Numbers read() const { return read(0, count_); }
  Numbers read(std::size_t first, std::size_t count) const;
  Number value(std::size_t index = 0) const { return read(index, 1)[0]; }
  Bytes read_bytes(std::size_t first, std::size_t count) const;

  void write(const Numbers& values, std::size_t first = 0) const;
  void write_bytes(const Bytes& bytes, std::size_t first = 0) const;
  void reset(const Numbers& values) const;

 private:
  ElementType type_;
  std::size_t count_;
  Place place_;
  std::byte* base_;
};

template <typename T>
class SymmetricOf : public Symmetric {
 public:
  explicit SymmetricOf(std::size_t count = 1, Place place = Place::heap)
      : Symmetric(type_of<T>(), count, place) {}

  T* at(std::size_t index = 0) const { return static_cast<T*>(address(index)); }
};

using Longs = SymmetricOf<long>;
using Signals = SymmetricOf<std::uint64_t>;

}  // namespace api_test
