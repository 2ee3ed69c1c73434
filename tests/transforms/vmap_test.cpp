#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::input;

namespace {

constexpr auto project = weft::fuse([](auto camera, auto point) {
  const auto moved = point - camera;
  return slice(moved, weft::static_range<0, 2>) / slice(moved, weft::at<2>);
});

constexpr auto scaled_sum = [](auto row, auto scale) { return sum(row) * scale; };

template <class Formula>
constexpr bool has_item_kernel =
    weft::detail::HasItemKernel<weft::detail::PieceOf<decltype(Formula::node), 1>>;

/// Much that an item kernel spells out: products, joins, reductions, and a branch whose other side is NaN.
constexpr auto mixed = [](auto p, auto matrix) {
  const auto turned = matmul(matrix, p);
  const auto length = sum(p * p);
  const auto unit = where(length > 0, turned / sqrt(length), turned);
  return softmax(weft::concat(axis<0>, cross(unit, p), weft::max(matrix * p, axis<0>) - mean(unit)));
};

}  // namespace

TEST_CASE("vmap applies a function to each item, and shares what it is told to and scalars") {
  const xt::xtensor<double, 2> rows{{1, 2}, {3, 4}, {5, 6}};
  const Numbers scales{1, 10, 100};
  check_values(weft::vmap(scaled_sum)(rows, scales), {3}, {3, 70, 1100});
  check_values(weft::vmap(scaled_sum)(rows, 2), {3}, {6, 14, 22});
  check_values(weft::vmap<weft::shared<0>>(scaled_sum)(rows, scales), {3}, {21, 210, 2100});
  const auto [twice, whole] = weft::eval(weft::vmap<weft::shared<1>>(
      [](auto a, auto b) { return std::tuple{a * 2, b}; })(scales, Numbers{7, 8}));
  check_values(twice, {3}, {2, 20, 200});
  check_values(whole, {3, 2}, {7, 8, 7, 8, 7, 8});
}

TEST_CASE("vmap takes any rank, and no items") {
  const auto mapped = [](const xt::xarray<double>& a, const xt::xarray<double>& b) {
    return computed(weft::vmap(scaled_sum)(a, b));
  };
  check_values(mapped({{1, 2}, {3, 4}}, {{1, 2, 3}, {4, 5, 6}}), {2, 3}, {3, 6, 9, 28, 35, 42});
  check_values(mapped(xt::zeros<double>({0, 2}), xt::zeros<double>({0, 3})), {0, 3}, {});
  CHECK_THROWS_WITH(mapped({{1, 2}, {3, 4}}, {1}),
                    ContainsSubstring("the first axes have different extents, 2 and 1"));
}

TEST_CASE("vmap nests") {
  constexpr auto distance = [](auto p, auto q) { return sum(square(p - q)); };
  constexpr auto pairwise = weft::vmap<weft::shared<1>>(weft::vmap<weft::shared<0>>(distance));
  const xt::xtensor<double, 2> points{{0, 0}, {1, 2}};
  const xt::xtensor<double, 2> others{{1, 0}, {0, 2}, {1, 2}};
  check_values(pairwise(points, others), {2, 3}, {1, 4, 5, 4, 1, 0});
  CHECK(weft::check_gradient<"p", "q">(pairwise(input<"p">(points), input<"q">(others))));
}

TEST_CASE("vmap of a Jacobian on static shapes is one pass across the lanes") {
  const xt::xtensor<double, 2> cameras = random_array({101, 3}, 1, -1, 0);
  const xt::xtensor<double, 2> points = random_array({101, 3}, 2, 1, 2);
  const auto blocks = weft::vmap(weft::jacobian<1>(project))(input<"c", weft::dynamic, 3>(cameras),
                                                             input<"p", weft::dynamic, 3>(points));
  Numbers expected;
  for (std::size_t i = 0; i < 101; ++i) {
    const auto moved = [&](std::size_t k) { return points(i, k) - cameras(i, k); };
    const double depth = moved(2);
    expected.insert(expected.end(),
                    {1 / depth, 0, -moved(0) / (depth * depth), 0, 1 / depth, -moved(1) / (depth * depth)});
  }
  check_values(blocks, {101, 2, 3}, expected, 1e-14);
  STATIC_CHECK(has_item_kernel<decltype(blocks)>);
}

