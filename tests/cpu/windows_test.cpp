#include "cpu/cases.hpp"

using namespace cases;
using weft::Dims;
using weft::Layout;
using weft::detail::Convolution;
using weft::detail::Deconvolution;
using weft::detail::Factor;
using weft::detail::Pooling;
using weft::detail::PoolingGradient;

namespace {

template <Factor Wanted>
using ConvolutionBy = weft::detail::Partial<weft::detail::ConvolvingOp, Wanted>;

/// A shape or an index, in a layout's order.
Dims arrange(Layout layout, Index image, Index channel, Dims spatial) {
  spatial.insert(layout == Layout::nchw ? 0 : spatial.size(), channel);
  spatial.insert(0, image);
  return spatial;
}

Dims spatial_part(Layout layout, Dims all) {
  all.erase(layout == Layout::nchw ? 1 : all.size() - 1);
  all.erase(0);
  return all;
}

Index channel_part(Layout layout, const Dims& all) { return layout == Layout::nchw ? all[1] : all.back(); }

/// Random windows that fit a random image.
struct Geometry {
  Layout layout;
  Dims extents, kernel, stride, dilate, pad;

  Geometry(Dice& dice, bool pooling) : layout(dice.flip() ? Layout::nchw : Layout::nhwc) {
    const int rank = static_cast<int>(dice.among({1, 2, 2}));
    const bool padded = dice.flip();
    pad = Dims::filled(2 * rank, 0);
    for (int axis = 0; axis < rank; ++axis) {
      kernel.push_back(dice.between(1, 3));
      stride.push_back(dice.among({1, 1, 2, 3, 4}));
      dilate.push_back(pooling ? 1 : dice.among({1, 1, 2, 3}));
      for (const int side : {axis, rank + axis})
        pad[side] = padded ? dice.between(0, pooling ? kernel[axis] - 1 : 3) : 0;
      const Index least = (kernel[axis] - 1) * dilate[axis] + 1 - pad[axis] - pad[rank + axis];
      extents.push_back(std::max<Index>(least, 1) +
                        dice.among({0, dice.between(0, 10), dice.between(0, 10)}));
    }
  }

  /// Calls `visit(tap, position)` for the taps of one window that lie inside the image.
  void for_each_tap(const Dims& place, auto visit) const {
    for_each_index(kernel, [&](const Dims& tap) {
      Dims position = tap;
      for (int axis = 0; axis < tap.size(); ++axis) {
        position[axis] = place[axis] * stride[axis] + tap[axis] * dilate[axis] - pad[axis];
        if (position[axis] < 0 || position[axis] >= extents[axis]) return;
      }
      visit(tap, position);
    });
  }
};

/// As `random_operand`, but always in row-major order.
template <class T>
Array<T> dense_operand(Dice& dice, const Shape& shape) {
  Array<T> array{shape};
  for (T& element : array.storage) element = static_cast<T>(dice.between(-4, 4));
  return array;
}

template <class T>
void check_convolution(Dice& dice, const Geometry& shape, Index images, Index groups, Index channels,
                       Index filters, Array<T> (*operand)(Dice&, const Shape&) = random_operand<T>) {
  const Layout layout = shape.layout;
  weft::ConvolutionOptions options{.stride = shape.stride,
                                   .dilate = shape.dilate,
                                   .pad = shape.pad,
                                   .num_group = groups,
                                   .layout = layout};
  auto x = operand(dice, arrange(layout, images, groups * channels, shape.extents));
  auto w = random_operand<T>(dice, arrange(layout, groups * filters, channels, shape.kernel));
  auto g = operand(dice, result_shape<Convolution>(options, x, w));
  auto bias = random_operand<T>(dice, {groups * filters}),
       back_bias = random_operand<T>(dice, {groups * channels});
  CAPTURE(x.shape, x.strides, w.shape, w.strides, shape.stride, shape.dilate, shape.pad, groups);

  Array<T> y{g.shape}, by_x{x.shape}, by_w{w.shape};
  for_each_index(y.shape, [&](const Dims& at) {
    const Index filter = channel_part(layout, at);
    y[at] = bias[{filter}];
    shape.for_each_tap(spatial_part(layout, at), [&](const Dims& tap, const Dims& position) {
      for (Index channel = 0; channel < channels; ++channel) {
        const Dims in_x = arrange(layout, at[0], filter / filters * channels + channel, position);
        const Dims in_w = arrange(layout, filter, channel, tap);
        y[at] += x[in_x] * w[in_w];
        by_x[in_x] += g[at] * w[in_w];
        by_w[in_w] += g[at] * x[in_x];
      }
    });
  });
  CHECK((run<Convolution>(options, x, w, bias) == y.storage));
  CHECK((run<ConvolutionBy<Factor::x>>(options, w, g, x) == by_x.storage));
  CHECK((run<ConvolutionBy<Factor::w>>(options, g, x, w) == by_w.storage));

  for (int axis = 0, rank = shape.extents.size(); axis < rank; ++axis) {
    const Index span = (shape.kernel[axis] - 1) * shape.dilate[axis] + 1;
    options.adj.push_back((shape.extents[axis] + shape.pad[axis] + shape.pad[rank + axis] - span) %
                          shape.stride[axis]);
  }
  for_each_index(x.shape, [&](const Dims& at) { by_x[at] += back_bias[{channel_part(layout, at)}]; });
  CHECK((run<Deconvolution>(options, g, w, back_bias) == by_x.storage));
}

}  // namespace

