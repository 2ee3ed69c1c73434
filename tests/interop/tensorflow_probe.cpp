// tensorflow_probe export DIR: graphs of weft's own ops, each with its input and results.
// tensorflow_probe refuse: prints why a graph with dropout cannot be exported.
// tensorflow_probe freeze IN OUT CHECKPOINT|- NAME...: imports under the scope m, and exports these tensors.
// tensorflow_probe gradients IN DIR Y X...: the gradients of Y, where DIR holds each X as in0.npy and so on.
// tensorflow_probe quantize IN DIR NAME...: runs the rewritten graph on x = in0.npy to in2.npy in turn.

#include <iostream>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/quantize_training.hpp>
#include <weft/nn/sequential.hpp>
#include <weft/tensorflow.hpp>

#include "../ops/op_table.hpp"
#include "export_cases.hpp"

namespace {

using namespace export_cases;
using Words = std::vector<std::string>;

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
  for (const auto& [name, build] : families) {
    Graph graph;
    export_family(graph, build(graph, graph.variable("x", DType::float32, {dynamic, 4, 9, 8})), input,
                  folder + '/' + name);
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
