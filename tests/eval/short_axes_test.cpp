#include "support/short_axes.hpp"

using namespace support;
using weft::at;
using weft::axis;
using weft::cross;
using weft::input;
using weft::keepdims;
using weft::range;
using weft::static_range;
using weft::whole;

namespace {

using Points = Of<dynamic, 3>;

/// Whether a formula would be interpreted item by item, had its extents been found at run time.
template <class Node>
bool goes_by_items(const weft::Expression<Node>& /*formula*/) {
  using namespace weft::detail;
  const Scratch scratch;
  const ShortAxes axes(plan_of<Node>, static_shapes_of<Node>, false);
  return ComponentPlanner(axes).plan().stages.size() > 0;
}

template <Index... Extents>
auto shaped() {
  return input<"x", Extents...>(weft::view(static_cast<const float*>(nullptr), {Extents...}));
}

}  // namespace

TEST_CASE("points go by items at run time, and the small images of a network do not") {
  const auto points = shaped<100, 3>();
  const auto apart = expand_dims(points, axis<0>) - expand_dims(points, axis<1>);
  CHECK(goes_by_items(cross(points, 2 * points)));
  CHECK(goes_by_items(sum(apart * apart, axis<2>)));
  CHECK(goes_by_items(weft::grad<"x">(sum(exp(slice(points, whole, at<0>))))));

  const auto images = shaped<100, 4, 4, 32>();
  CHECK_FALSE(goes_by_items(mean(relu(images), axis<1, 2>)));
  CHECK_FALSE(goes_by_items(relu(slice(images, whole, static_range<1>, static_range<1>))));
  CHECK_FALSE(goes_by_items(concat(axis<1>, relu(images), images)));
  CHECK_FALSE(goes_by_items(weft::grad<"x">(sum(exp(slice(images, whole, at<0>))))));
  CHECK_FALSE(goes_by_items(weft::grad<"x">(sum(exp(slice(shaped<100, 7, 7>(), whole, at<0>))))));
}

TEST_CASE("slices and stacks of short axes") {
  check_short_axes<float, Of<dynamic, 4>, Points>([](auto q, auto p) {
    const auto u = slice(q, whole, static_range<0, 3>);
    const auto t = 2 * cross(u, p);
    return p + slice(q, whole, static_range<3>) * t + cross(u, t);
  });
  check_short_axes<double, Of<3, dynamic>, Of<2, dynamic>>([](auto a, auto b) {
    return concat(axis<0>, slice(a, static_range<-1, weft::to_end, -2>) / (3 + b), exp(a));
  });
}

TEST_CASE("reductions of short axes, and of the long one") {
  check_short_axes<float, Of<dynamic, 5>, Of<5>, stated | all_static>([](auto a, auto b) {
    const auto centred = a - mean(a, axis<0>);
    return softmax(centred * b) + mean(a, axis<1>, keepdims) + sum(max(a, axis<1>)) / 4200;
  });
}

TEST_CASE("products of short axes") {
  check_short_axes<float, Of<dynamic, 2, 6>, Of<dynamic, 6, 3>>([](auto a, auto b) { return matmul(a, b); });
  check_short_axes<double, Points, Of<4, 3>>(
      [](auto a, auto b) { return weft::value_and_grad<"a", "b">(mean(tanh(fully_connected(a, b)))); });
}

TEST_CASE("gradients through slices and stacks") {
  check_short_axes<double, Points, Points>([](auto a, auto b) {
    return weft::grad<"a", "b">(sum(sqrt(1 + square(slice(cross(a * a, b), whole, static_range<1>)))));
  });
}

TEST_CASE("pairs of points, summed along either axis") {
  check_short_axes<float, Of<dynamic, 2>, Of<dynamic, 2>>(
      [](auto a, auto b) {
        const auto apart =
            expand_dims(a, axis<1>) - expand_dims(slice(b, static_range<0, weft::to_end, 2>), axis<0>);
        return weft::value_and_grad<"a", "b">(mean(rsqrt(sum(square(apart), axis<2>) + 1), axis<1>));
      },
      {1, 67, 600});
}