TEMPLATE_TEST_CASE("convolution, its gradients and deconvolution match plain loops", "", float, double) {
  for (int seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Geometry shape(dice, false);
    const Index groups = dice.among({1, 1, 1, 2, 3, 19, 40});
    const auto count = [&] { return groups > 3 ? dice.among({1, 1, 2, 3}) : dice.among({1, 3, 8, 17}); };
    const Index images = dice.among({0, 1, 1, 1, 2, 2, 3}), channels = count(), filters = count();
    check_convolution<TestType>(dice, shape, images, groups, channels, filters);
  }
  for (int seed = 0; seed < 6; ++seed) {
    Dice dice(seed);
    const Geometry shape(dice, false);
    check_convolution<TestType>(dice, shape, 150, 1, 2, 3);
    check_convolution<TestType>(dice, shape, 1, 1, 130, 9);
    check_convolution<TestType>(dice, shape, 1, 1, 0, 2);
  }
}

TEMPLATE_TEST_CASE("wide 3x3 convolutions match plain loops", "", float, double) {
  for (int seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Geometry shape(dice, false);
    shape.layout = Layout::nhwc;
    shape.kernel = {3, 3};
    shape.stride = shape.dilate = {1, 1};
    shape.pad = {dice.between(0, 3), dice.between(0, 1), dice.between(0, 1), dice.between(0, 3)};
    shape.extents = {dice.between(9, 12), dice.between(9, 12)};
    const Index channels = seed % 6 == 0 ? 80 : dice.among({16, 32}), filters = seed % 6 == 1 ? 80 : 16;
    check_convolution<TestType>(dice, shape, 3, 1, channels, filters);
  }
}

TEST_CASE("a wide 3x3 convolution keeps infinities, and a NaN within its windows") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Array<float> x{{1, 16, 16, 16}}, w{{16, 3, 3, 16}}, y{x.shape};
  std::ranges::fill(x.storage, 1.0F);
  std::ranges::fill(w.storage, 1.0F);
  x[{0, 3, 4, 5}] = infinity;
  x[{0, 12, 9, 0}] = std::numeric_limits<float>::quiet_NaN();
  weft::detail::ArrayKernel<Convolution>::run<float>({.pad = {1, 1}, .layout = Layout::nhwc},
                                                     std::array{x.strided(), w.strided()}, y.strided(), {});
  for_each_index(y.shape, [&](const Dims& at) {
    const auto sees = [&](Index row, Index column) {
      return std::abs(at[1] - row) <= 1 && std::abs(at[2] - column) <= 1;
    };
    const auto taps = [](Index place) { return place % 15 == 0 ? 2.0F : 3.0F; };
    CAPTURE(at);
    CHECK((sees(12, 9) ? std::isnan(y[at])
                       : y[at] == (sees(3, 4) ? infinity : 16 * taps(at[1]) * taps(at[2]))));
  });
}

