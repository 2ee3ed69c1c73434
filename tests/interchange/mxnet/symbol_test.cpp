#include <map>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <weft/graph/gradients.hpp>
#include <weft/interchange/mxnet/export/export.hpp>
#include <weft/session/session.hpp>

using namespace weft;
using Catch::Matchers::ContainsSubstring;
using Floats = xt::xarray<float>;

namespace {

/// softmax(relu(data * transpose(fc_weight) + fc_bias)), with a label.
Symbol classifier() {
  return {.nodes = {{"null", "data"},
                    {"null", "fc_weight"},
                    {"null", "fc_bias"},
                    {"FullyConnected", "fc", {{"num_hidden", "2"}}, {{0}, {1}, {2}}},
                    {"Activation", "relu", {{"act_type", "relu"}}, {{3}}},
                    {"null", "softmax_label"},
                    {"SoftmaxOutput", "softmax", {}, {{4}, {5}}}},
          .heads = {{6}}};
}

std::map<std::string, Tensor> weights() {
  return {{"arg:fc_weight", Tensor(Floats{{1, 2}, {3, 4}})}, {"arg:fc_bias", Tensor(Floats{4, -2})}};
}

Symbol one_op(const std::string& op, const std::map<std::string, std::string>& attrs) {
  return {.nodes = {{"null", "data"}, {op, "y", attrs, {{0}}}}, .heads = {{1}}};
}

Floats run(const Graph& graph, const NodeRef& fetch, const Floats& data = {{1, 2}}) {
  return Session(graph).run({{"data", data}}, {fetch})[0].as<float>();
}

Floats run(const Symbol& symbol, const Floats& data = {{1, 2}}) {
  Graph graph;
  return run(graph, import_symbol(graph, symbol).outputs[0], data);
}

}  // namespace

TEST_CASE("an imported symbol runs without its label, and answers to MXNet's names") {
  Graph graph;
  const ImportedSymbol imported = import_symbol(graph, classifier(), weights());
  CHECK(run(graph, imported.outputs[0]) == Floats{{0.5, 0.5}});
  CHECK(run(graph, "fc_output") == Floats{{9, 9}});
  CHECK(run(graph, "relu", {{0, 0}, {1, 0}}) == Floats{{4, 0}, {5, 1}});
  CHECK(imported.variables.empty());
}

TEST_CASE("a symbol is imported twice under scopes, and on a value of the graph") {
  Graph graph;
  const Value data = graph.variable("data", DType::float32, {dynamic, 2});
  import_symbol(graph, classifier(), weights(), {.scope = "a", .input_map = {{"data", data}}});
  import_symbol(graph, classifier(), weights(), {.scope = "b", .input_map = {{"data", graph["a/fc"]}}});
  CHECK(graph.node(graph["b/softmax"]).shape == Shape{dynamic, 2});
  CHECK(run(graph, "b/fc_output") == Floats{{31, 61}});

  const int size = graph.size();
  CHECK_THROWS_WITH(import_symbol(graph, classifier(), weights(), {.scope = "a"}),
                    ContainsSubstring("another scope"));
  CHECK_THROWS_WITH(import_symbol(graph, classifier(), {}, {.scope = "c", .input_map = {{"image", data}}}),
                    ContainsSubstring("image"));
  CHECK(graph.size() == size);
}

TEST_CASE("trainable weights have gradients, and may change") {
  Graph graph;
  const ImportedSymbol imported = import_symbol(graph, classifier(), weights(), {.trainable = true});
  CHECK(run(graph, gradients(graph, {sum(graph["relu"])}, {graph["fc_weight"]})[0]) ==
        Floats{{1, 2}, {1, 2}});
  *imported.variables.at("fc_bias") = Tensor(Floats{0, 0});
  CHECK(run(graph, "fc") == Floats{{5, 11}});
}

TEST_CASE("repeated names are numbered, and a kept batch axis leaves the other extents known") {
  Symbol symbol = one_op("Reshape", {{"shape", "[0, -1L]"}});
  symbol.nodes.push_back({"SliceChannel", "y", {{"num_outputs", "2"}}, {{1}}});
  Graph graph;
  import_symbol(graph, symbol, {},
                {.input_map = {{"data", graph.variable("data", DType::float32, {dynamic, 2, 2})}}});
  CHECK(graph.node(graph["y"]).shape == Shape{dynamic, 4});
  CHECK(run(graph, "y_1:1", {{{1, 2}, {3, 4}}}) == Floats{{3, 4}});
}

TEST_CASE("every kind of batch norm uses its moving statistics") {
  const Tensor gamma(Floats{2, 3});
  const Tensor ones(Floats{1, 1});
  for (const char* op : {"BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", "_contrib_SyncBatchNorm"}) {
    const Symbol symbol{
        .nodes = {{"null", "data"},
                  {"null", "gamma"},
                  {"null", "ones"},
                  {op, "y", {{"eps", "3"}, {"fix_gamma", "False"}}, {{0}, {1}, {2}, {2}, {2}}}}};
    Graph graph;
    import_symbol(graph, symbol, {{"gamma", gamma}, {"ones", ones}});
    CHECK(xt::allclose(run(graph, "y", {{3, 5}}), Floats{{3, 7}}));
  }
}

