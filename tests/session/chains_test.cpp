#include <algorithm>
#include <cmath>

#include "support/sessions.hpp"

using namespace support;
using weft::Index;
using weft::Value;

namespace {

/// A graph's value, and the same computed one element at a time.
template <class T>
struct Term {
  Value value;
  std::vector<T> elements;
};

constexpr auto choose = []<class Condition>(Condition condition, auto a, auto b) {
  if constexpr (std::is_same_v<Condition, bool>) {
    return condition ? a : b;
  } else {
    return where(condition, a, b);
  }
};

/// Each op is exact or correctly rounded, and no product can be fused into a sum except by a power of two.
template <class T>
Term<T> random_op(weft::Random& random, const Term<T>& a, const Term<T>& b, const Term<T>& c) {
  const auto make = [&](auto on_values, auto on_elements) {
    Term<T> made{on_values(a.value, b.value, c.value), a.elements};
    for (std::size_t i = 0; i < made.elements.size(); ++i)
      made.elements[i] = static_cast<T>(on_elements(a.elements[i], b.elements[i], c.elements[i]));
    return made;
  };
  const auto both = [&](auto formula) { return make(formula, formula); };
  using std::abs, std::floor, std::sqrt;
  switch (static_cast<int>(random.uniform(0, 14))) {
    case 0: return both([](auto x, auto y, auto) { return x + y; });
    case 1: return both([](auto x, auto y, auto) { return x - y; });
    case 2: return both([](auto x, auto y, auto) { return x * T{0.5} - y; });
    case 3: return both([](auto x, auto y, auto) { return y - T{0.25} * x; });
    case 4: return both([](auto x, auto y, auto) { return x / (abs(y) + 1); });
    case 5: return both([](auto x, auto, auto) { return sqrt(abs(x)); });
    case 6: return both([](auto x, auto, auto) { return 1 - floor(x); });
    case 7: return both([](auto x, auto y, auto z) { return choose(x > y, z, x); });
    case 8: return both([](auto x, auto y, auto z) { return choose(x <= 0, y - z, -y); });
    case 9: return both([](auto x, auto y, auto z) { return choose((x < y) && (z != x), x, z); });
    case 10:
      return make([](Value x, Value y, Value) { return maximum(y, minimum(x, 2)); },
                  [](T x, T y, T) { return std::max(y, std::min(x, T{2})); });
    case 11:
      return make([](Value x, Value y, Value) { return clip(x * y, -3, 3); },
                  [](T x, T y, T) { return std::clamp<T>(x * y, -3, 3); });
    case 12:
      return make([](Value x, Value y, Value) { return where(x > y, x, 0) + weft::cast<T>(x > y); },
                  [](T x, T y, T) { return x > y ? x + 1 : 0; });
    default:
      using Other = std::conditional_t<sizeof(T) == 4, double, float>;
      return make(
          [](Value x, Value y, Value) { return weft::cast<T>(weft::cast<Other>(x) + weft::cast<Other>(y)); },
          [](T x, T y, T) { return static_cast<Other>(x) + static_cast<Other>(y); });
  }
}

template <class T>
std::vector<T> broadcast_elements(const xt::xarray<T>& array, Index rows, Index columns) {
  std::vector<T> elements;
  const bool has_rows = array.dimension() == 2 && array.shape()[0] > 1;
  const Index width = array.dimension() == 2 ? static_cast<Index>(array.shape()[1]) : 1;
  for (Index i = 0; i < rows * columns; ++i)
    elements.push_back(array.data()[(has_rows ? i / columns * width : 0) + i % columns % width]);
  return elements;
}

template <class T>
void check_exactly(const weft::Tensor& tensor, const std::vector<T>& expected) {
  CHECK(numbers(tensor) == Numbers(expected.begin(), expected.end()));
}

template <class T>
void check_random_chain(std::uint64_t seed) {
  constexpr Index widths[]{1, 37, 256, 320, 336, 352, 1000, 1088};
  weft::Random random(seed);
  const Index rows = 1 + static_cast<Index>(seed % 3);
  const Index columns = widths[seed % std::size(widths)];
  CAPTURE(seed, rows, columns, sizeof(T));

  weft::Graph graph;
  const auto start = random_array<T>({rows, columns}, seed);
  const auto state = shared_tensor(start);
  std::vector<Term<T>> terms{{graph.parameter("state", state), broadcast_elements(start, rows, columns)}};
  const std::vector<weft::Shape> shapes{{}, {rows, 1}, {1, columns}, {rows, columns}};
  std::vector<xt::xarray<T>> arrays;
  std::vector<weft::Feed> feeds;
  arrays.reserve(shapes.size());
  for (const weft::Shape& shape : shapes) {
    const auto& array = arrays.emplace_back(random_array<T>(shape, 1000 * seed + terms.size()));
    terms.push_back({graph.variable("x" + std::to_string(terms.size()), weft::dtype_of<T>),
                     broadcast_elements(array, rows, columns)});
    feeds.emplace_back(terms.back().value, array);
  }
  const auto any_term = [&] {
    return terms[static_cast<std::size_t>(random.uniform(0, 1) * double(terms.size()))];
  };
  for (int left = 1 + static_cast<int>(random.uniform(0, seed % 5 == 0 ? 60 : 10)); left > 0; --left) {
    std::array operands{any_term(), any_term(), any_term()};
    operands[random.uniform(0, 1) < 0.7 ? 0 : 1] = terms.back();
    terms.push_back(random_op(random, operands[0], operands[1], operands[2]));
  }
  const auto full_size = [&](Term<T> term) {
    term.value = term.value + terms[0].value;
    std::ranges::transform(term.elements, terms[0].elements, term.elements.begin(), std::plus{});
    return term;
  };
  const Term<T> last = full_size(terms.back());
  const Term<T> other = full_size(any_term());

  auto session = make_session(graph);
  check_exactly(session.run(feeds, {last.value})[0], last.elements);
  const auto& results = session.run(feeds, {max(last.value), other.value});
  check_exactly(results[0], std::vector{std::ranges::max(last.elements)});
  check_exactly(results[1], other.elements);
  check_exactly(session.run(feeds, {other.value}, {{terms[0].value, last.value}})[0], other.elements);
  check_exactly(*state, last.elements);
}

/// A session's elements have the bits of an expression's.
template <class T>
void check_like_expression(auto formula, const weft::Shape& shape, const weft::Shape& second_shape) {
  const auto a = random_array<T>(shape, 1);
  const auto b = random_array<T>(second_shape, 2);
  weft::Graph graph;
  const Value x = graph.variable("a", weft::dtype_of<T>);
  const Value y = graph.variable("b", weft::dtype_of<T>);
  const Value result = formula(x, y);
  auto session = make_session(graph);
  const weft::Tensor expected = computed(formula(weft::input(a), weft::input(b)));
  CHECK(std::ranges::equal(session.run({{x, a}, {y, b}}, {result})[0].bytes(), expected.bytes()));
}

}  // namespace

TEST_CASE("seeded chains agree exactly with a scalar reference") {
  for (std::uint64_t seed = 0; seed < 240; ++seed) {
    check_random_chain<float>(seed);
    check_random_chain<double>(seed);
  }
}

TEST_CASE("long ops and masks in a chain give the bits of an expression") {
  constexpr auto mixed = weft::fuse([](auto a, auto b) {
    const auto gate = sigmoid(a * b + a);
    return atan2(b, pow(gate, b) - sin(a)) * gate > tanh(b) * gate;
  });
  constexpr auto smooth =
      weft::fuse([](auto a, auto b) { return atan2(b, pow(exp(a * b + a), b) - a) * a - b; });
  for (const Index size : {5, 64, 96, 192, 1000}) {
    CAPTURE(size);
    check_like_expression<float>(mixed, {size}, {size});
    check_like_expression<double>(mixed, {size}, {size});
    check_like_expression<float>(smooth, {size}, {size});
    check_like_expression<double>(smooth, {size}, {size});
  }
}

TEST_CASE("a chain streams a result that is larger than the caches") {
  constexpr auto formula = weft::fuse([](auto a, auto b) { return relu(a - b) + a; });
  check_like_expression<float>(formula, {6200, 1092}, {1092});
}
