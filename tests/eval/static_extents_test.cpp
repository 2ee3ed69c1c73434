#include <thread>

#include "support/short_axes.hpp"

using namespace support;
using weft::at;
using weft::axis;
using weft::input;
using weft::range;
using weft::Shape;
using weft::static_range;
using weft::whole;

namespace {

template <class Node>
constexpr Shape known(const weft::Expression<Node>& /*formula*/) {
  return weft::detail::static_shape<Node>;
}

}  // namespace

TEST_CASE("static extents go through the shape rules, fuse and gradients") {
  const xt::xarray<double> points = random_array({10, 3}, 1);
  const std::array<std::array<double, 4>, 3> matrix{};
  const std::vector<weft::Index> picks{0, 1};
  const auto p = input<"p", dynamic, 3>(points);
  CHECK(known(matmul(p, matrix)) == Shape{dynamic, 4});
  CHECK(known(sum(p * input(picks.size() * 1.0), axis<0>, weft::keepdims)) == Shape{1, 3});
  CHECK(known(concat(axis<1>, p, slice(p, whole, static_range<1>))) == Shape{dynamic, 5});
  CHECK(known(slice(p, range(1, 4))) == Shape{dynamic, 3});
  CHECK(known(slice(p, whole, range(1, 2))) == Shape{dynamic, dynamic});
  CHECK(known(slice(p, at<-1>)) == Shape{3});
  CHECK(known(gather(p, picks)) == Shape{dynamic, 3});
  CHECK(known(transpose(weft::reshape<2, dynamic, 3>(input(matrix)), axis<2, 0, 1>)) == Shape{3, 2, 2});
  CHECK(known(weft::einsum<"ni,ij->jn">(p, matrix)) == Shape{4, dynamic});
  CHECK(known(weft::fuse([](auto x) { return pad(slice(x, range(), range(0, 2)), {.after = {0, 5}}); })(p)) ==
        Shape{dynamic, 7});
  CHECK(known(weft::grad<"p">(sum(softmax(p)))) == Shape{dynamic, 3});
}

TEST_CASE("stated extents are checked at each call, and so is an open extent that meets one") {
  xt::xtensor<float, 2> points{{1, 2, 3}, {4, 5, 6}};
  std::vector<float> scales{1, 2, 3};
  const auto scaled = input<"p", dynamic, 3>(points) * scales;
  xt::xtensor<float, 2> out = weft::eval(scaled);
  check_values(out, {2, 3}, {1, 4, 9, 4, 10, 18});
  scales.push_back(4);
  CHECK_THROWS_AS(weft::assign(out, scaled), weft::ShapeError);
  points.resize({2, 4});
  CHECK_THROWS_WITH(weft::assign(out, scaled),
                    ContainsSubstring("\"p\": shape (2, 4)") && ContainsSubstring("(-1, 3)"));
  CHECK_THROWS_AS(weft::eval(input<"m", 2, 3>(points) + 1), weft::ShapeError);
  CHECK_THROWS_AS(weft::eval(input<"m", dynamic>(xt::xarray<float>(points))), weft::ShapeError);
  check_values(out, {2, 3}, {1, 4, 9, 4, 10, 18});
}

TEST_CASE("a result has a fixed size only if extents were stated") {
  const std::array<float, 3> v{1, 2, 3};
  STATIC_CHECK(std::is_same_v<decltype(weft::eval(input(v) * 2)), xt::xtensor<float, 1>>);
  const auto doubled = weft::eval(input<"v", 3>(v) * 2);
  STATIC_CHECK(std::is_same_v<decltype(doubled), const xt::xtensor_fixed<float, xt::xshape<3>>>);
  check_values(doubled, {3}, {2, 4, 6});
  CHECK(weft::eval(sum(input<"v", 3>(v)))() == 6);
}

TEST_CASE("unstack gives the slices along an axis") {
  const xt::xtensor<int, 2> points{{1, 2, 3}, {4, 5, 6}};
  const auto [x, y, z] = weft::unstack(input<"p", dynamic, 3>(points), axis<1>);
  check_values(x * y - z, {2}, {-1, 14});
  const auto [first, second] = weft::unstack<2>(points);
  check_values(second - first, {3}, {3, 3, 3});
  CHECK_THROWS_WITH(weft::eval(weft::unstack<1>(points)), ContainsSubstring("unstack"));
}

TEST_CASE("small products have their plain values in every layout") {
  const auto product = [](auto a, auto b) { return matmul(a, b); };
  check_short_axes<float, Of<19, 37>, Of<37>, all_static>(product, {});
  check_short_axes<double, Of<11>, Of<11, 21>, all_static>(product, {});
  check_short_axes<float, Of<2, 5, 9>, Of<9, 6>, all_static>(
      [](auto a, auto b) { return weft::grad<"a", "b">(sum(square(matmul(a, b)))); }, {});
  check_short_axes<double, Of<6, 8>, Of<3, 8>, all_static>(
      [](auto a, auto b) { return fully_connected(a, b, slice(b, whole, at<0>)); }, {});
}

