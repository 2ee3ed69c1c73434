#include <functional>
#include <numbers>

#include <catch2/generators/catch_generators.hpp>

#include "support/sessions.hpp"
#include "support/tails.hpp"

using namespace support;
using weft::axis;
using weft::DType;
using weft::Shape;
using weft::Value;

namespace {

using Formula = std::function<Value(Value)>;
using Reference = long double (*)(long double);

/// Runs formulas of one variable, at one type, with the passes on or off.
struct Runner {
  DType dtype = GENERATE(DType::float32, DType::float64);
  bool passes = GENERATE(true, false);

  double by_type(double for_float, double for_double) const {
    return dtype == DType::float32 ? for_float : for_double;
  }
  double ulps(double count) const { return count * by_type(0x1p-23, 0x1p-52); }

  weft::Tensor tensor(const Numbers& elements, const Shape& shape) const {
    if (dtype == DType::float64) return weft::Tensor(weft::view(elements.data(), shape));
    const std::vector<float> rounded(elements.begin(), elements.end());
    return weft::Tensor(weft::view(rounded.data(), shape));
  }

  Value constant(Value beside, const Numbers& elements, const Shape& shape) const {
    return {beside.builder(),
            beside.builder().frozen_input(beside.builder().names.next("given"), tensor(elements, shape))};
  }

  /// The formula's value, or the gradient of its sum, or the gradient of that gradient's sum.
  Numbers derivative(int order, const Formula& formula, const Numbers& elements, Shape shape = {}) const {
    if (shape.empty()) shape = {elements.size()};
    weft::Graph graph;
    const Value x = graph.variable("x", dtype, Shape::filled(shape.size(), weft::dynamic));
    Value y = formula(x);
    for (; order > 0; --order) y = weft::gradients(graph, {y}, {x})[0];
    return numbers(make_session(graph, passes ? weft::SessionOptions{} : no_passes)
                       .run({{x, tensor(elements, shape)}}, {y})[0]);
  }

  /// At numbers of few digits, evenly spread from `low` to `high`.
  void sweep(int order, const Formula& formula, Reference exact, double low, double high,
             double most_ulps) const {
    Numbers points;
    Exact expected;
    for (int i = 0; i <= 500; ++i) {
      points.push_back(std::round((low + (high - low) * i / 500) * 64) / 64);
      expected.push_back(exact(points.back()));
    }
    check_digits(derivative(order, formula, points), expected, ulps(most_ulps));
  }
};

long double logistic(long double x) { return 1 / (1 + std::exp(-x)); }
long double logistic_slope(long double x) { return logistic(x) * logistic(-x); }
long double soft_plus(long double x) { return (std::max)(x, 0.L) + std::log1p(std::exp(-std::abs(x))); }
long double normal_tail(long double x) { return std::erfc(-x / std::numbers::sqrt2_v<long double>) / 2; }

/// Rows of (x, 0).
Value beside_zero(Value x) { return stack(axis<1>, x, stop_gradient(x) * 0); }
Value first_column(Value x) { return slice(x, weft::range(), 0); }

}  // namespace

TEST_CASE("activations and their slopes keep their tails") {
  const Runner run;
  const double far = run.by_type(85, 700);
  run.sweep(1, [](Value x) { return sigmoid(x); }, logistic_slope, -far, far, 8);
  run.sweep(
      1, [](Value x) { return tanh(x); }, [](long double x) { return 4 * logistic_slope(2 * x); }, -far / 2,
      far / 2, 8);
  run.sweep(2, [](Value x) { return softplus(x); }, logistic_slope, -far, far, 8);
  run.sweep(
      2, [](Value x) { return sigmoid(x); },
      [](long double x) { return -logistic_slope(x) * std::tanh(x / 2); }, -far, far, 12);
  // In double, the reference's own argument is rounded by a third of an ULP of the result.
  const double deep = run.by_type(13, 37);
  run.sweep(
      0, [](Value x) { return gelu(x); }, [](long double x) { return x * normal_tail(x); }, -deep, deep, 8);
  run.sweep(
      1, [](Value x) { return gelu(x); },
      [](long double x) {
        return normal_tail(x) + x * std::exp(-x * x / 2) * std::numbers::inv_sqrtpi_v<long double> /
                                    std::numbers::sqrt2_v<long double>;
      },
      -deep, -1.5, 16);
  run.sweep(
      0, [](Value x) { return erfc(x); }, [](long double x) { return std::erfc(x); }, -6, run.by_type(9, 26),
      4);
}

