// tensorflow_probe export DIR: graphs of weft's own ops, each with its input and results.
// tensorflow_probe refuse: prints why a graph with dropout cannot be exported.
// tensorflow_probe freeze IN OUT CHECKPOINT|- NAME...: imports under the scope m, and exports these tensors.
// tensorflow_probe gradients IN DIR Y X...: the gradients of Y, where DIR holds each X as in0.npy and so on.
// tensorflow_probe quantize IN DIR NAME...: runs the rewritten graph on x = in0.npy to in2.npy in turn.

#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/quantize_training.hpp>
#include <weft/nn/sequential.hpp>
#include <weft/tensorflow.hpp>

#include "../ops/op_table.hpp"

namespace {

using namespace weft;
using Values = std::vector<Value>;
using Words = std::vector<std::string>;

Tensor wavy(const Shape& shape, float phase) {
  Tensor tensor(DType::float32, shape);
  for (Index i = 0; i < tensor.size(); ++i)
    tensor.data<float>()[i] = std::sin(static_cast<float>(i * i % 97) + phase);
  return tensor;
}

Values elementwise(Graph& /*graph*/, Value x) {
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
          apply<detail::Trigamma>(positive) + apply<detail::Tetragamma>(positive),
          binary_cross_entropy(sigmoid(x), positive / 2),
          fake_quantize(x, -1, 1, {.num_bits = 4}),
          placeholder_with_default(x, {dynamic, 4, 9, 8})};
}

Values reductions(Graph& graph, Value x) {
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

Values shaping(Graph& /*graph*/, Value x) {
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

Values layers(Graph& graph, Value first) {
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

void write_results(const std::string& stem, const std::vector<Tensor>& results) {
  for (std::size_t i = 0; i < results.size(); ++i) write_npy(stem + std::to_string(i) + ".npy", results[i]);
}

void export_family(Graph& graph, const Values& results, const Tensor& input, const std::string& stem) {
  std::vector<NodeRef> fetches;
  for (const Value result : results) {
    const Value named = identity(result, "y" + std::to_string(fetches.size()));
    graph.add_output(named);
    fetches.emplace_back(named);
  }
  write_graph_def(stem + ".pb", export_graph_def(graph));
  write_results(stem, Session(graph).run({{"x", input}}, fetches));
}

void export_all(const std::string& folder) {
  const Tensor input = wavy({3, 4, 9, 8}, 0.1F);
  write_npy(folder + "/x.npy", input);
  for (const auto& [name, build] : {std::pair("/elementwise", &elementwise),
                                    {"/reductions", &reductions},
                                    {"/shaping", &shaping},
                                    {"/layers", &layers}}) {
    Graph graph;
    export_family(graph, build(graph, graph.variable("x", DType::float32, {dynamic, 4, 9, 8})), input,
                  folder + name);
  }
  op_table::AsGraph table(DType::float32, op_table::all_rows);
  table.graph.add_output(table.graph.variable("x", DType::float32));  // which the checks feed to every graph
  export_family(table.graph, table.results_for(op_table::tensorflow), input, folder + "/table");
  write_graph_def(folder + "/expression.pb",
                  export_graph_def(identity(relu(variable<"x">() * 2) + std::vector<float>{1, 2}, "y")));
}

void export_model(const std::string& folder) {
  Sequential model(Conv2D{.filters = 6, .kernel = {3, 3}, .activation = Activation::relu}, BatchNorm{},
                   MaxPool2D{}, Flatten{}, Dropout{}, Dense{5});
  Graph graph;
  const Value y = model(graph.variable("x", DType::float32, {dynamic, 4, 9, 8}));
  write_results(folder + "/model", Session(graph).run({{"x", read_npy(folder + "/x.npy")}}, {y}));
  write_graph_def(folder + "/model.pb", export_graph_def(model.reflect({dynamic, 4, 9, 8})));
}

void freeze(const Words& words) {
  Graph graph;
  GraphDefImportOptions options{.scope = "m", .return_elements = {words.begin() + 4, words.end()}};
  if (words[3] != "-") options.variables = read_tensorflow_checkpoint(words[3]).tensors;
  write_graph_def(
      words[2], export_graph_def(graph, import_graph_def(graph, read_graph_def(words[1]), options).elements));
}

void differentiate(const Words& words) {
  Graph graph;
  const Values named =
      import_graph_def(graph, read_graph_def(words[1]), {.return_elements = {words.begin() + 3, words.end()}})
          .elements;
  const Values inputs(named.begin() + 1, named.end());
  std::vector<Tensor> values;
  std::vector<Feed> feeds;
  while (values.size() < inputs.size())
    values.push_back(read_npy(words[2] + "/in" + std::to_string(values.size()) + ".npy"));
  for (std::size_t i = 0; i < inputs.size(); ++i) feeds.emplace_back(inputs[i], values[i]);
  const Values slopes = gradients(graph, {named[0]}, inputs);
  write_results(words[2] + "/out",
                Session(graph).run(feeds, std::vector<NodeRef>(slopes.begin(), slopes.end())));
}

void run_quantized(const Words& words) {
  Graph graph;
  import_graph_def(graph, quantize_training(read_graph_def(words[1]), 8));
  Session session(graph);
  for (const std::string run : {"0", "1", "2"}) {
    write_results(words[2] + "/out" + run + '_',
                  session.run({{"x", read_npy(words[2] + "/in" + run + ".npy")}},
                              std::vector<NodeRef>(words.begin() + 3, words.end())));
  }
}

void print_refusal() {
  Graph graph;
  dropout(graph.variable("x"), 0.5, 1);
  try {
    export_graph_def(graph);
  } catch (const ValueError& error) {
    std::cout << error.what() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const Words words(argv + 1, argv + argc);
  if (words.at(0) == "export") {
    export_all(words.at(1));
    export_model(words[1]);
  }
  if (words[0] == "refuse") print_refusal();
  if (words[0] == "freeze") freeze(words);
  if (words[0] == "gradients") differentiate(words);
  if (words[0] == "quantize") run_quantized(words);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
