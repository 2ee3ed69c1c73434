#include <array>
#include <span>

#include "support/arrays.hpp"
#include "support/xtensor_views.hpp"

using namespace support;
using weft::input;

TEST_CASE("every kind of array is an operand") {
  const xt::xtensor<float, 2> rows{{1, 2, 3}, {4, 5, 6}};
  const xt::xtensor<float, 2, xt::layout_type::column_major> columns = rows;
  const std::vector<float> flat{1, 2, 3, 4, 5, 6};
  const Numbers doubled{2, 4, 6, 8, 10, 12};
  check_values(input(rows) * 2, {2, 3}, doubled);
  check_values(input(columns) * 2, {2, 3}, doubled);
  check_values(input(xt::xarray<float>(rows)) * 2, {2, 3}, doubled);
  check_values(input(xt::xtensor_fixed<float, xt::xshape<2, 3>>(rows)) * 2, {2, 3}, doubled);
  check_values(input(xt::adapt(flat, {2, 3})) * 2, {2, 3}, doubled);
  check_values(input(rows + rows) * 1, {2, 3}, doubled);
  check_values(input(flat) * 2, {6}, doubled);
  check_values(input(std::span(flat).subspan(4)) * 2, {2}, {10, 12});
  check_values(input(weft::view(flat.data() + 5, {2, 2}, {-3, -1})) * 2, {2, 2}, {12, 10, 6, 4});
  check_values(input(xt::view(rows, xt::all(), xt::range(0, 3, 2))) * 2, {2, 2}, {2, 6, 8, 12});
  check_values(input(xt::strided_view(columns, {1, xt::all()})) * 2, {3}, {8, 10, 12});
  check_values(input(xt::transpose(rows)) * 2, {3, 2}, {2, 8, 4, 10, 6, 12});
  check_values(input(3.0F) * 2, {}, {6});
}

TEST_CASE("an xtensor view that has no strides over its own elements is read through xtensor") {
  const xt::xtensor<float, 2> rows{{1, 2, 3}, {4, 5, 6}};
  check_values(input(xt::flatten(xt::transpose(rows))) * 2, {6}, {2, 8, 4, 10, 6, 12});
  check_values(input(xt::reshape_view(xt::transpose(rows), {2, 3})) * 2, {2, 3}, {2, 8, 4, 10, 6, 12});
}

TEST_CASE("a bare array may stand on either side, and xtensor does not capture the formula") {
  xt::xtensor<float, 1> xs{1, 2};
  const auto x = input<"x">(xs);
  STATIC_CHECK(weft::detail::AnyExpression<decltype(xs + x)>);
  STATIC_CHECK(weft::detail::AnyExpression<decltype(x < std::as_const(xs))>);
  STATIC_CHECK(weft::detail::AnyExpression<decltype(xs * weft::constant<2>)>);
  check_values(where(xs == x && x != xs * 2, xs / x - pow(xs, x), xs), {2}, {0, -3});
  CHECK(eval(sum(x))() == 3);
}

TEST_CASE("a plain scalar takes the array's type") {
  const std::vector<float> floats{1.5F};
  const std::vector<std::uint8_t> bytes{200};
  STATIC_CHECK(std::is_same_v<decltype(weft::eval(input(floats) * 2.0)), xt::xtensor<float, 1>>);
  STATIC_CHECK(std::is_same_v<decltype(input(bytes) + 100)::value_type, std::uint8_t>);
  check_values(input(bytes) + 100, {1}, {44});
  CHECK_THROWS_WITH(input(bytes) > 300, "the scalar 300 does not fit the array's type, uint8");
}

TEST_CASE("a result's rank is static unless an input's is not") {
  const xt::xarray<float> any_rank{1, 2};
  const xt::xtensor<float, 3> cube = xt::ones<float>({1, 1, 2});
  STATIC_CHECK(std::is_same_v<decltype(weft::eval(input(cube) * any_rank)), xt::xarray<float>>);
  STATIC_CHECK(std::is_same_v<decltype(weft::eval(weft::sum(cube, weft::axis<0>))), xt::xtensor<float, 2>>);
  CHECK(weft::eval(weft::sum(any_rank)).dimension() == 0);
}

TEST_CASE("one name on two arrays is an error") {
  const std::vector<float> a{1};
  const std::vector<float> b{1};
  CHECK_THROWS_WITH(weft::eval(input<"x">(a) + input<"x">(b)),
                    "the name \"x\" is given to two different arrays");
  CHECK_THROWS_AS(weft::eval(input<"rate">(0.5F) + input<"rate">(0.25F)), weft::ValueError);
  check_values(input<"rate">(0.5F) + input<"rate">(0.5F), {}, {1});
}