TEST_CASE("the slope of atan2 neither overflows nor vanishes on the way") {
  const Runner run;
  const double huge = run.by_type(0x1p100, 0x1p900);
  const auto angle = [](Value x) { return atan2(x, stop_gradient(x)); };
  check_digits(run.derivative(1, angle, {huge, 1 / huge, 0}), {0.5 / huge, 0.5 * huge, 0}, run.ulps(2));
  check_digits(run.derivative(1, [](Value y) { return atan2(y, 1); }, {inf, -inf}), {0, 0}, 0);
}

TEST_CASE("a dominant term leaves the others their digits") {
  const Runner run;
  const double far = run.by_type(80, 690);
  const Formula total = [](Value x) { return logsumexp(beside_zero(x), axis<1>); };
  run.sweep(0, total, soft_plus, -far, far, 8);
  run.sweep(1, total, logistic, -far, far, 8);
  const Formula log_share = [](Value x) { return first_column(log_softmax(beside_zero(x))); };
  run.sweep(0, log_share, [](long double x) { return -soft_plus(-x); }, -far, far, 8);
  run.sweep(1, log_share, [](long double x) { return logistic(-x); }, -far, far, 8);
  run.sweep(1, [](Value x) { return first_column(softmax(beside_zero(x))); }, logistic_slope, -far, far, 12);
  const Formula sparse = [](Value x) {
    return sparse_softmax_cross_entropy_with_logits(beside_zero(x), x != x);
  };
  const Formula dense = [&](Value x) {
    return softmax_cross_entropy_with_logits(beside_zero(x), run.constant(x, {1, 0}, {2}));
  };
  for (const Formula& loss : {sparse, dense}) {
    run.sweep(0, loss, [](long double x) { return soft_plus(-x); }, -far, far, 8);
    run.sweep(1, loss, [](long double x) { return -logistic(-x); }, -far, far, 8);
  }
}

TEST_CASE("impossible states add nothing to a gradient") {
  const Runner run;
  const auto logs = [&](Value w) { return run.constant(w, {-inf, -inf, 0, 1, -inf, 1}, {3, 2}); };
  const Formula shifted = [&](Value w) { return logsumexp(logsumexp(logs(w) + w, axis<1>)); };
  check_digits(run.derivative(1, shifted, {0.5}), {1}, run.ulps(4));
  check_digits(run.derivative(0, [&](Value w) { return logsumexp(logs(w) * w, axis<1>); }, {1}),
               {-inf, soft_plus(1), 1}, run.ulps(4));
  check_digits(run.derivative(1, [&](Value w) { return logsumexp(logs(w) * w); }, {1}),
               {logistic(1 + std::log(2.L))}, run.ulps(4));
  const Formula tempered = [&](Value w) { return slice(softmax(logs(w) * w), weft::range(1, {}), 1); };
  check_digits(run.derivative(1, tempered, {1}), {logistic_slope(1)}, run.ulps(8));
}

TEST_CASE("a confident mistake keeps its loss and its gradient") {
  const Runner run;
  const double far = run.by_type(85, 700);
  const auto on_logits = [](Value z, int target) { return binary_cross_entropy_with_logits(z, target); };
  const auto on_sigmoid = [](Value z, int target) { return binary_cross_entropy(sigmoid(z), target); };
  const auto on_view = [](Value z, int target) {
    return binary_cross_entropy(squeeze(identity(sigmoid(expand_dims(z, axis<1>)), "p"), axis<1>), target);
  };
  const auto on_join = [](Value z, int target) {
    const Value joined =
        concat(axis<0>, sigmoid(slice(z, weft::range(0, 1))), sigmoid(slice(z, weft::range(1, {}))));
    return binary_cross_entropy(weft::cast<double>(joined), target);
  };
  for (const auto loss : {+on_logits, +on_sigmoid, +on_view, +on_join}) {
    const Formula no = [&](Value z) { return loss(z, 0); };
    const Formula yes = [&](Value z) { return loss(z, 1); };
    run.sweep(0, no, soft_plus, -far, far, 8);
    run.sweep(1, no, logistic, -far, far, 8);
    run.sweep(1, yes, [](long double z) { return -logistic(-z); }, -far, far, 8);
    run.sweep(2, yes, logistic_slope, -far, far, 8);
    check_digits(run.derivative(0, yes, {inf, -inf}), {0, inf}, 0);
  }
  const Formula by_target = [&](Value t) {
    return binary_cross_entropy(sigmoid(run.constant(t, {-150, 20}, {2})), t);
  };
  check_digits(run.derivative(1, by_target, {1, 0}), {150, -20}, 0);
}

