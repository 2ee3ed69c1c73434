#include <filesystem>
#include <random>
#include <thread>

#include <weft/weft.hpp>

#include "support/arrays.hpp"
#include "support/graphs.hpp"

using namespace support;

namespace {

auto design_convolution() {
  return weft::convolution(weft::variable<"data">(), {.kernel = {2, 2}, .num_filter = 2});
}

Names names(const std::vector<weft::NodeDef>& nodes) {
  Names found;
  for (const weft::NodeDef& node : nodes) found.push_back(node.name);
  return found;
}

}  // namespace

TEST_CASE("a convolution gives four NodeDefs") {
  const weft::Graph graph = weft::reflect(design_convolution());
  const Names expected{"data", "convolution0/convolution0_weight", "convolution0/convolution0_bias",
                       "convolution0/convolution0"};
  for (const bool mxboard : {false, true}) {
    const std::vector<weft::NodeDef> nodes = weft::to_node_defs(graph, {.mxboard = mxboard});
    REQUIRE(names(nodes) == expected);
    CHECK(nodes[0].attr.empty());
    CHECK(nodes[3].input == Names(expected.begin(), expected.end() - 1));
    for (std::size_t i = 0; i < 4; ++i) CHECK(nodes[i].op == (i < 3 ? "null" : "Convolution"));
    for (std::size_t i = 1; i < 4; ++i) {
      CHECK(nodes[i].attr.size() == 1);
      CHECK(nodes[i].attr.at("param").s ==
            (mxboard ? "{ kernel :  (2, 2) ,  num_filter :  2 }" : "{ kernel : (2, 2) , num_filter : 2 }"));
    }
  }
  CHECK(weft::to_graph_def(graph).versions.producer == 100);
}

TEST_CASE("symbol JSON has MXNet's ops and spellings") {
  const nlohmann::json symbol = weft::to_symbol_json(
      weft::reflect(sum(relu(weft::variable<"x", double>({weft::dynamic, 3}) * 1e-5), weft::axis<1>)));
  CHECK(symbol["nodes"] == nlohmann::json::parse(R"json([
    {"op": "null", "name": "x", "attrs": {"__dtype__": "1", "__shape__": "(0, 3)"}, "inputs": []},
    {"op": "_full", "name": "const0", "attrs": {"dtype": "float64", "shape": "(1,)", "value": "1e-05"}, "inputs": []},
    {"op": "broadcast_mul", "name": "mul0", "inputs": [[0, 0, 0], [1, 0, 0]]},
    {"op": "Activation", "name": "relu0", "attrs": {"act_type": "relu"}, "inputs": [[2, 0, 0]]},
    {"op": "sum", "name": "sum0", "attrs": {"axis": "1"}, "inputs": [[3, 0, 0]]}])json"));
  CHECK(symbol["heads"] == nlohmann::json::parse("[[4, 0, 0]]"));
  CHECK(symbol["arg_nodes"] == nlohmann::json::parse("[0]"));
}

TEST_CASE("exports from a version on add up to the whole") {
  weft::Graph graph;
  const auto x = graph.variable("a b", weft::DType::float32, {weft::dynamic, 2});
  const auto y = x * graph.variable("w");
  const int version = graph.version();
  std::vector<weft::NodeDef> pieces = weft::to_graph_def(graph, {.add_shapes = true}).node;
  const auto product = y * graph["w"];
  graph.add_output(product + graph.variable("a_b"));
  const auto added = weft::to_graph_def(graph, {.from_version = version, .add_shapes = true}).node;
  CHECK(names(added) == Names{"mul1", "a_b_1", "add0"});
  pieces.insert(pieces.end(), added.begin(), added.end());
  CHECK(pieces == weft::to_graph_def(graph, {.add_shapes = true}).node);
  CHECK(pieces[0].attr.at("_output_shapes").list->shape.at(0).dim.at(0).size == -1);
  CHECK(pieces[1].attr.at("_output_shapes").list->shape.at(0).unknown_rank);
  CHECK_THROWS_AS(weft::to_graph_def(graph, {.from_version = 99}), weft::ValueError);
}

TEST_CASE("several threads may export while one adds nodes") {
  weft::Graph graph;
  auto y = graph.variable("x");
  std::array<weft::GraphDef, 3> seen;
  {
    std::vector<std::jthread> readers;
    for (weft::GraphDef& def : seen) {
      readers.emplace_back([&] {
        while (def.node.size() < 300) def = weft::to_graph_def(graph);
      });
    }
    for (int i = 1; i < 300; ++i) y = exp(y);
  }
  for (const weft::GraphDef& def : seen) CHECK(def == weft::to_graph_def(graph));
}

TEST_CASE("add_graph writes an expression's picture, with shapes") {
  const auto logs =
      std::filesystem::temp_directory_path() / ("weft_export_" + std::to_string(std::random_device()()));
  const auto formula = softmax(weft::variable<"x">({4, 10}));
  weft::SummaryWriter(logs).add_graph(formula);
  CHECK(weft::read_graph_def(logs) == weft::to_graph_def(weft::reflect(formula), {.add_shapes = true}));
  std::filesystem::remove_all(logs);
}
