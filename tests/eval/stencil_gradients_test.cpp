#include "support/sessions.hpp"

using namespace support;
using weft::Index;
using weft::input;
using weft::range;

namespace {

struct Tap {
  Index row;
  Index column;
  double weight;
};

constexpr Tap taps[]{{0, 1, 1}, {2, 1, 1}, {1, 0, -1}, {1, 2, 0.5}, {1, 1, -4}, {0, 0, 2}};

auto stencil(auto u, Index reach) {
  const auto tap = [&](int i) {
    const auto part = [&](Index at) {
      return at == 2 ? range(2 * reach, {}) : range(at * reach, (at - 2) * reach);
    };
    return slice(u, taps[i].row == 2 ? range(2, {}) : range(taps[i].row, taps[i].row - 2),
                 part(taps[i].column));
  };
  return tap(0) + tap(1) - tap(2) + weft::constant<0.5> * tap(3) - 4 * tap(4) + tap(5) * 2;
}

/// Of the sum of squares. The taps lie `reach` apart along a row.
Numbers adjoint(const Numbers& u, Index rows, Index columns, Index reach) {
  Numbers slopes(u.size());
  for (Index i = 0; i + 2 < rows; ++i) {
    for (Index j = 0; j + 2 * reach < columns; ++j) {
      const auto place = [&](const Tap& tap) {
        return static_cast<std::size_t>((i + tap.row) * columns + j + tap.column * reach);
      };
      double value = 0;
      for (const Tap& tap : taps) value += tap.weight * u[place(tap)];
      for (const Tap& tap : taps) slopes[place(tap)] += 2 * value * tap.weight;
    }
  }
  return slopes;
}

}  // namespace

TEST_CASE("the gradient of a stencil is its adjoint, on rows of any length") {
  for (const Index columns : {5, 16, 17, 41, 64, 150}) {
    for (const Index reach : {Index{1}, columns / 5}) {
      CAPTURE(columns, reach);
      xt::xtensor<float, 2> field = random_array<float>({9, columns}, 1);
      const Numbers expected = adjoint(values(field), 9, columns, reach);
      const auto slope = weft::grad<"u">(sum(square(stencil(input<"u">(field), reach))));
      check_close(values(slope), expected, 1e-4);

      const weft::Graph graph = weft::reflect(slope);
      check_close(numbers(make_session(graph).run({{"u", field}}, {graph.outputs()[0]})[0]), expected, 1e-4);

      weft::assign(field, slope);
      check_close(values(field), expected, 1e-4);
    }
  }
}

TEST_CASE("a NaN in a stencil's gradient spreads only as far as the stencil reaches") {
  xt::xtensor<double, 1> line = random_array({40}, 1);
  xt::xtensor<double, 2> field = random_array({8, 20}, 2);
  field(3, 19) = not_a_number;
  check_close(values(weft::grad<"u">(sum(square(stencil(input<"u">(field), 1))))),
              adjoint(values(field), 8, 20, 1), 1e-12);

  const auto x = input<"x">(line);
  Numbers expected(40);
  for (std::size_t i = 1; i < 40; ++i) {
    expected[i] += 2 * (line(i) - line(i - 1));
    expected[i - 1] -= 2 * (line(i) - line(i - 1));
  }
  check_close(values(weft::grad<"x">(sum(square(slice(x, range(1, {})) - slice(x, range(0, -1)))))), expected,
              1e-12);
}

TEST_CASE("the gradient of a stencil keeps one temporary array") {
  const xt::xtensor<float, 2> field = random_array<float>({500, 500}, 1);
  xt::xtensor<float, 2> out = field;
  weft::release_scratch();
  weft::assign(out, weft::grad<"u">(sum(square(stencil(input<"u">(field), 1)))));
  CHECK(weft::detail::thread_arena().capacity() < 2 * field.size() * sizeof(float));
}