TEST_CASE("small reductions, views and array ops have their plain values") {
  check_short_axes<float, Of<7, 45>, Of<45>, all_static>(
      [](auto a, auto b) { return log_softmax(a * b) + min(a, axis<0>) + mean(b); }, {});
  check_short_axes<int, Of<4, 6>, Of<6, 1>, all_static>(
      [](auto a, auto b) {
        const auto turned = weft::reshape<3, 8>(transpose(a) - b);
        return weft::fuse([](auto x, auto y) {
          return std::tuple{cumsum(x, axis<1>), any(y > 90, axis<0>), argmax(y, axis<1>), max(x)};
        })(turned, a);
      },
      {});
}

TEST_CASE("a small static formula allocates nothing, and leaves nothing on its thread") {
  const xt::xtensor<float, 2> weights = random_array<float>({12, 12}, 1);
  const auto w = input<"w", 12, 12>(weights);
  std::array<float, 12> state{1};
  std::array<float, 24> spaced{};
  float length = 0;
  weft::Index greatest = 0;
  std::size_t allocations = 1;
  std::thread([&] {
    const std::size_t before = allocation_count();
    const auto h = input<"h">(state);
    weft::assign(state, matmul(w, h));
    weft::assign(std::tie(length, greatest), sqrt(sum(h * h)), argmax(h));
    weft::assign(weft::view(spaced.data(), {12}, {2}), weft::eval(weft::grad<"h">(sum(tanh(matmul(w, h))))));
    allocations = allocation_count() - before;
  }).join();
  CHECK(allocations == 0);
  check_close(values(state), values(slice(input(weights), range(), 0)), 0);
  check_close({length}, values(sqrt(sum(square(slice(input(weights), range(), 0))))), 1e-6);
  CHECK(greatest == std::ranges::max_element(state) - state.begin());
  CHECK(spaced[22] != 0);
}

TEST_CASE("ops with kernels of their own allocate nothing on small static arrays of any layout") {
  const float grid[2][3]{{1, 5, 3}, {4, 2, 6}};
  const weft::Index picks[2]{2, 0};
  std::array<float, 2> products{};
  std::array<weft::Index, 3> greatest{};
  std::array<std::array<float, 2>, 3> running{};
  std::array<std::array<float, 2>, 2> picked{};
  std::array<std::array<float, 3>, 2> slopes{};
  std::size_t allocations = 1;
  std::thread([&] {
    const std::size_t before = allocation_count();
    const auto x = input<"x">(grid);
    const auto turned = transpose(x, weft::axis<1, 0>);
    weft::assign(std::tie(products, greatest, running, picked), prod(x, weft::axis<1>),
                 argmax(turned, weft::axis<1>), cumsum(turned, weft::axis<0>),
                 gather(turned, picks, weft::axis<0>));
    weft::assign(slopes, weft::grad<"x">(sum(prod(x, weft::axis<1>))));
    allocations = allocation_count() - before;
  }).join();
  CHECK(allocations == 0);
  check_values(products, {2}, {15, 48});
  check_values(greatest, {3}, {1, 0, 1});
  check_values(running, {3, 2}, {1, 4, 6, 6, 9, 12});
  check_values(picked, {2, 2}, {3, 6, 1, 4});
  check_values(slopes, {2, 3}, {15, 3, 5, 12, 24, 8});
}

TEST_CASE("one name for two small arrays is an error") {
  const std::array<float, 2> a{1, 2};
  const std::array<float, 2> b{1, 2};
  CHECK_THROWS_AS(weft::eval(input<"x">(a) + input<"x">(b)), weft::ValueError);
  CHECK_THROWS_AS(weft::eval(input<"s">(1.0F) * a + input<"s">(2.0F)), weft::ValueError);
}

TEST_CASE("a number and a view of a writable input are destinations") {
  xt::xtensor<float, 2> grid{{1, 2, 3}, {4, 5, 6}};
  const auto u = input<"u">(grid);
  float total = 0;
  weft::assign(total, sum(u));
  CHECK(total == 21);
  weft::assign(slice(u, range(), range(1, {})), slice(u, range(), range(0, -1)) * 10);
  check_values(grid, {2, 3}, {1, 10, 20, 4, 40, 50});
  weft::assign(slice(transpose(u), at<0>), 7);
  weft::assign(weft::slice(grid, 1, 1), total);
  check_values(grid, {2, 3}, {7, 10, 20, 7, 21, 50});

  CHECK_THROWS_WITH(weft::assign(slice(input(std::as_const(grid)), 0), 1), ContainsSubstring("const"));
  CHECK_THROWS_WITH(weft::assign(reshape(transpose(u), {6}), 1), ContainsSubstring("copy"));
  CHECK_THROWS_AS(weft::assign(slice(u, 0), slice(u, range(), 0)), weft::ShapeError);
  check_values(grid, {2, 3}, {7, 10, 20, 7, 21, 50});
}
