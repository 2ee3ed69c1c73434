// weft's functions share their names with the standard library's, xtensor's and those of programs.

#include <algorithm>
#include <functional>

#include "support/sessions.hpp"

using support::check_values;
using weft::detail::AnyExpression;

namespace {

auto silu(auto x) { return x + 1; }

}  // namespace

// These are what the cases test.
using namespace std;
using namespace weft;

TEST_CASE("the standard library's names stay usable beside weft's") {
  vector numbers{1, 3, 2};
  ranges::sort(numbers, greater<>());
  CHECK(equal(numbers.begin(), numbers.end(), vector{3, 2, 1}.begin()));
  CHECK(logical_and<>()(less<>()(1, 2), isfinite(hypot(3.0, trunc(4.5)))));
}

TEST_CASE("an unqualified call on xtensor's arrays alone stays xtensor's") {
  const xt::xtensor<int, 1> whole{1, 8};
  const xt::xtensor<double, 1> reals{1, 3};
  CHECK(xt::eval(log2(whole)) == xt::xtensor<double, 1>{0, 3});
  CHECK(xt::eval(equal(whole, reals)) == xt::xtensor<bool, 1>{true, false});
  STATIC_CHECK(!AnyExpression<decltype(hypot(reals, 4.0))>);
  STATIC_CHECK(!AnyExpression<decltype(isclose(reals, reals))>);
  STATIC_CHECK(!AnyExpression<decltype(isclose(reals, reals, 0.1, 0))>);
  STATIC_CHECK(!AnyExpression<decltype(whole % 2)>);
  STATIC_CHECK(!AnyExpression<decltype(~whole & whole)>);
}

TEST_CASE("a qualified call, or one on an expression, is weft's") {
  const xt::xtensor<int, 1> whole{1, 8};
  const xt::xtensor<double, 1> reals{1, 3};
  STATIC_CHECK(AnyExpression<decltype(weft::log2(reals))>);
  STATIC_CHECK(AnyExpression<decltype(weft::isclose(reals, reals))>);
  STATIC_CHECK(AnyExpression<decltype(hypot(input(reals), reals))>);
  STATIC_CHECK(AnyExpression<decltype(isclose(reals, input(reals)))>);
  STATIC_CHECK(AnyExpression<decltype(whole % input(whole))>);
  STATIC_CHECK(AnyExpression<decltype(whole & input(whole))>);
  STATIC_CHECK(AnyExpression<decltype(whole << input(whole))>);
  STATIC_CHECK(AnyExpression<decltype(input(whole) >> whole)>);
}

TEST_CASE("the array API's names, and a program's own function of one of weft's") {
  namespace xp = weft::array_api;
  Graph graph;
  const Value a = graph.constant(Tensor(vector{6, 2, -7}));
  const Value b = graph.constant(Tensor(vector{3, 2, 2}));
  const auto check = [&](Value result, const support::Numbers& expected) {
    check_values(Session(graph).run({}, {result})[0], {3}, expected);
  };
  check(silu(a), {7, 3, -6});
  check(xp::add(a, b), {9, 4, -5});
  check(xp::subtract(a, b), {3, 0, -9});
  check(xp::multiply(a, b), {18, 4, -14});
  check(xp::divide(a, b), {2, 1, -3});
  check(xp::negative(xp::positive(a)), {-6, -2, 7});
  check(xp::equal(a, b), {0, 1, 0});
  check(xp::not_equal(a, b), {1, 0, 1});
  check(xp::less(a, b), {0, 0, 1});
  check(xp::less_equal(a, b), {0, 1, 1});
  check(xp::greater(a, b), {1, 0, 0});
  check(xp::greater_equal(a, b), {1, 1, 0});
  check(xp::logical_and(a > 0, b < 3), {0, 1, 0});
  check(xp::logical_or(a > 2, a < 0), {1, 0, 1});
  check(xp::logical_xor(a > 0, xp::logical_not(b > 2)), {1, 0, 1});
  check(xp::bitwise_and(a, b), {2, 2, 0});
  check(xp::bitwise_or(a, b), {7, 2, -5});
  check(xp::bitwise_xor(a, xp::bitwise_invert(b)), {-6, -1, 4});
  check(xp::bitwise_left_shift(a, b), {48, 8, -28});
  check(xp::bitwise_right_shift(a, b), {0, 0, -2});
}