TEMPLATE_TEST_CASE("filters of a few channels match plain loops", "", float, double) {
  for (int seed = 0; seed < 240; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Geometry shape(dice, false);
    const int rank = shape.extents.size();
    for (int axis = 0; axis < rank; ++axis) {
      const bool along_row = axis == rank - 1;
      shape.kernel[axis] = rank == 1 ? dice.between(1, 70) : dice.among({1, 2, 3, 3, 5, along_row ? 10 : 7});
      shape.stride[axis] = dice.among({1, 1, 1, 1, 2, 2, dice.between(3, 5)});
      shape.dilate[axis] = dice.among({1, 1, 1, 2, 3});
      const Index more = dice.among({dice.between(0, 40), dice.between(0, 300 / rank)});
      shape.extents[axis] =
          (shape.kernel[axis] - 1) * shape.dilate[axis] + 1 + (along_row ? more : more % 11);
    }
    const bool depthwise = seed % 3 == 0;
    const auto count = [&] { return depthwise ? 1 : dice.among({1, 1, 2, 3, 5}); };
    const Index groups = depthwise ? dice.between(2, 4) : dice.among({1, 1, 1, 2});
    const Index images = dice.between(1, 2), channels = count(), filters = count();
    check_convolution<TestType>(dice, shape, images, groups, channels, filters);
  }
}

TEMPLATE_TEST_CASE("filters of long signals and wide planes match plain loops", "", float, double) {
  struct Sizes {
    Dims extents, kernel, pad;
  };
  const Sizes all[] = {{{33001}, {3}, {1, 2}},
                       {{1700}, {9}, {150, 0}},
                       {{900}, {2}, {0, 3000}},
                       {{70, 480}, {3, 2}, {1, 1, 1, 1}},
                       {{9, 1024}, {3, 3}, {1, 1, 1, 1}},
                       {{5, 400}, {2, 1}, {9, 0, 2, 40}},
                       {{12, 1024}, {7, 3}, {0, 1, 0, 1}},
                       {{7, 1024}, {5, 2}, {2, 1, 2, 0}},
                       {{8, 1024}, {7, 1}, {1, 0, 0, 0}},
                       {{5, 33000}, {2, 1}, {0, 1, 0, 0}}};
  for (int seed = 0; seed < 3 * std::ssize(all); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Geometry shape(dice, false);
    const auto& [extents, kernel, pad] = all[seed / 3];
    shape.extents = extents;
    shape.kernel = kernel;
    shape.pad = pad;
    shape.stride = shape.dilate = Dims::filled(extents.size(), 1);
    shape.layout = seed % 3 == 1 ? Layout::nhwc : Layout::nchw;
    check_convolution<TestType>(dice, shape, 1, std::array{1, 3, 2}[seed % 3], 1, 1, dense_operand<TestType>);
    if (seed == 5) check_convolution<TestType>(dice, shape, 2, 17, 1, 2, dense_operand<TestType>);
  }
}

TEST_CASE("a blur and its filter's gradient keep an infinity within its windows") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (const Index width : {12, 37, 500}) {
    Array<float> x{{1, 1, 9, width}}, w{{1, 1, 3, 3}}, g{{1, 1, 7, width - 2}};
    for (Array<float>* array : {&x, &w, &g}) std::ranges::fill(array->storage, 1.0F);
    x[{0, 0, 0, width - 1}] = infinity;
    std::vector<float> y(g.storage.size(), 9), by_w(9, static_cast<float>(y.size()));
    y.data()[width - 3] = by_w[2] = infinity;
    CHECK((run<Convolution>({}, x, w) == y));
    CHECK((run<ConvolutionBy<Factor::w>>({}, g, x, w) == by_w));
  }
}

