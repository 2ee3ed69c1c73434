// The special functions where finite differences cannot check them: in tails and at edges.

#include <numbers>

#include "cpu/simd/measure.hpp"
#include "support/sessions.hpp"
#include "support/tails.hpp"

using namespace support;
using weft::DType;
using weft::Value;
namespace exact = measure::exact;
using exact::Real;

namespace {

using Unary = Value (*)(Value);
using Binary = Value (*)(Value, Value);

Value held(weft::Graph& graph, const Numbers& values, DType dtype = DType::float64) {
  const std::vector<float> narrow(values.begin(), values.end());
  return graph.parameter("x" + std::to_string(graph.size()),
                         dtype == DType::float64 ? shared_tensor(values) : shared_tensor(narrow));
}

Value derivative(weft::Graph& graph, Value y, Value x, int order = 1) {
  for (int i = 0; i < order; ++i) y = weft::gradients(graph, {sum(y)}, {x})[0];
  return y;
}

Numbers run(const weft::Graph& graph, Value y) { return numbers(weft::Session(graph).run({}, {y})[0]); }

/// In float and in double, each within that many of its own epsilons.
void check_slope(Unary function, int order, const std::vector<float>& points, Real (*slope)(Real),
                 double epsilons = 8) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    CAPTURE(dtype, order, points);
    weft::Graph graph;
    const Value x = held(graph, {points.begin(), points.end()}, dtype);
    Exact expected;
    for (const float point : points) expected.push_back(slope(point));
    check_digits(run(graph, derivative(graph, function(x), x, order)), expected,
                 epsilons * (dtype == DType::float32 ? 0x1p-23 : 0x1p-52));
  }
}

void check_slopes(Binary function, const Numbers& as, const Numbers& bs, const Exact& by_a, const Exact& by_b,
                  int order = 1) {
  CAPTURE(as, bs, order);
  weft::Graph graph;
  const Value a = held(graph, as);
  const Value b = held(graph, bs);
  const Value y = function(a, b);
  check_digits(run(graph, derivative(graph, y, a, order)), by_a, 1e-15);
  check_digits(run(graph, derivative(graph, y, b, order)), by_b, 1e-15);
}

