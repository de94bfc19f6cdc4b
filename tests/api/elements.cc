#include "elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace api_test {
namespace {

static_assert(std::endian::native == std::endian::little);

// SplitMix64's finaliser: any element of a sequence can be computed without the ones before it.
std::uint64_t scramble(std::uint64_t seed) {
  seed += 0x9e3779b97f4a7c15;
  seed = (seed ^ (seed >> 30)) * 0xbf58476d1ce4e5b9;
  seed = (seed ^ (seed >> 27)) * 0x94d049bb133111eb;
  return seed ^ (seed >> 31);
}

Number sign_extend(Number value, std::size_t bits) { return value << (64 - bits) >> (64 - bits); }

template <typename T>
void store(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

template <typename T>
T load(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

void store_real(std::byte* place, std::size_t size, Number value) {
  if (size == sizeof(float)) return store(place, static_cast<float>(value));
  if (size == sizeof(double)) return store(place, static_cast<double>(value));
  store(place, static_cast<long double>(value));
}

Number load_real(const std::byte* place, std::size_t size) {
  if (size == sizeof(float)) return whole_number(load<float>(place));
  if (size == sizeof(double)) return whole_number(load<double>(place));
  return whole_number(load<long double>(place));
}

void store_element(ElementType type, std::byte* place, Number value) {
  if (type.kind == Kind::real) return store_real(place, type.size, value);
  const std::size_t half = type.size / 2;
  if (type.kind == Kind::complex) {
    store_real(place, half, real_part(value));
    return store_real(place + half, half, imaginary_part(value));
  }
  std::memcpy(place, &value, std::min(type.size, sizeof value));
  if (half == sizeof value) store(place + half, ~value);
}

Number load_element(ElementType type, const std::byte* place) {
  if (type.kind == Kind::real) return load_real(place, type.size);
  const std::size_t half = type.size / 2;
  if (type.kind == Kind::complex) {
    return load_real(place, half) + (load_real(place + half, half) << 32);
  }
  Number value = 0;
  std::memcpy(&value, place, std::min(type.size, sizeof value));
  if (half == sizeof value && load<Number>(place + half) != ~value) return garbage;
  return type.wrap(value);
}

}  // namespace

Bytes ElementType::encode(const Numbers& values) const {
  Bytes bytes(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) store_element(*this, &bytes[i * size], values[i]);
  return bytes;
}

Numbers ElementType::decode(std::span<const std::byte> bytes) const {
  Numbers values(bytes.size() / size);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = load_element(*this, &bytes[i * size]);
  return values;
}

Number ElementType::wrap(Number value) const {
  if (size >= sizeof value) return value;
  if (kind == Kind::signed_integer) return sign_extend(value, 8 * size);
  return kind == Kind::unsigned_integer ? value & ((Number{1} << 8 * size) - 1) : value;
}

bool ElementType::less(Number a, Number b) const {
  if (kind != Kind::unsigned_integer) return a < b;
  return static_cast<std::uint64_t>(a) < static_cast<std::uint64_t>(b);
}

Number ElementType::sample(std::uint64_t seed) const {
  const auto bits = static_cast<Number>(scramble(seed));
  // Sums of a few dozen floating-point samples are still exact, in any order.
  if (kind == Kind::real) return sign_extend(bits, size == sizeof(float) ? 19 : 48);
  if (kind == Kind::complex) return sign_extend(bits, 19) + (bits >> 45) * imaginary_unit;
  return wrap(bits);
}

Numbers ElementType::samples(std::size_t count, std::uint64_t seed) const {
  Numbers values(count);
  const std::uint64_t first = scramble(seed);
  for (std::size_t i = 0; i < count; ++i) values[i] = sample(first + i);
  return values;
}

Number whole_number(long double value) {
  const bool is_whole = std::fabs(value) < 0x1p62L && value == std::trunc(value);
  return is_whole ? static_cast<Number>(value) : garbage;
}

Number real_part(Number value) { return sign_extend(value, 32); }

Number imaginary_part(Number value) { return (value - real_part(value)) / imaginary_unit; }

Bytes random_bytes(std::size_t count, std::uint64_t seed) {
  Bytes bytes(count + sizeof seed);
  const std::uint64_t first = scramble(seed);
  for (std::size_t i = 0; i < count; i += sizeof seed) store(&bytes[i], scramble(first + i));
  bytes.resize(count);
  return bytes;
}

}  // namespace api_test
