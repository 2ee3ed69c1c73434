#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/format/quantize_training.hpp>

#include "support/scratch.hpp"

using namespace weft;

namespace {

GraphDef feeding_matmul(std::vector<NodeDef> nodes, std::vector<std::string> inputs) {
  nodes.push_back({.name = "y",
                   .op = "MatMul",
                   .input = std::move(inputs),
                   .attr = {{"T", {.type = DataType::DT_FLOAT}}}});
  return {.node = std::move(nodes)};
}

}  // namespace

TEST_CASE("quantize_training shares a quantizer, whose range comes from the activation") {
  const GraphDef graph = quantize_training(
      feeding_matmul({{.name = "a", .op = "Relu6"}, {.name = "b", .op = "Identity", .input = {"a"}}},
                     {"b", "b:0", "^a"}),
      4);
  REQUIRE(graph.node.size() == 6);
  const NodeDef& quantizer = graph.node[5];
  CHECK(graph.node[2].input == std::vector<std::string>{quantizer.name, quantizer.name, "^a"});
  CHECK(quantizer.input == std::vector<std::string>{"b", "b/InputMin", "b/InputMax"});
  CHECK(quantizer.attr.at("num_bits").i == 4);
  CHECK(quantizer.attr.at("signed_input").b == false);
  CHECK(graph.node[4].attr.at("value").tensor->float_val == std::vector<float>{6});
}

TEST_CASE("quantize_training names what it refuses") {
  const auto quantize = [](std::vector<NodeDef> nodes) {
    return quantize_training(feeding_matmul(std::move(nodes), {"a", "a"}), 8);
  };
  CHECK_THROWS_AS(quantize_training({}, 64), ValueError);
  CHECK_THROWS_WITH(quantize({}), ContainsSubstring("'a', which is not in the graph"));
  CHECK_THROWS_WITH(quantize({{.name = "a", .op = "Identity"}}), ContainsSubstring("lacks its input 0"));
  CHECK_THROWS_WITH(quantize({{.name = "a", .op = "Identity", .input = {"a"}}}),
                    ContainsSubstring("depends on itself"));
  CHECK_THROWS_WITH(quantize({{.name = "a", .op = "Const"}, {.name = "a/Min", .op = "Const"}}),
                    ContainsSubstring("two nodes would be named 'a/Min'"));
}
