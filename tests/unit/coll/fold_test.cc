#include "coll/fold.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

namespace twill::coll {
namespace {

template <typename T>
T folded(ReduceOp op, T lower, T higher) {
  T out{};
  fold_for(op, scalar_of<T>()).apply(&out, &lower, &higher, sizeof out);
  return out;
}

template <typename T>
void expect_arithmetic() {
  EXPECT_EQ(fold_for(ReduceOp::sum, scalar_of<T>()).element_size, sizeof(T));
  EXPECT_TRUE(folded<T>(ReduceOp::sum, 12, 10) == 22);
  EXPECT_TRUE(folded<T>(ReduceOp::prod, 12, 10) == 120);
  // The sign bit tells a signed comparison from an unsigned one.
  constexpr T least = std::numeric_limits<T>::lowest();
  constexpr T most = std::numeric_limits<T>::max();
  EXPECT_TRUE(folded(ReduceOp::max, least, most) == most);
  EXPECT_TRUE(folded(ReduceOp::min, most, least) == least);
  if constexpr (std::is_integral_v<T>) {
    EXPECT_TRUE(folded<T>(ReduceOp::bit_and, 12, 10) == 8);
    EXPECT_TRUE(folded<T>(ReduceOp::bit_or, 12, 10) == 14);
    EXPECT_TRUE(folded<T>(ReduceOp::bit_xor, 12, 10) == 6);
    EXPECT_TRUE(folded<T>(ReduceOp::sum, most, 1) == least);
    EXPECT_TRUE(folded(ReduceOp::prod, most, most) == 1);
  }
}

template <typename... Types>
void expect_arithmetic_of() {
  (expect_arithmetic<Types>(), ...);
}

TEST(Folds, ComputeInEveryRealTypeAndIntegersWrap) {
  expect_arithmetic_of<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                       std::uint16_t, std::uint32_t, std::uint64_t, float, double, long double>();
}

TEST(Folds, MultiplyComplexNumbers) {
  std::array narrow{1.0F, 2.0F, 3.0F, 4.0F};
  fold_for(ReduceOp::prod, Scalar::complex32).apply(narrow.data(), narrow.data(), &narrow[2], 8);
  EXPECT_EQ(narrow, (std::array{-5.0F, 10.0F, 3.0F, 4.0F}));
  std::array wide{1.0, 2.0, 3.0, 4.0};
  fold_for(ReduceOp::prod, Scalar::complex64).apply(wide.data(), wide.data(), &wide[2], 16);
  EXPECT_EQ(wide, (std::array{-5.0, 10.0, 3.0, 4.0}));
}

TEST(Folds, WorkInPlaceAtEveryLengthAndWriteNoFurther) {
  const Fold sum = fold_for(ReduceOp::sum, Scalar::int16);
  for (std::size_t count = 0; count < 70; ++count) {
    for (const std::size_t out : {0U, 1U}) {
      std::array inputs{std::vector<short>(70, 1), std::vector<short>(70, 2)};
      std::vector<short> expected = inputs[out];
      std::fill_n(expected.begin(), count, 3);
      sum.apply(inputs[out].data(), inputs[0].data(), inputs[1].data(), count * sizeof(short));
      EXPECT_EQ(inputs[out], expected);
    }
  }
}

TEST(Folds, ATieGoesToTheLowerRank) {
  for (const ReduceOp op : {ReduceOp::max, ReduceOp::min}) {
    EXPECT_TRUE(std::signbit(folded(op, -0.0, 0.0)));
    EXPECT_FALSE(std::signbit(folded(op, 0.0, -0.0)));
  }
}

TEST(Folds, ALongDoubleKeepsNoOldBytes) {
  const long double one = 1;
  std::array<long double, 2> sums{};
  std::memset(&sums[1], 0xff, sizeof one);
  for (long double& sum : sums)
    fold_for(ReduceOp::sum, Scalar::long_double).apply(&sum, &one, &one, sizeof one);
  const auto* const bytes = reinterpret_cast<const char*>(sums.data());
  EXPECT_EQ(std::string(bytes, sizeof one), std::string(bytes + sizeof one, sizeof one));
}

TEST(Folds, ExistOnlyWhereTheyMakeSenseAndTheirCodesDiffer) {
  EXPECT_EQ(fold_for(ReduceOp::bit_or, Scalar::real32).apply, nullptr);
  EXPECT_EQ(fold_for(ReduceOp::max, Scalar::complex64).apply, nullptr);
  const auto code = [](ReduceOp op, Scalar scalar) { return fold_for(op, scalar).code; };
  EXPECT_NE(code(ReduceOp::sum, Scalar::int32), code(ReduceOp::sum, Scalar::real32));
  EXPECT_NE(code(ReduceOp::sum, Scalar::int32), code(ReduceOp::prod, Scalar::int32));
  EXPECT_NE(code(ReduceOp::max, Scalar::int32), code(ReduceOp::max, Scalar::uint32));
}

}  // namespace
}  // namespace twill::coll
