#include <weft/graph/gradients.hpp>
#include <weft/session/session.hpp>

#include "support/arrays.hpp"

using namespace support;
using weft::dynamic;
using weft::Shape;
using weft::Tensor;

TEST_CASE("convolution_3d and its gradient agree with plain loops, in both layouts") {
  const auto data = random_array({2, 2, 5, 4, 3}, 1);
  const auto filters = random_array({3, 2, 2, 2, 3}, 2);
  const Numbers bias{1, 2, 3};
  weft::ConvolutionOptions options{.stride = {2, 1, 1}, .dilate = {2, 1, 1}, .pad = {2, 0, 1, 0, 1, 0}};

  xt::xarray<double> expected = xt::zeros<double>({2, 3, 3, 4, 2});
  xt::xarray<double> slope = xt::zeros_like(filters);
  for (std::size_t place = 0; place < expected.size(); ++place) {
    const auto y = xt::unravel_index(place, expected.shape());
    expected.flat(place) = bias[y[1]];
    for (std::size_t tap = 0; tap < filters.size(); ++tap) {
      const auto w = xt::unravel_index(tap, filters.shape());
      const std::size_t depth = 2 * y[2] + 2 * w[2] - 2, row = y[3] + w[3], column = y[4] + w[4] - 1;
      if (w[0] != y[1] || depth >= 5 || row >= 4 || column >= 3) continue;
      expected.flat(place) += filters.flat(tap) * data(y[0], w[1], depth, row, column);
      slope.flat(tap) += data(y[0], w[1], depth, row, column);
    }
  }

  weft::Graph graph;
  const weft::Value x = graph.variable("x", weft::DType::float64, Shape{dynamic, 2, 5, 4, 3});
  const weft::Value w = graph.variable("w", weft::DType::float64, Shape{3, 2, 2, 2, 3});
  const weft::Value b = graph.constant(Tensor(bias));
  const weft::Value y = convolution_3d(x, w, b, options);
  CHECK(y.shape() == Shape{dynamic, 3, 3, 4, 2});
  options.layout = weft::Layout::nhwc;
  const weft::Value last =
      convolution_3d(transpose(x, {0, 2, 3, 4, 1}), transpose(w, {0, 2, 3, 4, 1}), b, options);
  weft::Session session(graph);
  const auto& results = session.run({{"x", data}, {"w", filters}}, {y, transpose(last, {0, 4, 1, 2, 3}),
                                                                    weft::gradients(graph, {y}, {w})[0]});
  check_values(results[0], {2, 3, 3, 4, 2}, values(expected), 1e-13);
  check_values(results[1], {2, 3, 3, 4, 2}, values(expected), 1e-13);
  check_values(results[2], {3, 2, 2, 2, 3}, values(slope), 1e-13);

  CHECK_THROWS_WITH(convolution_3d(x, w, {.stride = {1, 1}}), ContainsSubstring("3 positive numbers"));
  CHECK_THROWS_WITH(convolution_3d(x, w, {.dilate = {5, 1, 1}}), ContainsSubstring("does not fit"));
  CHECK_THROWS_WITH(convolution_3d(slice(x, 0), w), ContainsSubstring("need 5 axes"));
}
