// Element types as run-time values, so that one compiled test serves every typed routine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "twill/types.h"

namespace api_test {

// The value of an element of any type. A complex one is real + imaginary * imaginary_unit.
using Number = std::int64_t;
using Numbers = std::vector<Number>;
using Bytes = std::vector<std::byte>;

constexpr Number imaginary_unit = Number{1} << 32;

// Stands for contents that no Number encodes, such as a fraction or a torn 128-bit element.
constexpr Number garbage = -0x0bad0bad0bad0bad;

enum class Kind : std::uint8_t { signed_integer, unsigned_integer, real, complex };

struct ElementType {
  Kind kind;
  std::size_t size;

  Bytes encode(const Numbers& values) const;
  Numbers decode(std::span<const std::byte> bytes) const;

  // What an element holds after being assigned `value`.
  Number wrap(Number value) const;
  bool less(Number a, Number b) const;

  // Arbitrary values that use the element's whole width. Equal seeds give equal values.
  Number sample(std::uint64_t seed) const;
  Numbers samples(std::size_t count, std::uint64_t seed) const;
};

template <typename T>
constexpr ElementType type_of() {
  if (std::is_same_v<T, twill_complexf_t> || std::is_same_v<T, twill_complexd_t>) {
    return {Kind::complex, sizeof(T)};
  }
  if (std::is_floating_point_v<T>) return {Kind::real, sizeof(T)};
  return {std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer, sizeof(T)};
}

constexpr ElementType untyped(std::size_t size) { return {Kind::unsigned_integer, size}; }

constexpr ElementType long_type = type_of<long>();

Number whole_number(long double value);
Number real_part(Number value);
Number imaginary_part(Number value);

Bytes random_bytes(std::size_t count, std::uint64_t seed);

// An array in ordinary memory.
class Local {
 public:
  Local(ElementType type, const Numbers& values) : type_(type), bytes_(type.encode(values)) {}

  void* data() { return bytes_.data(); }
  Numbers read() const { return type_.decode(bytes_); }

 private:
  ElementType type_;
  Bytes bytes_;
};

}  // namespace api_test
