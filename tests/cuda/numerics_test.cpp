#include <cmath>

#include "cuda/support.hpp"

// The results that docs/numerics.md promises, on the device.
namespace {

using namespace support;
using weft::axis;
using weft::Index;
using weft::Value;

/// Values of one Graph, each with the numbers that it must have, to within a share of their size.
class Promises {
 public:
  weft::Graph graph;

  template <class T = float>
  Value array(xt::xarray<T> elements) {
    return graph.parameter("p" + std::to_string(graph.size()), shared_tensor(elements));
  }

  Value gradient(Value y, Value x) { return weft::gradients(graph, {y}, {x})[0]; }

  void expect(const char* what, Value value, Numbers expected, double tolerance = 0) {
    fetches_.emplace_back(value);
    promises_.push_back({what, std::move(expected), tolerance});
  }

  void check() {
    weft::Session session(graph, {.device = cuda::Device()});
    for (auto promise = promises_.begin(); const weft::Tensor& result : session.run({}, fetches_)) {
      const auto& [what, expected, tolerance] = *promise++;
      const Numbers actual = numbers(result);
      INFO(what);
      REQUIRE(actual.size() == expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i) {
        CAPTURE(i, actual[i], expected[i]);
        CHECK((std::isnan(expected[i]) ? std::isnan(actual[i])
                                       : actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <=
                                                                         tolerance * std::abs(expected[i])));
      }
    }
  }

 private:
  struct Promise {
    const char* what;
    Numbers expected;
    double tolerance;
  };

  std::vector<weft::NodeRef> fetches_;
  std::vector<Promise> promises_;
};

/// Holds the greatest error of a float function to 4 ULP, over seeded arguments of every size.
void check_accuracy(const char* name, auto function, long double (*reference)(long double), float low,
                    float high) {
  std::vector<float> arguments;
  for (weft::Random random; arguments.size() < (counts() ? 1U << 10 : 1U << 21);)
    arguments.push_back(static_cast<float>(random.uniform(low, high) *
                                           (random.below(2) == 0 ? 1 : std::exp2(random.uniform(-20, 0)))));
  const auto results = weft::eval(function(cuda::Array(arguments))).to_host();
  double worst = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const long double exact = reference(arguments[i]);
    if (std::isnormal(static_cast<float>(exact)))
      worst = std::max(
          worst, static_cast<double>(std::abs(results[i] - exact)) / std::ldexp(1.0, std::ilogb(exact) - 23));
  }
  CAPTURE(name);
  CHECK(worst <= 4);
}

}  // namespace

TEST_CASE("integers, special values and empty arrays give the promised results") {
  Promises p;
  constexpr int most = std::numeric_limits<int>::max();
  p.expect("a sum of bytes", sum(p.array<std::uint8_t>(xt::ones<std::uint8_t>({1000}))), {1000});
  p.expect("a sum of integers", sum(p.array<int>({most, most, most})), {6442450941});
  p.expect("integer division", p.array<int>({-7, 5, -most - 1}) / p.array<int>({2, 0, -1}),
           {-3, 0, -most - 1});
  p.expect("variance", variance(p.array({1e4, 1e4 + 1, 1e4 + 2})), {2.0 / 3}, 1e-6);
  p.expect("NaN in max",
           weft::max(p.array({{not_a_number, 1, 2}, {1, not_a_number, 2}, {1, 2, not_a_number}}), axis<1>),
           Numbers(3, not_a_number));
  p.expect("NaN in argmax", argmax(p.array({1, not_a_number, 2, not_a_number})), {1});
  p.expect("max of -infinity", weft::max(p.array({-inf, -inf})), {-inf});
  const Value empty = p.array<float>(xt::zeros<float>({0, 2}));
  p.expect("an empty sum", sum(empty, axis<0>), {0, 0});
  p.expect("an empty mean", mean(empty, axis<0>), {not_a_number, not_a_number});
  p.expect("no means", mean(empty, axis<1>), {});
  p.expect("softmax's range", softmax(p.array({-2139, -2407, -2205})), {1, 0, 2.1705e-29}, 1e-4);
  p.expect("recomputed values", sum(softmax(p.array({1e10, 1.1e10, 0.9e10}) * 0.3)), {1});
  p.expect("exp's range", exp(p.array({88.5})), {2.7230878e38}, 1e-6);
  p.expect("pow", pow(p.array({0, 1}), p.array({0, not_a_number})), {1, 1});
  p.check();
}

