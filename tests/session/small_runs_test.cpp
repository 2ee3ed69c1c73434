// Runs whose tasks are small enough to become bound calls, on both sides of each size at which that changes.

#include <functional>

#include <catch2/generators/catch_generators.hpp>

#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::DType;
using weft::Index;
using weft::range;
using weft::Shape;
using weft::Tensor;
using weft::Value;

namespace {

/// A graph of seeded parameters of one floating type.
struct Seeded {
  DType dtype;
  weft::Graph graph{};
  std::vector<std::shared_ptr<Tensor>> tensors{};

  double tolerance() const { return dtype == DType::float32 ? 2e-5 : 1e-13; }

  Tensor random(const Shape& shape, std::uint64_t seed) const {
    return dtype == DType::float32 ? Tensor(random_array<float>(shape, seed, -1, 1))
                                   : Tensor(random_array<double>(shape, seed, -1, 1));
  }

  Value parameter(const Shape& shape) {
    tensors.push_back(shared_tensor(random(shape, tensors.size() + 1)));
    return graph.parameter("p" + std::to_string(tensors.size()), tensors.back());
  }
};

/// Both matrices are row-major, and so is the result.
Numbers product_of(const Numbers& a, const Numbers& b, std::size_t depth) {
  const std::size_t columns = b.size() / depth;
  Numbers c(a.size() / depth * columns);
  for (std::size_t i = 0; i < c.size(); ++i) {
    for (std::size_t k = 0; k < depth; ++k) c[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
  }
  return c;
}

}  // namespace

TEST_CASE("small products agree with a scalar reference in every layout") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const std::vector<std::array<Index, 3>> edges{{1, 256, 9}, {1, 257, 9}, {1, 3, 512}, {1, 3, 513},
                                                {1, 96, 64}, {1, 64, 70}, {1, 65, 70}, {1, 128, 128},
                                                {2, 128, 3}, {2, 129, 3}, {8, 32, 2},  {8, 33, 2},
                                                {4, 32, 32}, {4, 48, 48}, {512, 5, 1}, {513, 5, 1}};
  std::vector<std::array<Index, 3>> sizes = edges;
  for (const Index rows : {1, 3, 8, 9}) {
    for (const Index depth : {1, 2, 7, 8, 16, 19}) {
      for (const Index columns : {1, 3, 8, 13, 16, 37, 70}) sizes.push_back({rows, depth, columns});
    }
  }
  for (const auto& size : sizes) {
    const Index rows = size[0], depth = size[1], columns = size[2];
    CAPTURE(dtype, rows, depth, columns);
    Seeded made{dtype};
    const auto layouts = [&](Index height, Index width) {
      return std::array{made.parameter({height, width}), transpose(made.parameter({width, height})),
                        slice(made.parameter({height, 2 * width}), range(), range({}, {}, -2)),
                        slice(made.parameter({height, width + 3}), range({}, {}, -1), range(3, {}))};
    };
    const Value bias = made.parameter({columns});
    const auto lefts = layouts(rows, depth), rights = layouts(depth, columns);
    auto session = make_session(made.graph);
    auto plain = make_session(made.graph, no_passes);
    const Numbers offsets = numbers(*made.tensors[0]);
    for (std::size_t pair = 0; pair < 16; pair += rows * depth * columns % 3 == 0 ? 3 : 1) {
      CAPTURE(pair);
      const Value a = lefts[pair / 4], b = rights[pair % 4];
      const auto& operands = plain.run({}, {a, b});
      Numbers expected =
          product_of(numbers(operands[0]), numbers(operands[1]), static_cast<std::size_t>(depth));
      const Value left = rows == 1 ? slice(a, 0) : a, right = columns == 1 ? slice(b, range(), 0) : b;
      const auto& results = session.run({}, {matmul(left, right), fully_connected(a, transpose(b), bias)});
      check_close(numbers(results[0]), expected, made.tolerance());
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i] += offsets[i % offsets.size()];
      check_close(numbers(results[1]), expected, made.tolerance());
    }
  }
}