/// In ULPs of the result, or of 1 if that is greater.
template <class T>
double worst_error_of_logaddexp() {
  const auto as = random_array<T>({20'000}, 1, -8, 8);
  const auto bs = random_array<T>({20'000}, 2, -8, 8);
  weft::Graph graph;
  const Numbers found =
      run(graph, logaddexp(graph.constant(weft::Tensor(as)), graph.constant(weft::Tensor(bs))));
  double worst = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Real expected = std::log(std::exp(Real{as(i)}) + std::exp(Real{bs(i)}));
    worst = std::max(worst, measure::ulps(static_cast<T>(found[i]), expected, 1));
  }
  return worst;
}

constexpr float below_one = 1 - 0x1p-20F;

}  // namespace

#define OF(formula) [](Value x) { return formula; }
#define IS(formula) [](Real x) -> Real { return formula; }

TEST_CASE("inverse functions keep their slopes near the ends of their domains") {
  const std::vector<float> ends{-1, -below_one, 0, 1e-20F, below_one, 1};
  check_slope(OF(asin(x)), 1, ends, IS(1 / std::sqrt(1 - x * x)));
  check_slope(OF(acos(x)), 1, ends, IS(-1 / std::sqrt(1 - x * x)));
  check_slope(OF(atanh(x)), 1, ends, IS(1 / (1 - x * x)));
  check_slope(OF(atan(x)), 1, {0, 1e15F, -inf}, IS(1 / (1 + x * x)));
  check_slope(OF(asinh(x)), 1, {0, -1e30F, inf}, IS(1 / std::sqrt(1 + x * x)));
  check_slope(OF(acosh(x)), 1, {1, 1 + 0x1p-20F, 1e30F, inf}, IS(1 / std::sqrt(x * x - 1)));
  check_slope(OF(cbrt(x)), 1, {0, -1e-30F, 1e30F}, IS(1 / (3 * std::cbrt(x * x))));
  check_slope(OF(cosh(x)), 1, {0, 1e-20F, -89}, IS(std::sinh(x)));
}

TEST_CASE("the normal distribution keeps its slopes in both tails") {
  check_slope(OF(ndtr(x)), 1, {-inf, -12, 0, 12, inf}, exact::normal_density);
  check_slope(OF(log_ndtr(x)), 1, {-inf, -1e30F, -1e4F, -20, -1, 0, 3, 12, inf}, exact::log_ndtr_slope);
  check_slope(OF(log_ndtr(x)), 2, {-1e15F, -1e4F, -100},
              IS(-1 + (1 - (6 - (50 - 518 / (x * x)) / (x * x)) / (x * x)) / (x * x)));
  check_slope(OF(ndtri(x)), 1, {0, 1e-35F, 1e-3F, 0.5, below_one, 1},
              IS(std::sqrt(2 * exact::pi) * std::exp(std::pow(exact::ndtri(x), 2) / 2)));
  check_slope(OF(erfinv(x)), 1, {-1, -below_one, 0, 0.5, below_one, 1},
              IS(std::sqrt(exact::pi) / 2 * std::exp(std::pow(exact::erfinv(x), 2))));
}

TEST_CASE("lgamma has three derivatives, on both sides of its poles, and refuses a fourth") {
  const std::vector<float> points{-20.125F, -3.01F, -0.25, -1e-9F, 1e-9F, 0.5, 1, 2.5, 4, 7.9F, 30, 1e15F};
  check_slope(OF(lgamma(x)), 1, points, IS(exact::polygamma(0, x)));
  check_slope(OF(lgamma(x)), 2, points, IS(exact::polygamma(1, x)));
  check_slope(OF(lgamma(x)), 3, points, IS(exact::polygamma(2, x)));
  check_slope(OF(digamma(x)), 1, {1}, IS(x * exact::pi * exact::pi / 6));
  check_slope(OF(digamma(x)), 1, {-2, 0}, IS(std::abs(x) + inf));
  weft::Graph graph;
  const Value x = held(graph, {1});
  CHECK_THROWS_WITH(derivative(graph, lgamma(x), x, 4), ContainsSubstring("Tetragamma"));
}

TEST_CASE("activations keep their slopes far from zero") {
  check_slope(OF(silu(x)), 1, {-80, -20, 0, 20, 1e30F}, IS((1 + x / (1 + std::exp(x))) / (1 + std::exp(-x))));
  check_slope(OF(silu(x)), 1, {-inf, inf}, IS(x > 0));
  check_slope(OF(elu(x, 2)), 1, {-inf, -80, 0, 1000, inf}, IS(x > 0 ? 1 : 2 * std::exp(x)));
  check_slope(OF(leaky_relu(x, 0.25)), 1, {-inf, 0, inf}, IS(x > 0 ? 1 : 0.25));
}

TEST_CASE("logaddexp neither overflows nor loses a small term") {
  CHECK(worst_error_of_logaddexp<float>() <= 2);
  CHECK(worst_error_of_logaddexp<double>() <= 2);
  const Numbers as{1000, 0, -1000, -inf, inf};
  const Numbers bs{1000, -50, -1001, -inf, -inf};
  check_digits(values(weft::logaddexp(as, bs)),
               {1000 + std::log(2.0L), std::exp(-50.0L), -1000 + std::log1p(std::exp(-1.0L)), -inf, inf},
               1e-15);
}

TEST_CASE("functions of two operands have the right slopes at zeros, ties and infinities") {
  const Binary length = [](Value a, Value b) { return hypot(a, b); };
  check_slopes(length, {0, 3e300, -3e-300, -inf}, {0, 4e300, 4e-300, 1}, {0, 0.6, -0.6, -1},
               {0, 0.8, 0.8, 0});
  const Binary total = [](Value a, Value b) { return logaddexp(a, b); };
  check_slopes(total, {1, 0, -inf, -inf, inf}, {1, -100, 0, -inf, 0}, {0.5, 1, 0, 0.5, 1},
               {0.5, std::exp(-100.0L), 1, 0.5, 0});
  check_slopes(total, {1, 0}, {1, -100}, {0.25, std::exp(-100.0L)}, {0.25, std::exp(-100.0L)}, 2);
  check_slopes([](Value a, Value b) { return xlogy(a, b); }, {0, 0, 3}, {0, 2, 0},
               {0, std::numbers::ln2, -inf}, {0, 0, inf});
  check_slopes([](Value a, Value b) { return copysign(a, b); }, {2, -2, -2, 0}, {-0.0, 1, -1, 1},
               {-1, -1, 1, 0}, {0, 0, 0, 0});
}