TEST_CASE("a sigmoid under a loss can still be fed, and differentiated by") {
  weft::Graph graph;
  const Value z = graph.variable("z", DType::float64, {1});
  const Value p = sigmoid(z);
  const Value loss = binary_cross_entropy(p, 1);
  const auto slopes = weft::gradients(graph, {loss}, {p, z});
  auto session = make_session(graph);
  check_values(session.run({{p, Numbers{0.25}}}, {loss})[0], {1}, {std::log(4)}, 1e-15);
  const auto& results = session.run({{z, Numbers{0}}}, {slopes[0], slopes[1]});
  check_values(results[0], {1}, {-2}, 1e-15);
  check_values(results[1], {1}, {-0.5}, 1e-15);
}

TEST_CASE("a constant channel is normalised to 0, and one near it keeps its spread") {
  const Runner run;
  const Formula by_batch = [&](Value x) {
    return std::get<0>(batch_norm_training(x, run.constant(x, {1}, {1}), run.constant(x, {0}, {1})));
  };
  const Formula by_layer = [](Value x) { return layer_norm(x, axis<0, 2>); };
  const Formula spread = [](Value x) { return variance(x); };
  for (const double level : {54321.9, -0.1, 1.2345678912345e13, run.by_type(3.3e30, 3.3e250)}) {
    CAPTURE(level);
    for (const Formula& normalise : {by_batch, by_layer})
      check_digits(run.derivative(0, normalise, Numbers(1210, level), {10, 1, 121}), Exact(1210, 0), 0);
    if (level < 1e20) check_digits(run.derivative(0, spread, Numbers(1210, level)), {0}, 0);
  }
  Numbers near(1000, run.by_type(8e6 + 1, 4e15 + 1));
  for (std::size_t i = 0; i < near.size(); i += 4) near[i] += 1;
  check_digits(run.derivative(0, spread, near), {0.1875}, run.ulps(64));
  // The Hessian's first row, where the variance itself is 0.
  weft::Graph graph;
  const Value x = graph.variable("x", run.dtype, {2});
  const Value row = weft::gradients(graph, {slice(weft::gradients(graph, {variance(x)}, {x})[0], 0)}, {x})[0];
  check_values(make_session(graph).run({{x, run.tensor({3, 3}, {2})}}, {row})[0], {2}, {0.5, -0.5});
}

TEST_CASE("products along any axes overflow only if their results do") {
  const Runner run;
  const int reach = static_cast<int>(run.by_type(100, 900));
  for (const Shape& shape : {Shape{2, 1002, 1}, Shape{3, 6, 37}, Shape{2, 70, 3}, Shape{20, 132, 1}}) {
    // Along the middle axis, each factor is huge or tiny by turns.
    Numbers factors = values(random_array<float>(shape, 1, 0.9, 1.1));
    const auto inner = static_cast<std::size_t>(shape[2]);
    const auto length = static_cast<std::size_t>(shape[1]);
    const auto line_of = [&](std::size_t i) { return i / (length * inner) * inner + i % inner; };
    Exact products(factors.size() / length, 1);
    for (std::size_t i = 0; i < factors.size(); ++i) {
      factors[i] = std::ldexp(i % 7 == 0 ? -factors[i] : factors[i], i / inner % 2 == 0 ? reach : -reach);
      products[line_of(i)] *= factors[i];
    }
    Exact others;
    for (std::size_t i = 0; i < factors.size(); ++i) others.push_back(products[line_of(i)] / factors[i]);
    const Formula along = [](Value x) { return prod(x, axis<1>); };
    const Formula last = [](Value x) { return prod(transpose(x, {0, 2, 1}), axis<2>, weft::keepdims); };
    for (const Formula& product : {along, last}) {
      check_digits(run.derivative(0, product, factors, shape), products, run.ulps(64));
      check_digits(run.derivative(1, product, factors, shape), others, run.ulps(64));
    }
  }
}

TEST_CASE("a product's derivatives hold at zeros, infinities and tiny factors") {
  const Runner run;
  const Formula product = [](Value x) { return prod(x); };
  const double tiny = run.by_type(0x1p-100, 0x1p-900);
  check_digits(run.derivative(0, product, {1 / tiny, -1 / tiny}), {-inf}, 0);
  CHECK(std::isnan(run.derivative(0, product, {0, inf})[0]));
  check_digits(run.derivative(1, product, {tiny, tiny, 2}), {2 * tiny, 2 * tiny, 0}, 0);
  check_digits(run.derivative(1, product, {0, 3, -2}), {-6, 0, 0}, 0);
  check_digits(run.derivative(1, product, {inf, 3, -2}), {-6, -inf, inf}, 0);
  check_digits(run.derivative(2, product, {tiny, 3, 2}), {5, 2, 3}, run.ulps(2));
  check_digits(run.derivative(2, product, {0, 0, 2}), {2, 2, 0}, 0);
}