TEST_CASE("pixels of bytes, and bools between the lines") {
  check_short_axes<std::uint8_t, Of<dynamic, dynamic, 3>, Of<3>, stated | unstated>(
      [](auto image, auto limits) {
        return where(image > limits, slice(image, whole, whole, static_range<-1, weft::to_end, -1>), limits);
      },
      {1, 67});
}

TEST_CASE("a cross product has its closed form, also in place and with indices of run time") {
  for (const Index count : {3, 1001}) {
    std::vector<std::array<float, 3>> points(static_cast<std::size_t>(count));
    for (float x = 0; auto& point : points) point = {++x, 2, 3};
    const std::array<float, 3> up{0, 0, 1};
    const auto p = input<"p">(points);
    weft::assign(points, cross(p, up));
    for (float x = 0; const auto& point : points) CHECK(point == std::array<float, 3>{2, -++x, 0});
    const auto part = [&](int i) { return slice(p, range(), i); };
    weft::assign(points, stack(axis<1>, part(2) + 1, part(0), part(1)));
    for (float x = 0; const auto& point : points) CHECK(point == std::array<float, 3>{1, 2, -++x});
  }
}

TEST_CASE("a long axis that turns out to be broadcast, or empty, gives what it always did") {
  xt::xtensor<float, 2> points = random_array<float>({100, 3}, 1);
  xt::xtensor<float, 2> other{{1, 2, 3}};
  const auto lengths = sum(square(input<"p", dynamic, 3>(points) - input<"q", dynamic, 3>(other)), axis<1>);
  check_close(values(lengths), values(sum(square(input(points) - other), axis<1>)), 1e-6);
  points.resize({0, 3});
  check_values(lengths, {0}, {});
}

TEST_CASE("points need no temporary array, whether or not their extents are stated") {
  const xt::xtensor<float, 2> points = random_array<float>({100'000, 3}, 1);
  xt::xtensor<float, 2> out = points;
  const auto twice_turned = [](auto p) { return cross(cross(p, p * p), p); };
  weft::release_scratch();
  weft::assign(out, twice_turned(input<"p", dynamic, 3>(points)));
  weft::assign(out, twice_turned(input<"p">(points)));
  CHECK(weft::detail::thread_arena().capacity() < points.size() * sizeof(float) / 3);

  const std::size_t before = allocation_count();
  for (const Index count : {500, 700, 500})
    weft::assign(weft::view(out.data(), {count, 3}),
                 twice_turned(input<"p">(weft::view(points.data(), {count, 3}))));
  CHECK(allocation_count() - before < 10);  // the first call of this type of expression
}

TEST_CASE("items that lie column-major keep their rows and columns") {
  using Item = xt::xtensor_fixed<double, xt::xshape<2, 3>, xt::layout_type::column_major, false>;
  const xt::xtensor<double, 3> plain = random_array({21, 2, 3}, 1);
  xt::xtensor<double, 3, xt::layout_type::column_major> turned;
  std::vector<Item> items(21);
  std::vector<Item> doubled;
  weft::assign(items, input(plain));
  weft::assign(turned, transpose(input(plain), axis<1, 2, 0>));
  const Numbers sums = values(sum(input(plain), axis<2>));
  check_close(values(sum(input(items), axis<2>)), sums, 1e-15);
  check_close(values(transpose(sum(input<"t", 2, 3, dynamic>(turned), axis<1>))), sums, 1e-15);
  const auto [top, bottom] = weft::unstack(input<"p", dynamic, 2, 3>(plain), axis<1>);
  weft::assign(doubled, stack(axis<1>, top + top, 2 * bottom));
  check_close(values(doubled), values(input(plain) * 2), 0);
}

TEST_CASE("a join may have an empty part") {
  const xt::xtensor<float, 2> points = random_array<float>({100, 3}, 1);
  const xt::xtensor<float, 2> none = xt::zeros<float>({100, 0});
  check_close(values(concat(axis<1>, input(none), input(points), input(none))), values(points), 0);
}
