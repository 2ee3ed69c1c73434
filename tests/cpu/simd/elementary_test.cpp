#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <string_view>
#include <vector>

#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>

#include "measure.hpp"
#include "samples.hpp"

namespace {

template <class T>
T call(std::string_view name, T x, T y = 0) {
  static const auto functions = measure::functions<T>();
  return (*std::ranges::find(functions, name, &measure::Function<T>::name))(x, y);
}

/// Special values and the edges of each function's range, with both signs.
template <class T>
std::vector<T> edges() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0, Limits::quiet_NaN(), Limits::infinity()};
  for (const T edge :
       {Limits::denorm_min(), (Limits::min)(), (Limits::max)(), T{0.5}, T{0.75}, T{1}, T{2}, T{3}, T{10},
        T{27}, T{200}, T{1 << 23}, T{1 << 24}, T{0x1p53}, T{0x1p100}, std::log((Limits::max)()),
        std::log((Limits::min)()), std::log(Limits::denorm_min())}) {
    values.insert(values.end(), {edge, std::nextafter(edge, T{0}), std::nextafter(edge, 2 * edge)});
  }
  for (std::size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  return values;
}

}  // namespace

TEMPLATE_TEST_CASE("elementary functions are within 4 ULP", "", float, double) {
  for (const auto& function : measure::functions<TestType>()) {
    const auto worst = measure::worst_error(function, measure::arguments(function, 40'000));
    CAPTURE(function.name, worst.x, worst.y);
    CHECK(worst.ulps <= 4);
  }
}

TEMPLATE_TEST_CASE("special values follow C99", "", float, double) {
  const auto values = edges<TestType>();
  for (const auto& function : measure::functions<TestType>()) {
    measure::Arguments<TestType> arguments;
    for (const TestType y : function.binary ? values : std::vector<TestType>{0}) {
      arguments.x.insert(arguments.x.end(), values.begin(), values.end());
      arguments.y.resize(arguments.x.size(), y);
    }
    arguments.x.resize((arguments.x.size() / simd::lanes + 1) * simd::lanes);
    arguments.y.resize(arguments.x.size());
    const auto worst = measure::worst_error(function, arguments);
    CAPTURE(function.name, worst.x, worst.y);
    CHECK(worst.ulps <= 4);
  }
}

TEMPLATE_TEST_CASE("a result does not depend on the other lanes", "", float, double) {
  using T = TestType;
  using B = simd::Batch<T>;
  const auto neighbours = edges<T>();
  for (const auto& function : measure::functions<T>()) {
    auto [x, y] = measure::arguments(function, 2048);
    for (std::size_t i = 0; i < neighbours.size(); ++i) x[i * 17] = neighbours[i];
    int differences = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::size_t first = i - i % B::size;
      const B together = function.batch(B::load_unaligned(&x[first]), B::load_unaligned(&y[first]));
      differences += !same(together.get(i % B::size), function(x[i], y[i]));
    }
    CAPTURE(function.name);
    CHECK(differences == 0);
  }
}

TEMPLATE_TEST_CASE("a result is not fused with the arithmetic around it", "", float, double) {
  using T = TestType;
  using B = simd::Batch<T>;
  int differences = 0;
  for (T x = -3; x < 3; x += T{1} / 64) {
    const B offset(T{1} / 3), inlined = simd::exp(B(x)) + offset;
    differences += !same(inlined.get(0), call("exp", x) + T{1} / 3);
  }
  CHECK(differences == 0);
}

TEMPLATE_TEST_CASE("values that users expect to be exact", "", float, double) {
  using T = TestType;
  constexpr T infinity = std::numeric_limits<T>::infinity(), nan = std::numeric_limits<T>::quiet_NaN();
  const struct {
    std::string_view name;
    T x, y, result;
  } cases[] = {{"exp", 0, 0, 1},
               {"exp", -infinity, 0, 0},
               {"exp", 1000, 0, infinity},
               {"expm1", -infinity, 0, -1},
               {"expm1", -T{0}, 0, -T{0}},
               {"log", 1, 0, 0},
               {"log", 0, 0, -infinity},
               {"log", -1, 0, nan},
               {"log1p", -1, 0, -infinity},
               {"rsqrt", 4, 0, 0.5},
               {"rsqrt", 0, 0, infinity},
               {"sin", -T{0}, 0, -T{0}},
               {"cos", 0, 0, 1},
               {"tanh", 45, 0, 1},
               {"tanh", -infinity, 0, -1},
               {"erf", 0, 0, 0},
               {"erf", 6, 0, 1},
               {"erf", -infinity, 0, -1},
               {"erfc", 0, 0, 1},
               {"erfc", -infinity, 0, 2},
               {"erfc", infinity, 0, 0},
               {"sigmoid", 0, 0, 0.5},
               {"sigmoid", 200, 0, 1},
               {"sigmoid", -infinity, 0, 0},
               {"softplus", 1000, 0, 1000},
               {"softplus", -infinity, 0, 0},
               {"tan", -T{0}, 0, -T{0}},
               {"asin", 1, 0, std::numbers::pi_v<T> / 2},
               {"acos", 1, 0, 0},
               {"acos", -1, 0, std::numbers::pi_v<T>},
               {"atan", infinity, 0, std::numbers::pi_v<T> / 2},
               {"cosh", 0, 0, 1},
               {"acosh", 1, 0, 0},
               {"atanh", -1, 0, -infinity},
               {"hypot", 3, 4, 5},
               {"hypot", nan, -infinity, infinity},
               {"silu", -infinity, 0, -T{0}},
               {"silu", 1e30f, 0, 1e30f},
               {"ndtr", 0, 0, 0.5},
               {"ndtr", infinity, 0, 1},
               {"ndtri", 0.5, 0, 0},
               {"ndtri", 0, 0, -infinity},
               {"erfinv", 1, 0, infinity},
               {"lgamma", 1, 0, 0},
               {"lgamma", 2, 0, 0},
               {"lgamma", -3, 0, infinity},
               {"digamma", 0, 0, -infinity},
               {"digamma", -3, 0, nan},
               {"pow", 0, 0, 1},
               {"pow", 1, nan, 1},
               {"pow", nan, 0, 1},
               {"pow", -1, infinity, 1},
               {"pow", -2, 3, -8},
               {"pow", 2, 10, 1024},
               {"pow", 3, 2, 9},
               {"pow", 10, 3, 1000},
               {"pow", 9, 0.5, 3},
               {"pow", -2, 0.5, nan},
               {"atan2", 0, 0, 0}};
  for (const auto& [name, x, y, expected] : cases) {
    const T result = call(name, x, y);
    CAPTURE(name, x, y, result);
    CHECK(same(result, expected));
  }
}

TEMPLATE_TEST_CASE("whole powers and their inverses are exact", "", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  for (int n = Limits::min_exponent - Limits::digits; n < Limits::max_exponent; ++n) {
    REQUIRE(call("exp2", static_cast<T>(n)) == std::ldexp(T{1}, n));
    REQUIRE(call("log2", std::ldexp(T{1}, n)) == static_cast<T>(n));
  }
  for (int n = Limits::min_exponent10; n <= Limits::max_exponent10; ++n)
    REQUIRE(call("log10", static_cast<T>(std::pow(10.0L, n))) == static_cast<T>(n));
  for (int n = -256; n <= 256; ++n) REQUIRE(call("cbrt", static_cast<T>(n * n * n)) == static_cast<T>(n));
}

TEMPLATE_TEST_CASE("fmod is exact for quotients of every size", "", float, double) {
  const auto functions = measure::functions<TestType>();
  const auto& fmod = *std::ranges::find(functions, "fmod", &measure::Function<TestType>::name);
  CHECK(measure::worst_error(fmod, measure::arguments(fmod, 40'000)).ulps == 0);
}

TEMPLATE_TEST_CASE("digamma keeps its digits beside its positive zero", "", float, double) {
  auto x = static_cast<TestType>(1.4616321449683623);
  for (int i = 0; i < 8; ++i) x = std::nextafter(x, TestType{0});
  for (int i = 0; i < 16; ++i, x = std::nextafter(x, TestType{2}))
    CHECK(measure::ulps(call("digamma", x), measure::exact::polygamma(0, x)) <= 4);
}

TEMPLATE_TEST_CASE("functions on the bits of floats agree with the standard library", "", float, double) {
  using T = TestType;
  using B = simd::Batch<T>;
  int differences = 0;
  for (const T x : edges<T>()) {
    differences += !same(simd::trunc(B(x)).get(0), std::trunc(x));
    differences += simd::is_inf(B(x)).get(0) != std::isinf(x);
    differences += simd::is_finite(B(x)).get(0) != std::isfinite(x);
    differences += simd::has_sign_bit(B(x)).get(0) != std::signbit(x);
    for (const T y : edges<T>()) {
      differences += !same(simd::copysign(B(x), B(y)).get(0), std::copysign(x, y));
      differences += !same(simd::nextafter(B(x), B(y)).get(0), std::nextafter(x, y));
    }
  }
  CHECK(differences == 0);
}

TEMPLATE_TEST_CASE("bounded functions stay within their bounds", "", float, double) {
  for (const auto& function : measure::functions<TestType>()) {
    if (function.name != "tanh" && function.name != "erf" && function.name != "sigmoid" &&
        function.name != "sin" && function.name != "cos")
      continue;
    TestType largest = function(std::numbers::pi_v<TestType> / 2);
    for (TestType x = 0; x < 42; x += TestType{1} / 4096)
      largest = (std::max)(largest, std::abs(function(x)));
    CAPTURE(function.name);
    CHECK(largest == 1);
  }
}

TEST_CASE("float results reach both ends of the range") {
  CHECK(std::abs(call("exp", 88.5f) / 2.7230878e38f - 1) < 1e-6f);
  CHECK(std::abs(call("sigmoid", -100.0f) / 3.7e-44f - 1) < 0.1f);
}
