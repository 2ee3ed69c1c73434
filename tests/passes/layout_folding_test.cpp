#include <cmath>
#include <vector>

#include "support/sessions.hpp"

using namespace support;
using weft::Value;

TEST_CASE("keeping channels last between convolutions changes no result") {
  weft::Graph graph;
  weft::Random random;
  const auto parameter = [&](const char* name, const weft::Shape& shape) {
    weft::Tensor tensor(weft::DType::float64, shape);
    std::generate_n(tensor.data<double>(), tensor.size(), [&] { return random.uniform(-1, 1); });
    return graph.parameter(name, shared_tensor(tensor));
  };
  const Value x = parameter("x", {2, 3, 8, 6}), w = parameter("w", {5, 3, 3, 3}),
              bias = parameter("bias", {5});
  const Value scale = parameter("scale", {5, 1, 1}), ramp = parameter("ramp", {6});
  const Value inner = parameter("inner", {5, 1, 3, 3}), back = parameter("back", {10, 2, 2, 2});

  const Value first = tanh(convolution(x, w, bias, {.pad = {1, 1}}) * scale + ramp);
  const Value centred = first - mean(first, weft::axis<0, 2, 3>, weft::keepdims);
  const Value gated = centred * sigmoid(global_average_pool(first));
  const Value pooled =
      max_pool(gated + convolution(first, inner, {.pad = {1, 1}, .num_group = 5}), {.kernel = {2, 2}});
  const Value joined =
      concat(weft::axis<-1>, concat(weft::axis<1>, pooled, -pooled), parameter("edge", {2, 10, 4, 1}));
  const Value y = average_pool(deconvolution(joined, back, {.stride = {2, 2}}), {.kernel = {2, 3}});
  std::vector<Value> fetches =
      weft::gradients(graph, {square(flatten(y))}, {x, w, bias, scale, ramp, inner, back});
  fetches.push_back(weft::gradients(graph, {square(fetches[0])}, {w})[0]);
  fetches.insert(fetches.end(), {first, pooled, y});

  auto folded = make_session(graph), plain = make_session(graph, no_passes);
  const std::vector<weft::NodeRef> wanted(fetches.begin(), fetches.end());
  const auto& actual = folded.run({}, wanted);
  const auto& expected = plain.run({}, wanted);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    CAPTURE(i);
    REQUIRE(actual[i].shape() == expected[i].shape());
    for (weft::Index at = 0; at < actual[i].size(); ++at) {
      const double value = expected[i].data<double>()[at];
      CHECK(std::abs(actual[i].data<double>()[at] - value) <= 1e-11 * (1 + std::abs(value)));
    }
  }
  const auto before = allocation_count();
  folded.run({}, wanted);
  CHECK(allocation_count() == before);
}

TEST_CASE("signals keep their channels last as images do") {
  weft::Graph graph;
  auto make = [&, seed = std::uint64_t{0}](const char* name, const weft::Shape& shape) mutable {
    return graph.parameter(name, shared_tensor(random_array(shape, ++seed, -1, 1)));
  };
  const Value x = make("x", {2, 3, 11}), w = make("w", {5, 3, 3}), back = make("back", {10, 2, 4});
  const Value first = tanh(convolution(x, w, make("bias", {5}), {.pad = {1}}) * make("scale", {5, 1}));
  const Value y =
      max_pool(deconvolution(concat(weft::axis<1>, first, -first), back, {.stride = {2}}), {.kernel = {3}});
  const Value image =
      max_pool(convolution(make("z", {1, 3, 5, 11}), make("v", {2, 3, 1, 1})) + first, {.kernel = {2, 2}});
  const std::vector<Value> slopes = weft::gradients(graph, {square(y)}, {x, w, back});
  const std::vector<weft::NodeRef> wanted{y, image, slopes[0], slopes[1], slopes[2]};
  auto folded = make_session(graph), plain = make_session(graph, no_passes);
  const auto &actual = folded.run({}, wanted), &expected = plain.run({}, wanted);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    REQUIRE(actual[i].shape() == expected[i].shape());
    check_close(numbers(actual[i]), numbers(expected[i]), 1e-11);
  }
}