TEST_CASE("an element that the result does not use adds nothing to a gradient") {
  const Runner run;
  using weft::range;
  const auto indices = [](Value beside, std::vector<int> listed) {
    return Value(beside.builder(),
                 beside.builder().frozen_input(beside.builder().names.next("indices"), weft::Tensor(listed)));
  };
  const auto images = [](Value x) { return reshape(x, {1, 1, 4, 4}); };
  const std::vector<Formula> formulas{
      [](Value x) { return slice(x, range(1, {}), range({}, {}, -2)); },
      [](Value x) {
        return slice(x, 1) * slice(x, range(), 2) + slice(transpose(x), 3) + sum(slice(transpose(x), 3));
      },
      [&](Value x) { return gather(exp(x), indices(x, {3, 1, 3}), axis<1>); },
      [](Value x) { return std::get<1>(weft::split<2>(x)); },
      [](Value x) { return (weft::max)(x, axis<1>); },
      [](Value x) { return slice((weft::min)(-x, axis<0>), range(2, {})); },
      [](Value x) { return slice(prod(x, axis<1>), 2); },
      [](Value x) { return slice(mean(x, axis<0>) * 2, 1); },
      [](Value x) { return slice(softmax(x), 1, 2) + slice(log_softmax(x), 3, 0); },
      [](Value x) { return div_no_nan(x, weft::detail::typed_like(x, x > 1.2)); },
      [](Value x) { return std::get<0>(top_k(x, 2)); },
      [&](Value x) { return max_pool(images(x), {.kernel = {2, 2}}); },
      [&](Value x) { return average_pool(images(x), {.kernel = {3, 3}}); },
      [](Value x) { return slice(cumsum(x, axis<0>, {.exclusive = true}), range(0, 3)); },
      [](Value x) { return slice(concat(axis<0>, x, pad(x, {.before = {1, 0}})), range(3, 6)); },
      [](Value x) { return relu(x - 1) + maximum(x, 1.2) + clip(x, 1.1, 9); },
      [](Value x) { return where(x > 1.5, x, 0) + slice(x, 0); },
  };
  const Numbers point = values(random_array<float>({16}, 1, 0.5, 2));
  for (std::size_t index = 0; index < formulas.size(); ++index) {
    CAPTURE(index);
    const Numbers plain = run.derivative(1, formulas[index], point, {4, 4});
    REQUIRE(std::ranges::count(plain, 0) > 0);
    // The unused elements become -infinity, with an infinite slope.
    Numbers divisors;
    for (const double slope : plain) divisors.push_back(slope == 0 ? -0.0 : 1);
    const Formula spoiled = [&](Value x) { return formulas[index](x / run.constant(x, divisors, {4, 4})); };
    check_digits(run.derivative(1, spoiled, point, {4, 4}), {plain.begin(), plain.end()}, run.ulps(8));
  }
}

TEST_CASE("constants are folded into weights only where that changes no more than rounding") {
  const Runner run;
  const double huge = run.by_type(0x1p100, 0x1p900);
  const auto scaled = [&](double weight, double divisor, double x) {
    const Formula layer = [&](Value in) {
      return matmul(in, run.constant(in, {1, weight, 0, 0}, {2, 2})) / run.constant(in, {2, divisor}, {2});
    };
    return run.derivative(0, layer, {x, 1}, {1, 2});
  };
  check_digits(scaled(-1, 0, 1), {0.5, -inf}, 0);
  check_digits(scaled(huge, 1 / huge, 1 / huge), {0.5 / huge, huge}, 0);
  check_digits(scaled(1 / huge, huge, huge), {0.5 * huge, 1 / huge}, 0);
  check_digits(scaled(3, 4, 2), {1, 1.5}, 0);
  const double greatest = run.by_type(0x1p125, 0x1p1021);
  const Formula biased = [&](Value in) {
    return fully_connected(in, run.constant(in, {1}, {1, 1}), run.constant(in, {greatest}, {1})) * 100;
  };
  check_digits(run.derivative(0, biased, {-greatest}, {1, 1}), {0}, 0);
}
