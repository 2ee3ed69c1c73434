#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::input;
using weft::range;

namespace {

const xt::xtensor<int, 2> grid{{1, 2, 3}, {4, 5, 6}};

}  // namespace

TEST_CASE("reshape, transpose and axes of extent 1") {
  const auto x = input<"x">(grid);
  check_values(reshape(x, {-1, 2}), {3, 2}, {1, 2, 3, 4, 5, 6});
  check_values(reshape(transpose(x), weft::Shape{6}), {6}, {1, 4, 2, 5, 3, 6});
  check_values(transpose(expand_dims(x + 1, axis<0>), {2, 0, -2}), {3, 1, 2}, {2, 5, 3, 6, 4, 7});
  check_values(squeeze(reshape(x, {1, 6}), axis<0>), {6}, {1, 2, 3, 4, 5, 6});
  CHECK_THROWS_WITH(weft::eval(reshape(x, {4, -1})), "Reshape: cannot give shape (2, 3) the shape (4, -1)");
  CHECK_THROWS_AS(weft::eval(reshape(x, {-1, -1})), weft::ShapeError);
  CHECK_THROWS_AS(weft::eval(transpose(x, {0, 0})), weft::ShapeError);
}

TEST_CASE("slices follow Python") {
  const auto x = input<"x">(grid);
  const auto columns = [&](range part) { return slice(x, range(), part); };
  check_values(columns(range(1)), {2, 2}, {2, 3, 5, 6});
  check_values(columns(range({}, {}, -1)), {2, 3}, {3, 2, 1, 6, 5, 4});
  check_values(columns(range(-100, 100, 2)), {2, 2}, {1, 3, 4, 6});
  check_values(columns(range(-1, 0, -5)), {2, 1}, {3, 6});
  check_values(columns(range(2, 1)), {2, 0}, {});
  check_values(slice(x, -1, 1), {}, {5});
  CHECK_THROWS_WITH(weft::eval(slice(x, 2, 1)), "Slice: index 2 is out of range for axis 0 of shape (2, 3)");
}

TEST_CASE("concat, stack and split") {
  const auto x = input<"x">(grid);
  check_values(weft::concat(axis<1>, x, slice(x, range(), range(0, 1)) * 10), {2, 4},
               {1, 2, 3, 10, 4, 5, 6, 40});
  check_values(weft::stack(axis<-1>, x, -x), {2, 3, 2}, {1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6});
  const auto [top, bottom] = weft::split<2>(x);
  check_values(bottom - top, {1, 3}, {3, 3, 3});
  const auto [left, right] = weft::eval(weft::split(x, {1, 2}, axis<1>));
  check_values(left, {2, 1}, {1, 4});
  check_values(right, {2, 2}, {2, 3, 5, 6});
  CHECK_THROWS_WITH(weft::eval(weft::concat(axis<0>, x, transpose(x))),
                    "Concat: shapes (2, 3) and (3, 2) differ outside axis 0");
  CHECK_THROWS_AS(weft::eval(weft::split<2>(x, axis<1>)), weft::ShapeError);
}

TEST_CASE("pad, tile and cumsum") {
  check_values(weft::pad(grid, {.before = {0, 1}, .after = {1, 0}, .value = 9}), {3, 4},
               {9, 1, 2, 3, 9, 4, 5, 6, 9, 9, 9, 9});
  CHECK_THROWS_WITH(weft::eval(weft::pad(grid, {.value = 0.5})), "Pad: 0.5 is not a value of type int32");
  check_values(weft::tile(grid, {2}), {2, 6}, {1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6});
  check_values(weft::tile(std::vector{1, 2}, {2, 2}), {2, 4}, {1, 2, 1, 2, 1, 2, 1, 2});
  check_values(weft::cumsum(grid, axis<0>), {2, 3}, {1, 2, 3, 5, 7, 9});
  check_values(weft::cumsum(grid, axis<0>, {.exclusive = true, .reverse = true}), {2, 3}, {4, 5, 6, 0, 0, 0});
  check_values(weft::cumsum(grid, axis<1>, {.exclusive = true}), {2, 3}, {0, 1, 3, 0, 4, 9});
  check_values(weft::cumsum(grid, axis<1>, {.reverse = true}), {2, 3}, {6, 5, 3, 15, 11, 6});
}

TEST_CASE("gather, top_k and one_hot") {
  check_values(weft::gather(grid, xt::xtensor<int, 2>{{2}, {0}}, axis<1>), {2, 2, 1}, {3, 1, 6, 4});
  check_values(weft::gather(grid, 1), {3}, {4, 5, 6});
  CHECK_THROWS_WITH(weft::eval(weft::gather(grid, 2)), "Gather: index 2 is out of range [0, 2)");
  CHECK_THROWS_WITH(weft::eval(weft::gather(grid, -1)), "Gather: index -1 is out of range [0, 2)");

  const auto [top, positions] = weft::eval(weft::top_k(std::vector<float>{1, 3, not_a_number, 3, 2}, 3));
  check_values(top, {3}, {not_a_number, 3, 3});
  check_values(positions, {3}, {2, 1, 3});
  check_values(weft::get<0>(weft::top_k(grid, 1, axis<0>)), {1, 3}, {4, 5, 6});

  const std::vector labels{0, 2, -1};
  check_values(weft::one_hot(labels, {.depth = 3}), {3, 3}, {1, 0, 0, 0, 0, 1, 0, 0, 0});
  const auto marks =
      weft::one_hot<std::int8_t>(labels, {.depth = 3, .on_value = 5, .off_value = -1, .axis = 0});
  STATIC_CHECK(std::is_same_v<decltype(marks)::value_type, std::int8_t>);
  check_values(marks, {3, 3}, {5, -1, -1, -1, -1, -1, -1, 5, -1});
}

TEST_CASE("bias_add and placeholder_with_default check shapes") {
  check_values(weft::bias_add(grid, std::vector{10, 20}, axis<0>), {2, 3}, {11, 12, 13, 24, 25, 26});
  CHECK_THROWS_AS(weft::eval(weft::bias_add(grid, std::vector{10})), weft::ShapeError);
  check_values(weft::placeholder_with_default(grid, {weft::dynamic, 3}), {2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK_THROWS_WITH(weft::eval(weft::placeholder_with_default(grid, {weft::dynamic, 2})),
                    ContainsSubstring("(2, 3)"));
}

TEST_CASE("cross-entropies") {
  const xt::xtensor<double, 2> logits{{0, std::log(3.0)}, {1000, -inf}};
  const Numbers losses{-std::log(0.75), 0};
  check_values(weft::softmax_cross_entropy_with_logits(logits, xt::xtensor<double, 2>{{0, 1}, {1, 0}}), {2},
               losses, 1e-15);
  const auto sparse = [&](std::vector<int> labels) {
    return weft::sparse_softmax_cross_entropy_with_logits(logits, std::move(labels));
  };
  check_values(sparse({1, 0}), {2}, losses, 1e-15);
  CHECK_THROWS_WITH(weft::eval(sparse({1, 7})),
                    "sparse_softmax_cross_entropy_with_logits: label 7 is out of range [0, 2)");
  CHECK_THROWS_AS(weft::eval(sparse({1})), weft::ShapeError);
}
