#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>

#include "samples.hpp"

namespace {

using simd::Batch;

/// The first pair of samples on which the two functions differ, or nothing.
template <class T>
[[gnu::noinline]] std::string mismatch(Batch<T> (*batch)(Batch<T>, Batch<T>), T (*scalar)(T, T)) {
  static const auto values = samples<T>();
  for (const T b : values) {
    for (std::size_t first = 0; first < sample_count; first += Batch<T>::size) {
      T results[Batch<T>::size];
      batch(Batch<T>::load_unaligned(&values[first]), Batch<T>(b)).store_unaligned(results);
      for (std::size_t i = 0; i < Batch<T>::size; ++i) {
        const T a = values[first + i];
        if (!same(results[i], scalar(a, b))) return std::to_string(a) + ", " + std::to_string(b);
      }
    }
  }
  return "";
}

#define MISMATCH(batch, scalar)                                                               \
  mismatch<T>([]([[maybe_unused]] Batch<T> a, [[maybe_unused]] Batch<T> b) { return batch; }, \
              []([[maybe_unused]] T a, [[maybe_unused]] T b) { return static_cast<T>(scalar); })

template <class T>
Batch<T> as_number(simd::Mask<T> mask) {
  return simd::select(mask, Batch<T>(T{1}), Batch<T>(T{0}));
}

template <class T>
T rounded_product(T a, T b) {
  const volatile T product = a * b;
  return product;
}

template <class T>
T multiply_add(T a, T b, T c) {
  return simd::has_fma ? std::fma(a, b, c) : rounded_product(a, b) + c;
}

}  // namespace

TEMPLATE_TEST_CASE("comparisons agree with scalars", "", float, double, std::int32_t, std::uint32_t,
                   std::int64_t, std::uint64_t) {
  using T = TestType;
  CHECK(MISMATCH(as_number(a < b), a < b) == "");
  CHECK(MISMATCH(as_number(a <= b), a <= b) == "");
  CHECK(MISMATCH(as_number(a > b), a > b) == "");
  CHECK(MISMATCH(as_number(a >= b), a >= b) == "");
  CHECK(MISMATCH(as_number(a == b), a == b) == "");
  CHECK(MISMATCH(as_number(a != b), a != b) == "");
  CHECK(MISMATCH(as_number(simd::is_nan(a)), std::isnan(a)) == "");
}

TEMPLATE_TEST_CASE("floating operations are exact", "", float, double) {
  using T = TestType;
  // Adding zero hides which of two zeros was chosen, which is left to the target.
  CHECK(MISMATCH(simd::minimum(a, b) + T{0}, (a < b || std::isnan(a) ? a : b) + 0) == "");
  CHECK(MISMATCH(simd::maximum(a, b) + T{0}, (a > b || std::isnan(a) ? a : b) + 0) == "");
  CHECK(MISMATCH(simd::abs(a), std::abs(a)) == "");
  CHECK(MISMATCH(simd::negate(a), -a) == "");
  CHECK(MISMATCH(simd::sign(a), std::isnan(a) ? a : static_cast<T>((a > 0) - (a < 0))) == "");
  CHECK(MISMATCH(simd::floor(a), std::floor(a)) == "");
  CHECK(MISMATCH(simd::ceil(a), std::ceil(a)) == "");
  CHECK(MISMATCH(simd::round(a), std::nearbyint(a)) == "");
  CHECK(MISMATCH(simd::divide(a, b), a / b) == "");
}

TEMPLATE_TEST_CASE("products fuse only when asked to", "", float, double) {
  using T = TestType;
  CHECK(MISMATCH(simd::mul(a, b) + a, rounded_product(a, b) + a) == "");
  CHECK(MISMATCH(simd::fma(a, b, a), multiply_add(a, b, a)) == "");
  CHECK(MISMATCH(simd::fms(a, b, a), multiply_add(a, b, -a)) == "");
  CHECK(MISMATCH(simd::fnma(a, b, a), multiply_add(-a, b, a)) == "");
}

TEMPLATE_TEST_CASE("integer operations wrap and never trap", "", std::int32_t, std::uint32_t, std::int64_t,
                   std::uint64_t) {
  using T = TestType;
  using Wide = __int128;
  CHECK(MISMATCH(simd::minimum(a, b), a < b ? a : b) == "");
  CHECK(MISMATCH(simd::maximum(a, b), a > b ? a : b) == "");
  CHECK(MISMATCH(simd::abs(a), a > 0 ? a : -Wide{a}) == "");
  CHECK(MISMATCH(simd::negate(a), -Wide{a}) == "");
  CHECK(MISMATCH(simd::sign(a), a > 0 ? 1 : a == 0 ? 0 : -1) == "");
  CHECK(MISMATCH(simd::round(simd::floor(simd::ceil(a))), a) == "");
  CHECK(MISMATCH(simd::mul(a, b), static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b)) == "");
  CHECK(MISMATCH(simd::divide(a, b), b == 0 ? 0 : Wide{a} / b) == "");
}

TEMPLATE_TEST_CASE("fold takes every lane once", "", float, double, std::int32_t, std::uint32_t, std::int64_t,
                   std::uint64_t) {
  using B = Batch<TestType>;
  TestType powers[B::size];
  for (std::size_t i = 0; i < B::size; ++i) powers[i] = static_cast<TestType>(std::uint64_t{1} << i);
  CHECK(simd::fold(B::load_unaligned(powers), [](B a, B b) { return a + b; }) == (1 << B::size) - 1);
}

TEST_CASE("a folded maximum finds NaN in any lane") {
  using B = Batch<float>;
  for (std::size_t lane = 0; lane < B::size; ++lane) {
    float values[B::size] = {};
    values[lane] = std::numeric_limits<float>::quiet_NaN();
    CHECK(std::isnan(simd::fold(B::load_unaligned(values), [](B a, B b) { return simd::maximum(a, b); })));
  }
}