TEST_CASE("small stages, copies and updates agree with a run of one node at a time") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  using Formula = std::function<Value(Value x, Value y, Value row, Value column, Value scalar)>;
  const auto long_chain = [](int length) -> Formula {
    return [=](Value x, Value y, Value, Value, Value) {
      for (int i = 0; i < length; ++i) x = abs(x - y) * 0.5;
      return x;
    };
  };
  const std::vector<Formula> formulas{
      [](Value x, Value y, Value row, Value column, Value s) {
        return tanh(x * row + column) * exp(s) - y * x;
      },
      [](Value x, Value y, Value row, Value, Value) { return where(x > row, sigmoid(y), x - 1); },
      [](Value x, Value, Value, Value column, Value s) { return x / (2 + column) + x / (3 + s); },
      [](Value x, Value y, Value, Value, Value) { return softmax(x) + y - mean(y * x, axis<0>); },
      [](Value x, Value y, Value, Value, Value) { return x * (weft::max)(y) + mean(square(x)); },
      [](Value x, Value, Value, Value column, Value s) {
        return x + mean(weft::apply<weft::detail::BroadcastLike>(column + s, x), axis<1>, weft::keepdims);
      },
      [](Value x, Value y, Value, Value, Value) {
        return y + slice(x, range({}, {}, -1), range({}, {}, -1));
      },
      [](Value, Value y, Value, Value, Value) { return y; },
      [](Value x, Value, Value, Value, Value s) {
        return weft::apply<weft::detail::BroadcastLike>(s * 2, x);
      },
      [](Value x, Value y, Value, Value column, Value) {
        return slice(concat(axis<1>, column, x * 2, column), range(), range(1, -1)) + y;
      },
      [](Value x, Value y, Value, Value, Value) {
        const Value count = weft::cast<std::int8_t>(x * 100) + weft::cast<std::int8_t>(y > 0);
        return where(weft::cast<std::int64_t>(count) * 3 > 10, x, y);
      },
      long_chain(4),
      long_chain(22),
      long_chain(23)};
  const std::vector<Shape> shapes{{1, 1},  {1, 3},  {1, 8},   {1, 13},  {1, 16}, {1, 40},
                                  {1, 64}, {1, 65}, {1, 512}, {1, 513}, {2, 5},  {3, 1},
                                  {3, 24}, {8, 8},  {8, 9},   {8, 64},  {8, 65}, {9, 4}};
  for (const Shape& shape : shapes) {
    for (std::size_t index = 0; index < formulas.size(); ++index) {
      CAPTURE(dtype, shape, index);
      std::vector<Numbers> outcomes;
      for (const weft::SessionOptions& options : {weft::SessionOptions{}, no_passes}) {
        Seeded made{dtype};
        const Value x = made.parameter(shape), y = made.parameter(shape), row = made.parameter({shape[1]});
        const Value column = made.parameter({shape[0], 1}), scalar = made.parameter({});
        const Value next = formulas[index](x, y, row, column, scalar);
        const std::vector<weft::NodeRef> fetches{mean(x * y, axis<1>), transpose(next) * 2, x > y};
        const std::vector<weft::Update> updates{{x, next}, {y, index % 2 == 0 ? x : x * next - y}};
        auto session = make_session(made.graph, options);
        Numbers& all = outcomes.emplace_back();
        const auto note = [&](const Tensor& tensor) {
          for (const double element : numbers(tensor)) all.push_back(element);
        };
        for (int run = 0; run < 2; ++run) {
          for (const Tensor& result : session.run({}, fetches, updates)) note(result);
          for (const auto& tensor : made.tensors) note(*tensor);
          // New tensors, at new addresses.
          for (std::size_t i = 0; i < 2; ++i) *made.tensors[i] = made.random(shape, 10 + i);
        }
      }
      check_close(outcomes[0], outcomes[1], Seeded{dtype}.tolerance());
    }
  }
}

