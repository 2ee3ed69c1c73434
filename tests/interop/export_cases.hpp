#pragma once

#include <cmath>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/session.hpp>

// Families of weft's ops with many options, on an `x` of shape (?, 4, 9, 8), for the exporters' checks.
namespace export_cases {

using namespace weft;
using Values = std::vector<Value>;

inline Tensor wavy(const Shape& shape, float phase) {
  Tensor tensor(DType::float32, shape);
  for (Index i = 0; i < tensor.size(); ++i)
    tensor.data<float>()[i] = std::sin(static_cast<float>(i * i % 97) + phase);
  return tensor;
}

inline Values elementwise(Graph& /*graph*/, Value x) {
  const Value positive = abs(x) + 0.5;
  const Value whole = cast<int>(x * 20);
  return {div_no_nan(x - 1, floor(x)),
          -square(x) / positive,
          minimum(x, 0.2) + maximum(sign(x), ceil(x)) * round(x * 3),
          sqrt(positive) + rsqrt(positive),
          exp(x) + expm1(x) + log(positive) + log1p(positive),
          pow(positive, x),
          sin(x) + cos(x) + atan2(x, positive),
          tanh(x) + erf(x) + relu(x) + sigmoid(x) + softplus(x) + gelu(x),
          where((x > 0 && x <= 0.5) || !(x >= -0.5), clip(x, -0.7, 0.3), stop_gradient(x)),
          (x < 0) ^ (whole == 3) ^ (whole != 4) ^ isnan(x),
          whole / -3,
          log_ndtr(x * 30),
          apply<detail::LogNdtrSlope>(x * 30) / (abs(x * 30) + 1),
          stop_gradient(apply<detail::Trigamma>(positive) + apply<detail::Tetragamma>(positive)),
          binary_cross_entropy(sigmoid(x), positive / 2),
          fake_quantize(x, -1, 1, {.num_bits = 4}),
          placeholder_with_default(x, {dynamic, 4, 9, 8})};
}

inline Values reductions(Graph& graph, Value x) {
  const auto [top, places] = top_k(x, 2, axis<1>);
  const Value vector = graph.constant(wavy({4}, 1));
  const auto [normal, centre, spread] = batch_norm_training(x, vector, vector);
  return {sum(x),
          mean(x, axis<0, -1>),
          prod(x, axis<1>, keepdims),
          max(x, keepdims),
          min(x, axis<2>),
          any(x > 0.9, axis<1>),
          all(x > -0.9, axis<3>),
          argmax(x, axis<2>, keepdims),
          argmin(x),
          softmax(x),
          log_softmax(x, axis<1>),
          layer_norm(x),
          variance(x, axis<1>),
          logsumexp(x),
          cumsum(x, axis<1>, {.exclusive = true, .reverse = true}),
          top,
          places,
          normal,
          centre,
          spread,
          batch_norm(x, vector, vector, vector, square(vector)),
          sparse_softmax_cross_entropy_with_logits(x, argmin(x, axis<-1>))};
}

inline Values shaping(Graph& /*graph*/, Value x) {
  const auto [left, right] = split<2>(x, axis<1>);
  const auto [small, large] = split(x, {2, 7}, axis<-2>);
  return {reshape(x, {-1, 6}),
          flatten(x),
          transpose(x),
          transpose(x, {0, -1, 1, 2}),
          squeeze(expand_dims(x, axis<0, -1>), axis<0>),
          slice(x, -1, range(1, {}), range({}, {}, -2), range(-3, -1)),
          left - right,
          concat(axis<2>, large, small),
          stack(axis<1>, x, -x),
          gather(x, argmax(x, axis<1>), axis<2>),
          pad(x, {.after = {0, 1, 0, 2}, .value = 3}),
          tile(x, {2, 1, 1, 1, 3}),
          tile(x, {2}),
          one_hot(argmax(x, axis<1>), {.depth = 4, .off_value = -1, .axis = -2})};
}

inline Values layers(Graph& graph, Value first) {
  float phase = 0;
  const auto weight = [&](const Shape& shape) {
    ++phase;
    return graph.parameter("w" + std::to_string(graph.size()), std::make_shared<Tensor>(wavy(shape, phase)));
  };
  Values results{matmul(first, weight({8, 3})),
                 matmul(first, weight({8})),
                 matmul(weight({9}), first),
                 matmul(flatten(first), weight({5, 288}), {.transpose_b = true}),
                 fully_connected(first, weight({3, 288}), weight({3})),
                 fully_connected(first, weight({3, 8}), {.flatten = false}),
                 convolution(slice(first, 0), weight({2, 9, 3}), {.stride = {2}, .pad = {1}}),
                 max_pool(slice(first, 0), {.kernel = {3}, .layout = Layout::nhwc})};
  for (const Layout layout : {Layout::nchw, Layout::nhwc}) {
    const auto laid_out = [&](Value x) { return layout == Layout::nchw ? x : transpose(x, {0, 2, 3, 1}); };
    const Value x = laid_out(first);
    for (const Index groups : {1, 2, 4}) {
      for (ConvolutionOptions options : {ConvolutionOptions{.stride = {2, 2}, .pad = {1, 0, 2, 1}},
                                         {.stride = {1, 2}, .dilate = {2, 1}},
                                         {.stride = {2, 3}, .same_padding = true}}) {
        options.layout = layout;
        options.num_group = groups;
        results.push_back(convolution(x, laid_out(weight({8, 4 / groups, 3, 2})), weight({8}), options));
        if (!options.same_padding) options.adj = {1, 1};
        results.push_back(deconvolution(x, laid_out(weight({4, 3, 3, 4})), weight({3 * groups}), options));
      }
    }
    for (PoolingOptions options : {PoolingOptions{.kernel = {2, 3}},
                                   {.kernel = {3, 3}, .stride = {2, 2}, .pad = {1, 1}, .ceil_mode = true},
                                   {.kernel = {3, 4}, .stride = {2, 3}, .same_padding = true}}) {
      options.layout = layout;
      results.insert(results.end(), {max_pool(x, options), average_pool(x, options)});
      options.count_include_pad = false;
      results.push_back(average_pool(x, options));
    }
    results.insert(results.end(), {global_max_pool(x, layout), global_average_pool(x, layout)});
  }
  return results;
}

inline constexpr std::pair<const char*, Values (*)(Graph&, Value)> families[]{
    {"elementwise", elementwise}, {"reductions", reductions}, {"shaping", shaping}, {"layers", layers}};

}  // namespace export_cases