TEST_CASE("an item kernel gives what the same vmap gives with no extents, for any count and layout") {
  const xt::xtensor<double, 2> matrix = random_array({3, 3}, 1);
  const auto derivatives = [](const auto& p, const auto& m) {
    return weft::value_and_grad<"p", "m">(square(weft::vmap<weft::shared<1>>(mixed)(p, m)));
  };
  for (const weft::Index count : {0, 1, 5000}) {
    xt::xtensor<double, 2> columns = random_array({3, count}, 2);
    for (std::size_t axis = 0; count > 1 && axis < 3; ++axis) columns(axis, 7) = 0;
    const auto points = weft::View<double, 2>{columns.data(), {count, 3}, {1, count}};
    const auto known = derivatives(input<"p", weft::dynamic, 3>(points), input<"m", 3, 3>(matrix));
    STATIC_CHECK(has_item_kernel<decltype(known)>);
    const auto [value, by_point, by_matrix] = weft::eval(known);
    const auto expected = weft::eval(derivatives(input<"p">(points), input<"m">(matrix)));
    check_values(value, {count, 6}, values(std::get<0>(expected)), 1e-12);
    check_values(by_point, {count, 3}, values(std::get<1>(expected)), 1e-12);
    check_values(by_matrix, {3, 3}, values(std::get<2>(expected)), 1e-11);
    CHECK(std::isfinite(weft::eval(weft::sum(by_point))()));
  }
}

TEST_CASE("the gradient by a shared matrix is not made for each item") {
  const xt::xtensor<double, 2> inputs = random_array({2000, 64}, 1);
  const xt::xtensor<double, 2> weights = random_array({64, 64}, 2, -0.1, 0.1);
  const auto w = input<"w">(weights);
  const auto layer = weft::vmap<weft::shared<0>>([](auto matrix, auto x) { return tanh(matmul(matrix, x)); });
  const std::size_t before = weft::detail::thread_arena().capacity();
  const Numbers gradient = values(weft::grad<"w">(layer(w, inputs)));
  CHECK(weft::detail::thread_arena().capacity() < before + (8 << 20));
  check_close(gradient, values(weft::grad<"w">(tanh(matmul(inputs, transpose(w))))), 1e-11);
}

TEST_CASE("a vmap that throws leaves its destination as it was") {
  const xt::xtensor<double, 2> tables{{1, 2}, {3, 4}};
  constexpr auto pick = weft::vmap([](auto table, auto index) { return gather(table, index); });
  Numbers out{0, 0};
  CHECK_THROWS_AS(weft::assign(out, pick(tables, std::vector{1, 2})), weft::Error);
  CHECK(out == Numbers{0, 0});
  weft::assign(out, pick(tables, std::vector{1, 0}));
  CHECK(out == Numbers{2, 3});
}

TEST_CASE("any and all of static items") {
  const std::vector<std::array<double, 3>> points(20, {1, 2, 3});
  constexpr auto signed_sum = [](auto p) { return where(all(p > 0) && any(p > 2), 1., -1.) * sum(p); };
  CHECK(values(weft::vmap(signed_sum)(points)) == Numbers(20, 6));
}

TEST_CASE("the gradient by a matrix that the loops of all items share") {
  static constexpr auto step = [](auto h, auto w) { return tanh(matmul(h, w)); };
  constexpr auto run = [](auto h, auto w) { return weft::iterate(step, 3, h, w); };
  const xt::xtensor<double, 2> starts{{1, 2}, {-1, 0.5}, {0.25, 3}};
  const auto w = weft::input<"w">(xt::xtensor<double, 2>{{0.1, 0.2}, {-0.3, 0.4}});
  check_values(weft::grad<"w">(weft::vmap<weft::shared<1>>(run)(starts, w)), {2, 2},
               values(weft::grad<"w">(step(step(step(starts, w), w), w))), 1e-12);
}