TEST_CASE("a GRU runs a sample at a time as a scalar loop does, and allocates only at first") {
  const DType dtype = GENERATE(DType::float32, DType::float64);
  const Index units = GENERATE(1, 5, 8, 12, 16, 32, 70, 180);
  const bool feeds_state = GENERATE(false, true);
  CAPTURE(dtype, units, feeds_state);
  const auto n = static_cast<std::size_t>(units);
  Seeded made{dtype};
  const Value h = made.parameter({1, units}), w = made.parameter({1, 3 * units});
  const Value u = made.parameter({3 * units, units}), bias = made.parameter({3 * units});
  const Value next = gru_cell(made.graph.variable("x", dtype, {}) * w, h, u, bias);
  const Value y = mean(next);
  auto session = make_session(made.graph);
  const Numbers slopes = numbers(*made.tensors[1]), matrix = numbers(*made.tensors[2]);
  const Numbers offsets = numbers(*made.tensors[3]);
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  const Tensor* last = made.tensors[0].get();
  for (int step = 0; step < 6; ++step) {
    const double x = 0.25 * step - 0.5;
    Numbers state = numbers(*last), gates = product_of(matrix, state, n);
    double total = 0;
    for (std::size_t i = 0; i < gates.size(); ++i) gates[i] += offsets[i];
    for (std::size_t i = 0; i < n; ++i) {
      const double reset = logistic(x * slopes[i] + gates[i]);
      const double update = logistic(x * slopes[n + i] + gates[n + i]);
      const double candidate = std::tanh(x * slopes[2 * n + i] + reset * gates[2 * n + i]);
      total += state[i] = (1 - update) * candidate + update * state[i];
    }
    const std::size_t allocations = allocation_count();
    const auto& results = feeds_state ? session.run({{"x", x}, {h, *last}}, {y, next})
                                      : session.run({{"x", x}}, {y}, {{h, next}});
    CHECK((step == 0 || allocation_count() == allocations));
    if (feeds_state) last = &results[1];
    check_close(numbers(results[0]), {total / static_cast<double>(n)}, made.tolerance());
    check_close(numbers(*last), state, made.tolerance());
  }
}

TEST_CASE("a call that only resembles a prepared one is not taken for it") {
  weft::Graph graph, other;
  const auto weights = shared_tensor(Numbers{1, 2});
  const Value x = graph.variable("x", DType::float64), z = graph.variable("z", DType::float64);
  const Value foreign = other.variable("x", DType::float64);
  const Value w = graph.parameter("w", weights), y = identity(x * w - z, "y");
  auto session = make_session(graph);
  const Numbers a{3, 4}, b{1, 1}, wide{5, 0, 6, 0};
  const auto as_prepared = [&] { check_values(session.run({{x, a}, {"z", b}}, {y})[0], {2}, {2, 7}); };
  as_prepared();
  as_prepared();
  check_values(session.run({{"z", a}, {"x", b}}, {"y:0"})[0], {2}, {-2, -2});
  check_values(session.run({{x, a}, {z, b}}, {w})[0], {2}, {1, 2});
  check_values(session.run({{x, 2}, {z, b}}, {y})[0], {2}, {1, 3});
  const weft::detail::Strided gaps{weft::detail::strided_of(wide).data, DType::float64, {2}, {2}};
  check_values(session.run({{x, gaps}, {z, b}}, {y})[0], {2}, {4, 11});
  CHECK_THROWS_WITH(session.run({{x, std::vector<float>{3, 4}}, {z, b}}, {y}),
                    ContainsSubstring("is fed float32"));
  CHECK_THROWS_WITH(session.run({{foreign, a}, {z, b}}, {y}), ContainsSubstring("different graphs"));
  CHECK_THROWS_WITH(session.run({{"", a}, {z, b}}, {y}), ContainsSubstring("no node named"));
  CHECK_THROWS_WITH(session.run({{Value{}, a}, {z, b}}, {y}), ContainsSubstring("empty"));
  *weights = Tensor(std::vector<float>{1, 2});
  CHECK_THROWS_WITH(session.run({{x, a}, {z, b}}, {y}), ContainsSubstring("no longer float64"));
  *weights = Tensor(Numbers{1, 2});
  as_prepared();
}

TEST_CASE("a sum over an axis of one element reads a parameter before its update") {
  weft::Graph graph;
  const auto tensor =
      shared_tensor(xt::xtensor<float, 2>{{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}});
  const Numbers before = numbers(*tensor);
  const weft::Value p = graph.parameter("p", tensor);
  const weft::Value total = sum(p, weft::axis<0>);
  CHECK(numbers(make_session(graph).run({}, {total}, {{p, p + p}})[0]) == before);
  CHECK(numbers(*tensor)[15] == 32);
}
