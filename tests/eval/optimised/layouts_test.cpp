#include <algorithm>
#include <numeric>

#include "support/arrays.hpp"

// Seeded shapes, strides and axes against plain loops. Sizes cross the tile, block and chunk boundaries.

using namespace support;
using weft::Dims;
using weft::Index;
using weft::Shape;

namespace {

constexpr double guard = -777;

/// An array in memory of its own, with axes in any order, gaps, reversals, and guard values around it.
template <class T>
struct Scrambled {
  std::vector<T> memory;
  weft::View<T> view;

  Scrambled(const Shape& shape, weft::Random& random) {
    Dims order = shape;
    std::iota(order.begin(), order.end(), 0);
    const bool plain = random.below(2) == 0;
    if (!plain) std::shuffle(order.begin(), order.end(), random);
    Dims strides = shape;
    Index span = 1;
    Index offset = 3;
    for (int i = shape.size() - 1; i >= 0; --i) {
      const int axis = static_cast<int>(order[i]);
      const Index stride = span + (plain || random.below(3) > 0 ? 0 : 1);
      const bool reversed = !plain && shape[axis] > 0 && random.below(4) == 0;
      strides[axis] = reversed ? -stride : stride;
      offset += reversed ? stride * (shape[axis] - 1) : 0;
      span = stride * std::max<Index>(shape[axis], 1);
    }
    memory.assign(static_cast<std::size_t>(span + 70), T(guard));
    view = {memory.data() + offset, shape, strides};
    weft::detail::for_each_offset(shape, strides,
                                  [&](Index at) { view.data[at] = T(random.uniform(-1, 1)); });
  }

  Numbers broadcast_to(const Shape& shape) const {
    return values(weft::view(view.data, shape,
                             weft::detail::broadcast_strides(view.shape, view.strides, shape.size())));
  }

  bool guards_stand() const {
    return std::ranges::count(memory, T(guard)) ==
           std::ssize(memory) - weft::detail::element_count(view.shape);
  }
};

Shape random_shape(weft::Random& random) {
  constexpr std::array<Index, 16> extents{1, 1, 2, 3, 3, 5, 8, 16, 17, 37, 64, 70, 129, 300, 1100, 20000};
  Shape shape;
  do {
    shape = Shape::filled(static_cast<int>(random.below(5)), 0);
    for (Index& extent : shape) extent = extents[static_cast<std::size_t>(random.below(16))];
  } while (weft::detail::element_count(shape) > 120000);
  return shape;
}

/// One long axis, then two or three short ones.
Shape many_small_planes(weft::Random& random) {
  Shape shape{2 + random.below(700)};
  const Index short_axes = 2 + random.below(2);
  for (Index i = 0; i < short_axes; ++i) shape.push_back(2 + random.below(random.below(3) == 0 ? 16 : 3));
  return shape;
}

Shape thinned(Shape shape, weft::Random& random) {
  for (Index& extent : shape) extent = random.below(3) == 0 ? 1 : extent;
  if (!shape.empty() && random.below(3) == 0) shape.erase(0);
  return shape;
}

template <class T>
void check_random_layout(std::uint64_t seed, double tolerance,
                         Shape (*draw_shape)(weft::Random&) = random_shape) {
  weft::Random random(seed);
  const Shape shape = draw_shape(random);
  Dims reduced;
  Shape kept = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (random.below(2) == 0) continue;
    reduced.push_back(axis);
    kept[axis] = 1;
  }
  CAPTURE(seed, shape, reduced);
  const Scrambled<T> a(shape, random);
  const Scrambled<T> b(thinned(shape, random), random);
  const Scrambled<T> centred(shape, random);
  const Scrambled<T> peaks(kept, random);

  const auto product = weft::input<"a">(a.view) * weft::input<"b">(b.view);
  const auto average = mean(product, weft::axes(reduced), weft::keepdims);
  weft::assign(std::tie(centred.view, peaks.view), product - average,
               weft::max(product, weft::axes(reduced), weft::keepdims));

  Numbers expected = values(a.view);
  std::ranges::transform(expected, b.broadcast_to(shape), expected.begin(),
                         [](double x, double y) { return T(x * y); });
  const auto groups = static_cast<std::size_t>(weft::detail::element_count(kept));
  Numbers means(groups, 0);
  Numbers maxima(groups, -inf);
  const Dims to_group =
      weft::detail::broadcast_strides(kept, weft::detail::row_major_strides(kept), kept.size());
  auto next = expected.begin();
  weft::detail::for_each_offset(shape, to_group, [&](Index group) {
    means.begin()[group] += *next * double(groups) / double(expected.size());
    maxima.begin()[group] = std::max(maxima.begin()[group], *next++);
  });
  next = expected.begin();
  weft::detail::for_each_offset(shape, to_group, [&](Index group) { *next++ -= means.begin()[group]; });
  check_close(values(centred.view), expected, tolerance);
  check_close(values(peaks.view), maxima, 0);
  CHECK(centred.guards_stand());
  CHECK(peaks.guards_stand());
}

}  // namespace

TEST_CASE("any strides, broadcasts and reduced axes agree with plain loops") {
  for (std::uint64_t seed = 0; seed < 1200; ++seed) check_random_layout<float>(seed, 2e-6);
  for (std::uint64_t seed = 2000; seed < 2300; ++seed) check_random_layout<double>(seed, 1e-13);
}

TEST_CASE("so do many small planes") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) check_random_layout<float>(seed, 2e-6, many_small_planes);
  for (std::uint64_t seed = 300; seed < 400; ++seed)
    check_random_layout<double>(seed, 1e-13, many_small_planes);
}

TEST_CASE("every length up to several packs stays within its array") {
  for (Index length = 0; length <= 150; ++length) {
    std::vector<std::uint8_t> pixels(static_cast<std::size_t>(length));
    std::iota(pixels.begin(), pixels.end(), 0);
    std::vector<float> memory(pixels.size() + 2, guard);
    weft::assign(weft::view(memory.data() + 1, {length}), weft::cast<float>(pixels) / 255 - 0.5);
    std::vector<float> expected{guard};
    for (const std::uint8_t pixel : pixels) expected.push_back(static_cast<float>(pixel) / 255 - 0.5F);
    expected.push_back(guard);
    CHECK(memory == expected);
  }
}

TEST_CASE("close strides read nothing outside their elements' span") {
  const auto check = []<class T>(T, Index stride, Index length) {
    std::vector<T> memory(static_cast<std::size_t>((length - 1) * std::abs(stride) + 1));
    std::iota(memory.begin(), memory.end(), T{0});
    const T* first = stride < 0 ? &memory.back() : &memory.front();
    Numbers expected;
    for (Index i = 0; i < length; ++i) expected.push_back(first[i * stride]);
    check_values(weft::input(weft::view(first, {length}, {stride})), {length}, expected);
  };
  for (const Index stride : {-2, -1, 2, 3, 4, 5}) {
    for (Index length = 1; length <= 70; ++length) {
      check(0.0F, stride, length);
      check(0.0, stride, length);
    }
  }
}