TEST_CASE("tails, cancellation and dropped elements give the promised results") {
  Promises p;
  const Value negative = p.array({-1, -4});
  p.expect("a masked gradient", p.gradient(where(negative > 0, sqrt(negative), negative), negative), {1, 1});
  p.expect("an unused element", p.gradient(slice(negative / p.array({0, 2}), weft::range(1, {})), negative),
           {0, 0.5});
  const Value large = p.array({20, 15});
  p.expect("sigmoid's slope", p.gradient(sigmoid(large), large), {2.0611536e-9, 3.0590214e-7}, 1e-6);
  p.expect("tanh's slope", p.gradient(tanh(large / 2), large), {4.1223072e-9, 6.1180427e-7}, 1e-6);
  p.expect("gelu's tail", gelu(p.array({-5, -5.5})), {-1.4332579e-6, -1.0444259e-7}, 1e-6);
  p.expect("one dominant term", logsumexp(p.array({0, -20})), {2.0611536e-9}, 1e-6);
  const Value logits = p.array({-40, 20});
  p.expect("confidently wrong",
           p.gradient(sum(binary_cross_entropy(sigmoid(logits), p.array({1, 0}))), logits), {-1, 1}, 1e-6);
  p.expect("a constant channel", layer_norm(p.array<float>(xt::ones<float>({10, 10}) * 54321.9F)),
           Numbers(100, 0));
  xt::xarray<float> cancelling = xt::zeros<float>({40});
  cancelling[15] = -(cancelling[16] = cancelling[17] = 3e38F);
  p.expect("a running sum whose parts overflow", slice(cumsum(p.array(cancelling)), -1), {3e38F});
  p.expect("a long product", prod(tile(p.array({2, 0.5}), {5000})), {1});
  const Value tiny = p.array({1e-30F, 1e-30F, 2});
  p.expect("a product's gradient", p.gradient(prod(tiny), tiny), {2e-30, 2e-30, 0}, 1e-6);
  const Value special = p.array({{0, 2, 3}, {inf, 0, 1}, {not_a_number, -2, 4}});
  p.expect("the same with special factors", p.gradient(prod(special, axis<1>), special),
           {6, 0, 0, 0, inf, not_a_number, -8, not_a_number, not_a_number});
  p.check();
}

TEST_CASE("one value gives the same bits at every position") {
  const auto results = weft::eval(tanh(cuda::Array<float, 1>::zeros({37}) + 0.37F) * 3 + 1).to_host();
  CHECK(std::ranges::count(results, results[0]) == 37);
}

TEST_CASE("the main functions are within 4 ULP") {
  check_accuracy("exp", [](const auto& x) { return exp(x); }, expl, -88, 88);
  check_accuracy("log", [](const auto& x) { return log(x); }, logl, 0, 1000);
  check_accuracy("tanh", [](const auto& x) { return tanh(x); }, tanhl, -10, 10);
  check_accuracy(
      "sigmoid", [](const auto& x) { return sigmoid(x); }, [](long double x) { return 1 / (1 + expl(-x)); },
      -88, 20);
  check_accuracy("erf", [](const auto& x) { return erf(x); }, erfl, -5, 5);
  check_accuracy("sin", [](const auto& x) { return sin(x); }, sinl, -1e5, 1e5);
  check_accuracy("cos", [](const auto& x) { return cos(x); }, cosl, -1e5, 1e5);
}

// These sizes would take the stand-in minutes.

TEST_CASE("long sums are exact where they can be, and the same on every run", "[.large]") {
  constexpr Index count = Index{1} << 25;
  cuda::Array<float, 2> x;
  for (const weft::Shape& shape : {weft::Shape{count, 2}, weft::Shape{2, count}}) {
    weft::assign(x, weft::ones({shape[0], shape[1]}));
    const auto along = weft::axes(shape[0] == count ? 0 : 1);
    check_values(weft::eval(sum(x, along)).to_host(), {2}, {count, count});
    check_values(weft::eval(mean(x, along)).to_host(), {2}, {1, 1});
    CHECK(weft::eval(weft::max(cumsum(x, along))).to_host()() == count);
  }
  weft::assign(x, weft::random_normal(1, {4096, 4096}));
  const auto bins = weft::cast<int>(minimum(abs(x) * 100, 299));
  const auto run = [&] {
    return weft::eval(sum(x) + sum(sum(x, axis<0>)) + bincount(bins, 300, x)).to_host();
  };
  CHECK(run() == run());
}

TEST_CASE("large arrays agree with the CPU", "[.large]") {
  const xt::xtensor<float, 2> x = random_array<float>({700, 3001}, 1);
  check_formula(0, [](const auto& a) { return weft::argsort(weft::ravel(a)); }, x);
  check_formula(1e-3, [](const auto& a) { return weft::matmul(a, weft::transpose(a)); }, x);
  for (const weft::Shape& shape : {weft::Shape{70000, 32}, weft::Shape{4096, 768}, weft::Shape{300, 8192},
                                   weft::Shape{200, 50257}, weft::Shape{3, 600000}, weft::Shape{600000, 4}}) {
    CAPTURE(shape);
    const xt::xtensor<float, 2> y = random_array<float>(shape, 2);
    check_formula(
        1e-4,
        [](const auto& a) {
          return weft::grad<"x">(
              weft::layer_norm(weft::input<"x">(a)) + weft::log_softmax(weft::input<"x">(a), axis<0>) / 1000,
              weft::sin(a));
        },
        y);
  }
}

TEST_CASE("an infinite pixel reaches only the windows that hold it", "[.large]") {
  xt::xtensor<float, 4> images = xt::ones<float>({32, 64, 28, 28});
  images(0, 0, 9, 9) = inf;
  const xt::xtensor<float, 4> weights = xt::ones<float>({64, 64, 3, 3});
  check_formula(
      0, [](const auto& x, const auto& w) { return weft::convolution(x, w, {.pad = {1, 1}}); }, images,
      weights);
}

TEST_CASE("arrays of over 2^32 elements are indexed in 64 bits", "[.large]") {
  constexpr Index rows = 5;
  constexpr Index columns = 1000000003;
  cuda::Array<std::uint8_t, 2> x;
  weft::assign(x, weft::cast<std::uint8_t>(weft::expand_dims(weft::arange(rows), axis<1>) +
                                           weft::arange(columns) / (columns - 1)));
  check_values(weft::eval(weft::cast<Index>(sum(x, axis<1>)) - columns * weft::arange(rows)).to_host(),
               {rows}, Numbers(rows, 1));
  CHECK(weft::eval(argmax(x)).to_host()() == rows * columns - 1);
}
