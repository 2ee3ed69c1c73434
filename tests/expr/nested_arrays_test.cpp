#include <array>
#include <span>
#include <valarray>

#include <weft/session.hpp>

#include "support/arrays.hpp"
#include "support/extents.hpp"
#include "support/xtensor_views.hpp"

using namespace support;
using weft::dynamic;
using weft::input;

namespace {

using Point = std::array<float, 3>;
using Points = std::vector<Point>;
using FixedColumns = xt::xtensor_fixed<float, xt::xshape<2, 3>, xt::layout_type::column_major>;

/// A view that says so nowhere in its type.
struct PointWindow {
  const Point* first;
  const Point* last;
  const Point* begin() const { return first; }
  const Point* end() const { return last; }
};

}  // namespace

TEST_CASE("an array's type tells its extents and their order") {
  STATIC_CHECK(tells<const float[2][3][4], 3, 2, 3, 4>);
  STATIC_CHECK(tells<std::array<Point, 2>, 2, 2, 3>);
  STATIC_CHECK(tells<std::span<const float, 4>, 1, 4>);
  STATIC_CHECK(tells<std::span<Point>, 2, dynamic, 3>);
  STATIC_CHECK(tells<std::valarray<float>, 1, dynamic>);
  STATIC_CHECK(tells<FixedColumns, 0, 2, 3>);
  STATIC_CHECK(tells<const std::vector<FixedColumns>&, 1, dynamic, 2, 3>);
  STATIC_CHECK(tells<xt::xtensor<float, 2, xt::layout_type::column_major>, 0, dynamic, dynamic>);
  STATIC_CHECK(tells<weft::View<float, 2>, 2, dynamic, dynamic>);
  STATIC_CHECK(tells<xt::xarray<float>, 0>);
}

TEST_CASE("a range of inline arrays is one array") {
  const float plain[2][3]{{1, 2, 3}, {4, 5, 6}};
  const std::array<Point, 2> nested{{{1, 2, 3}, {4, 5, 6}}};
  const Points points(nested.begin(), nested.end());
  const Numbers negated{-1, -2, -3, -4, -5, -6};
  check_values(-input(plain), {2, 3}, negated);
  check_values(-input(nested), {2, 3}, negated);
  check_values(-input(points), {2, 3}, negated);
  check_values(-input(Points(points)), {2, 3}, negated);
  check_values(-input(std::span(plain)), {2, 3}, negated);
  check_values(-input(Points()), {0, 3}, {});
  check_values(plain, {2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(weft::view(points).data == points[0].data());

  // An xtensor_fixed holds more than its elements.
  const std::vector<FixedColumns> padded{FixedColumns{{1, 2, 3}, {4, 5, 6}},
                                         FixedColumns{{7, 8, 9}, {0, 1, 2}}};
  check_values(padded, {2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2});
  check_values(-input(padded[0]), {2, 3}, negated);
}

TEST_CASE("a range of items that only point at their elements is not an array") {
  STATIC_CHECK(!weft::detail::Array<std::vector<std::span<float, 3>>>);
  STATIC_CHECK(!weft::detail::Array<std::vector<std::vector<float>>>);
  STATIC_CHECK(!weft::detail::Array<std::array<float*, 3>>);
}

TEST_CASE("accumulate_n sums a range of inline arrays as a list") {
  const Points points{{1, 2, 3}, {4, 5, 6}};
  const float plain[2][3]{{1, 2, 3}, {4, 5, 6}};
  check_values(weft::accumulate_n(points), {3}, {5, 7, 9});
  check_values(weft::accumulate_n(Points(points)), {3}, {5, 7, 9});
  check_values(weft::accumulate_n(plain), {3}, {5, 7, 9});
}

TEST_CASE("named nested containers are referred to, and their views are copied") {
  Points points{{1, 2, 3}};
  Point point{};
  const auto of_points = -input(points);
  const auto of_point = -input(point);
  points = {{1, 2, 3}, {4, 5, 6}};
  point = points[1];
  const auto of_window = [&] {
    const PointWindow gone{points.data() + 1, points.data() + 2};
    return -input(gone);
  }();
  check_values(of_points, {2, 3}, {-1, -2, -3, -4, -5, -6});
  check_values(of_point, {3}, {-4, -5, -6});
  check_values(of_window, {1, 3}, {-4, -5, -6});
}

TEST_CASE("a vector of arrays is resized where its fixed extents allow") {
  const auto negated = [](const xt::xtensor<float, 2>& array) {
    return -input(xt::xtensor<float, 2>(array));
  };
  Points points;
  weft::assign(points, negated({{1, 2, 3}, {4, 5, 6}}));
  CHECK(points == Points{{-1, -2, -3}, {-4, -5, -6}});
  weft::assign(points, negated(xt::xtensor<float, 2>({2, 1}, 7)));
  CHECK(points == Points(2, {-7, -7, -7}));
  CHECK_THROWS_WITH(weft::assign(points, negated({{1, 2}, {3, 4}, {5, 6}})),
                    "assign: a result of shape (3, 2) does not fit a destination of shape (2, 3)");
  CHECK(points == Points(2, {-7, -7, -7}));

  float plain[2][3];
  weft::assign(plain, -input(points));
  check_values(plain, {2, 3}, Numbers(6, 7));
}

TEST_CASE("a valarray is an operand, and is resized") {
  const std::valarray<float> values{1, 2, 3};
  std::valarray<float> out;
  weft::assign(out, values * input(values));
  out += input(values);
  check_values(out, {3}, {2, 6, 12});
}

TEST_CASE("a Session is fed nested arrays") {
  weft::Graph graph;
  const weft::Value y = -graph.variable("x");
  weft::Session session(graph);
  const Points points{{1, 2, 3}};
  const float plain[2][1]{{4}, {5}};
  check_values(session.run({{"x", points}}, {y})[0], {1, 3}, {-1, -2, -3});
  check_values(session.run({{"x", plain}}, {y})[0], {2, 1}, {-4, -5});
}

TEST_CASE("held arrays are equal only if they show the same elements") {
  using weft::detail::hold;
  using Scalar = weft::detail::HeldScalar<float>;
  const Points a(2);
  const Points b(2);
  const PointWindow window{a.data(), a.data() + 2};
  const PointWindow shorter{a.data(), a.data() + 1};
  const auto any_rank = [&](const weft::Shape& shape) { return hold(weft::view(a[0].data(), shape)); };
  const auto owned = hold(Points(2));
  CHECK((hold(a) == hold(a) && hold(a) != hold(b)));
  CHECK((hold(a[0]) == hold(a[0]) && hold(a[0]) != hold(a[1])));
  CHECK((hold(std::span(a)) == hold(std::span(a)) && hold(std::span(a)) != hold(std::span(a).first(1))));
  CHECK((hold(window) == hold(window) && hold(window) != hold(shorter)));
  CHECK((any_rank({2, 3}) == any_rank({2, 3}) && any_rank({2, 3}) != any_rank({3, 2})));
  CHECK((owned == decltype(owned)(owned) && owned != hold(Points(2))));
  CHECK((Scalar{not_a_number} == Scalar{not_a_number} && Scalar{0.0F} != Scalar{-0.0F}));
}