TEST_CASE("unsupported ops are one error, and only if a fetch needs them") {
  Symbol symbol = classifier();
  symbol.nodes.push_back({"ROIPooling", "regions", {}, {{4}}});
  symbol.nodes.push_back({"Custom", "mine", {}, {{7}}});
  Graph graph;
  import_symbol(graph, symbol, weights());
  CHECK_NOTHROW(run(graph, "softmax"));
  CHECK_THROWS_WITH(run(graph, "mine"),
                    ContainsSubstring(R"(Custom (node "mine"), ROIPooling (node "regions"))"));
}

TEST_CASE("a bad symbol's error names the node and the cause") {
  CHECK_THROWS_WITH(run(classifier()), ContainsSubstring("fc_weight") && ContainsSubstring("fc_bias"));
  CHECK_THROWS_WITH(run(one_op("Activation", {{"act_type", "swish"}})),
                    ContainsSubstring("(Activation): act_type is") && ContainsSubstring("swish"));
  CHECK_THROWS_WITH(run(one_op("FullyConnected", {{"num_hidden", "2"}})),
                    ContainsSubstring("too few inputs"));
  CHECK_THROWS_WITH(run(one_op("Convolution", {{"kernel", "(3, x)"}})), ContainsSubstring("kernel"));
  CHECK_THROWS_WITH(run(one_op("_mul_scalar", {})), ContainsSubstring("lacks the attribute scalar"));
  CHECK_THROWS_WITH(run(one_op("Dropout", {{"mode", "always"}})), ContainsSubstring("mode"));
  CHECK_THROWS_AS(run(one_op("Reshape", {{"shape", "(0, 0, 0)"}})), ShapeError);
  CHECK_THROWS_AS(run(one_op("Pooling", {{"kernel", "(2,)"}})), ShapeError);
  CHECK_THROWS_AS(run(Symbol{.nodes = {{"relu", "y", {}, {{5}}}}, .heads = {{0}}}), ValueError);
}

TEST_CASE("a deep symbol imports, runs and exports") {
  Symbol symbol{.nodes = {{"null", "data"}}, .heads = {{5000}}};
  while (symbol.nodes.size() <= 5000)
    symbol.nodes.push_back({"_copy", "copy", {}, {{symbol.nodes.size() - 1}}});
  Graph graph;
  const Value last = import_symbol(graph, symbol).outputs[0];
  CHECK(run(graph, last) == Floats{{1, 2}});
  CHECK(export_symbol(graph).symbol.nodes.size() == symbol.nodes.size());
}

TEST_CASE("an imported symbol is exported as it was read, with or without a new head") {
  Graph graph;
  const ImportedSymbol imported = import_symbol(graph, classifier(), weights());
  ExportedSymbol exported = export_symbol(graph, imported.outputs);
  CHECK(exported.params == weights());
  for (Symbol::Node& node : exported.symbol.nodes) {
    if (node.op == "null") node.attrs.clear();
  }
  CHECK(exported.symbol == classifier());

  exported = export_symbol(graph, {identity(softmax(graph["relu"]) * 2, "head")});
  CHECK(exported.symbol.nodes[5].op == "softmax");
  Graph again;
  import_symbol(again, exported.symbol, exported.params);
  CHECK(run(again, "head_output") == Floats{{1, 1}});
}

TEST_CASE("batch norm is exported as one op, whose statistics are auxiliary states") {
  Graph graph;
  const auto vector = [&](const char* name) { return graph.constant(Tensor(Floats{1, 2}), name); };
  batch_norm(graph.variable("data"), vector("gamma"), vector("beta"), vector("mean"), vector("variance"));
  const ExportedSymbol exported = export_symbol(graph);
  CHECK(exported.symbol.nodes.back().op == "BatchNorm");
  std::vector<std::string> names;
  for (const auto& entry : exported.params) names.push_back(entry.first);
  CHECK(names == std::vector<std::string>{"arg:beta", "arg:gamma", "aux:mean", "aux:variance"});
}

TEST_CASE("an op that cannot be exported is named") {
  Graph graph;
  const Value x = graph.variable("x");
  CHECK_THROWS_WITH(export_symbol(graph, {dropout(x, 0.5, 1)}),
                    ContainsSubstring("RandomUniform") && ContainsSubstring("no counterpart"));
  CHECK_THROWS_WITH(export_symbol(graph, {matmul(x, x)}),
                    ContainsSubstring("MatMul") && ContainsSubstring("rank"));
  CHECK_THROWS_WITH(export_symbol(Graph()), ContainsSubstring("empty"));
}
