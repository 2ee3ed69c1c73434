// Exports graphs for MXNet. Each gets a folder with the symbol, the weights, inputs, and what weft computes.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <weft/interchange/mxnet/export/export.hpp>
#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>
#include <weft/io/npy.hpp>
#include <weft/nn/sequential.hpp>

#include "../ops/op_table.hpp"

namespace {

using namespace weft;
using Values = std::vector<Value>;

struct Case {
  Graph graph;
  std::map<std::string, Tensor> inputs;
  Random random{1};

  Index integer(Index low, Index high) {
    return low + static_cast<Index>(random() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool flag() { return integer(0, 1) == 1; }

  Dims integers(Index low, Index high, int count) {
    Dims each;
    while (each.size() < count) each.push_back(integer(low, high));
    return each;
  }

  Tensor drawn(const Shape& shape) {
    Tensor tensor(DType::float32, shape);
    std::generate_n(tensor.data<float>(), tensor.size(),
                    [&] { return static_cast<float>(integer(-2000, 2000)) / 1000; });
    return tensor;
  }

  /// The graph does not know the first extent.
  Value input(Shape shape) {
    const std::string name = "x" + std::to_string(inputs.size());
    inputs[name] = drawn(shape);
    shape[0] = dynamic;
    return graph.variable(name, DType::float32, shape);
  }

  Value weight(const Shape& shape) { return graph.constant(drawn(shape)); }

  void write(const std::filesystem::path& folder, const Values& outputs) const {
    std::filesystem::create_directory(folder);
    const ExportedSymbol exported = export_symbol(graph, outputs);
    write_symbol(folder / "model-symbol.json", exported.symbol);
    write_params(folder / "model.params", exported.params);
    std::vector<Feed> feeds;
    for (const auto& [name, tensor] : inputs) {
      feeds.emplace_back(name, tensor);
      write_npy(folder / ("in_" + name + ".npy"), tensor);
    }
    Session session(graph);
    for (int number = 0;
         const Tensor& result : session.run(feeds, std::vector<NodeRef>(outputs.begin(), outputs.end())))
      write_npy(folder / ("out_" + std::to_string(number++) + ".npy"), result);
  }
};

Values elementwise(Case& c) {
  const Value x = c.input({3, 4});
  const Value y = c.weight({4});
  const Value p = sigmoid(x);
  const Value halves = floor(x * 4) / 2;
  const Value whole = cast<int>(x * 5);
  return {x + y,
          2 - x,
          x * y,
          1 / p,
          x / 3,
          pow(p, y),
          pow(2, x),
          minimum(x, y),
          maximum(x, 0.5),
          -x,
          square(x),
          abs(x),
          sign(x),
          ceil(x),
          round(halves),
          sqrt(p),
          rsqrt(p),
          exp(x),
          expm1(x),
          log(p),
          log1p(p),
          sin(x),
          cos(x),
          atan2(x, y),
          tanh(x),
          erf(x),
          relu(x),
          softplus(x),
          gelu(x),
          clip(x, -1, 0.5),
          clip(x, y, 1),
          div_no_nan(y, halves),
          x < y,
          halves >= 1,
          (x > 0 && y <= 0) ^ (halves == 0 || !(halves != 1)),
          isnan(log(x)),
          cast<bool>(halves),
          where(y > 0, log(p), 7),
          where(x > 0, log(x), y),
          binary_cross_entropy(p, sigmoid(y)),
          identity(x, "named"),
          stop_gradient(x),
          relu(whole) * 3 - whole / 2,
          cast<float>(whole < 2),
          cast<double>(x) * 0.1,
          x};
}

Values reductions(Case& c) {
  const Value x = c.input({2, 3, 4});
  const auto [top, places] = top_k(x, 2, axis<1>);
  const auto [normalized, average, spread] =
      batch_norm_training(c.weight({2, 3, 4}), c.weight({3}), c.weight({3}));
  return {sum(x),
          mean(x, axis<0, -1>),
          prod(x, axis<1>, keepdims),
          max(x, keepdims),
          min(x, axis<-1>),
          x - mean(x),
          any(x > 1, axis<1>),
          all(x > -1, axis<2>),
          argmax(x),
          argmin(x, axis<1>, keepdims),
          sum(x > 0),
          variance(x, axis<1>),
          softmax(x),
          softmax(x, axis<1>),
          softmax(x, axis<1, 2>),
          log_softmax(x),
          logsumexp(x, axis<1>),
          layer_norm(x),
          cumsum(x, axis<1>),
          cumsum(x, axis<-1>, {.exclusive = true, .reverse = true}),
          top,
          places,
          normalized,
          average,
          spread,
          sparse_softmax_cross_entropy_with_logits(x, argmin(x, axis<-1>)),
          softmax_cross_entropy_with_logits(x, softmax(-x)),
          batch_norm(x, c.weight({4}), c.weight({4}), c.weight({4}), abs(c.weight({4})), axis<-1>)};
}

Values arrays(Case& c) {
  const Value x = c.input({2, 6, 4});
  const Value indices = argmax(x, axis<2>);
  const auto [first, second] = split<2>(x, axis<1>);
  const auto [narrow, wide] = split(x, {1, 3}, axis<-1>);
  return {reshape(x, {-1, 8}),
          reshape(sum(x), {1, 1}),
          flatten(x),
          transpose(x),
          transpose(x, {0, -1, 1}),
          expand_dims(x, axis<2, 0>),
          expand_dims(x, axis<-1, 1>),
          expand_dims(sum(x), axis<0, 1>),
          squeeze(narrow, axis<2>),
          slice(x, range(), -1, range(1, 9)),
          slice(x, 1, range({}, {}, -2)),
          slice(x, 0, 1, 2),
          slice(x, range(), range(-9, -1, 2)),
          first,
          second,
          wide,
          concat(axis<-1>, x, narrow),
          stack(axis<1>, first, second),
          tile(x, {2, 1}),
          pad(x, {{1, 0, 2}, {0, 3, 1}, 0.5}),
          pad(expand_dims(x, axis<0>), {{0, 0, 1, 0}, {0, 0, 2, 1}, -1}),
          embedding(c.weight({4, 3}), indices),
          gather(x, argmax(c.weight({4})), axis<-1>),
          one_hot(indices, {4}),
          one_hot<int>(indices, {4, 5, -1, 1}),
          bias_add(x, c.weight({6}), axis<1>),
          placeholder_with_default(x, {dynamic, 6, 4})};
}

Values products(Case& c) {
  const Value x = c.input({2, 3, 4});
  const Value vector = c.weight({4});
  return {matmul(x, c.weight({4, 5})),
          matmul(x, c.weight({5, 3}), {true, true}),
          matmul(x, vector),
          matmul(vector, vector),
          matmul(vector, c.weight({4, 2})),
          matmul(vector, x, {.transpose_b = true}),
          matmul(c.weight({5, 3}), x),
          matmul(x, x, {.transpose_a = true}),
          matmul(c.weight({3, 1, 2, 3}), x),
          fully_connected(x, c.weight({5, 12}), c.weight({5})),
          fully_connected(x, c.weight({5, 4}), {.flatten = false})};
}

Values windows(Case& c) {
  Values outputs;
  for (int round = 0; round < 60; ++round) {
    const int count = static_cast<int>(c.integer(1, 2));
    const Layout layout = c.flag() ? Layout::nchw : Layout::nhwc;
    const auto laid_out = [&](Index first, Index channels, Shape spatial) {
      spatial.insert(layout == Layout::nchw ? 0 : count, channels);
      spatial.insert(0, first);
      return spatial;
    };
    const Index groups = c.integer(1, 2);
    const Dims kernel = c.integers(1, 3, count);
    const Dims stride = c.integers(1, 3, count);
    const bool same = c.integer(0, 3) == 0;
    Dims padding;
    for (int side = 0, sides = same ? 0 : c.flag() ? count : 2 * count; side < sides; ++side)
      padding.push_back(c.integer(0, kernel[side % count] - 1));
    const Value x = c.input(laid_out(2, 2 * groups, c.integers(5, 8, count)));
    ConvolutionOptions options{.stride = stride,
                               .dilate = c.integers(1, 2, count),
                               .pad = padding,
                               .num_group = groups,
                               .layout = layout,
                               .same_padding = same};
    const Value weight = c.weight(laid_out(2 * groups, 2, kernel));
    outputs.push_back(c.flag() ? convolution(x, weight, options)
                               : convolution(x, weight, c.weight({2 * groups}), options));
    for (int axis = 0; axis < count && !same; ++axis)
      options.adj.push_back(c.integer(0, std::max(stride[axis], options.dilate[axis]) - 1));
    outputs.push_back(c.flag() ? deconvolution(x, weight, options)
                               : deconvolution(x, weight, c.weight({2 * groups}), options));
    const PoolingOptions pooling{
        kernel, c.flag() ? stride : Dims{}, padding, layout, !same && c.flag(), c.flag(), same};
    outputs.insert(outputs.end(), {max_pool(x, pooling), average_pool(x, pooling),
                                   c.flag() ? global_max_pool(x, layout) : global_average_pool(x, layout)});
  }
  return outputs;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const std::filesystem::path root = arguments[1];
  for (const auto& [name, build] : std::map<std::string, Values (*)(Case&)>{{"elementwise", elementwise},
                                                                            {"reductions", reductions},
                                                                            {"arrays", arrays},
                                                                            {"products", products},
                                                                            {"windows", windows}}) {
    Case each;
    each.write(root / name, build(each));
  }

  op_table::AsGraph table(DType::float32, op_table::all_rows);
  const Values rows = table.results_for(op_table::mxnet);
  Case{std::move(table.graph), {}}.write(root / "table", rows);

  Sequential model(Conv2D{.filters = 4, .kernel = {3, 3}, .pad = {1, 1}}, BatchNorm{}, Activation::relu,
                   MaxPool2D{}, Flatten{}, Dropout{}, Dense{5}, [](Value x) { return softmax(x); });
  Case used;
  used.inputs["data"] = used.drawn({3, 2, 6, 6});
  model(used.inputs["data"], Mode::training);
  used.graph = reflect(model);
  used.write(root / "model", used.graph.outputs());
}