TEST_CASE("a blur has the same bits on any number of threads") {
  Dice dice(0);
  for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
    for (const Index images : {1, 3}) {
      const weft::ConvolutionOptions options{.pad = {2, 2}, .num_group = 3, .layout = layout};
      auto x = inexact_operand<float>(dice, arrange(layout, images, 3, {150, 250})),
           g = inexact_operand<float>(dice, x.shape);
      auto w = inexact_operand<float>(dice, arrange(layout, 3, 1, {5, 5}));
      check_same_bits_on_any_threads([&] {
        return std::array{run<Convolution>(options, x, w), run<ConvolutionBy<Factor::x>>(options, w, g, x),
                          run<ConvolutionBy<Factor::w>>(options, g, x, w)};
      });
    }
  }
}

TEST_CASE("convolution has the same bits on any number of threads") {
  Dice dice(0);
  for (const Index images : {1, 23}) {
    for (const Index groups : {1, 48}) {
      const weft::ConvolutionOptions options{.pad = {1, 1}, .num_group = groups, .layout = Layout::nhwc};
      const Index side = images == 1 ? 41 : 11;
      auto x = inexact_operand<float>(dice, {images, side, side, 48}),
           g = inexact_operand<float>(dice, x.shape);
      auto w = inexact_operand<float>(dice, {48, 3, 3, 48 / groups});
      check_same_bits_on_any_threads([&] {
        return std::array{run<Convolution>(options, x, w), run<ConvolutionBy<Factor::x>>(options, w, g, x),
                          run<ConvolutionBy<Factor::w>>(options, g, x, w)};
      });
    }
  }
}

TEMPLATE_TEST_CASE("pooling and its gradients match plain loops", "", float, double) {
  using T = TestType;
  for (int seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Geometry shape(dice, true);
    const Layout layout = shape.layout;
    const bool ceil_mode = dice.flip();
    const weft::detail::PoolingAttributes options{
        {shape.kernel, shape.stride, shape.pad, layout, ceil_mode, !ceil_mode && dice.flip()}};
    auto x = random_operand<T>(dice, arrange(layout, 2, dice.among({1, 3, 16, 37}), shape.extents));
    auto other = random_operand<T>(dice, x.shape),
         g = random_operand<T>(dice, result_shape<Pooling<true>>(options, x));

    Array<T> maxima{g.shape}, picked{g.shape}, averages{g.shape}, by_maxima{x.shape}, by_averages{x.shape};
    for_each_index(g.shape, [&](const Dims& at) {
      std::vector<Dims> window;
      shape.for_each_tap(spatial_part(layout, at), [&](const Dims& /*tap*/, const Dims& position) {
        window.push_back(arrange(layout, at[0], channel_part(layout, at), position));
      });
      const Dims best = *std::ranges::max_element(window, {}, [&](const Dims& index) { return x[index]; });
      maxima[at] = x[best];
      picked[at] = other[best];
      by_maxima[best] += g[at];
      const auto count = static_cast<T>(options.count_include_pad ? weft::detail::element_count(shape.kernel)
                                                                  : std::ssize(window));
      for (const Dims& index : window) {
        averages[at] += x[index];
        by_averages[index] += g[at] / count;
      }
      averages[at] /= count;
    });
    CHECK((run<Pooling<true>>(options, x) == maxima.storage));
    CHECK((run<PoolingGradient<true, true>>(options, g, x) == by_maxima.storage));
    CHECK((run<PoolingGradient<true, false>>(options, other, x) == picked.storage));
    CHECK((run<Pooling<false>>(options, x) == averages.storage));
    CHECK((run<PoolingGradient<false, true>>(options, g, x) == by_averages.storage));
  }
}
