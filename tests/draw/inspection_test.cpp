#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <weft/draw/statistics.hpp>
#include <weft/interchange/op_list.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>

#include "support/scratch.hpp"

using namespace weft;
using Counts = std::vector<std::optional<std::int64_t>>;
using Ops = std::set<std::string>;

namespace {

NodeDef shaped(NodeDef node, const Shape& shape) {
  node.attr["_output_shapes"].list.emplace().shape = {detail::to_shape_proto(shape)};
  return node;
}

std::optional<std::int64_t> flops(NodeDef node, const Shape& a, const Shape& b, const Shape& result) {
  node.input = {"a", "b:0", "^a"};
  const GraphDef graph{.node = {shaped({.name = "a"}, a), shaped({.name = "b"}, b), shaped(node, result)}};
  return StatisticRegistry().compute(graph, "flops")[2];
}

}  // namespace

TEST_CASE("flops follow TensorFlow's formulas") {
  CHECK(flops({.op = "MatMul"}, {1, 256}, {256, 10}, {1, 10}) == 5120);
  CHECK(flops({.op = "MatMul", .attr = {{"transpose_a", {.b = true}}}}, {256, 1}, {256, 10}, {1, 10}) ==
        5120);
  CHECK(flops({.op = "Conv2D"}, {1, 8, 8, 3}, {3, 3, 3, 4}, {1, 8, 8, 4}) == 13824);
  CHECK(flops({.op = "DepthwiseConv2dNative"}, {1, 8, 8, 3}, {3, 3, 3, 1}, {1, 8, 8, 3}) == 3456);
  CHECK(flops({.op = "BiasAdd"}, {2, 10}, {10}, {2, 10}) == 20);
  CHECK(flops({.op = "Convolution"}, {1, 3, 8, 8}, {4, 3, 3, 3}, {1, 4, 8, 8}) == 13824);
  CHECK(flops({.op = "Convolution", .attr = {{"param", {.s = "{ kernel :  (3,3) ,  num_group :  3 }"}}}},
              {1, 3, 8, 8}, {dynamic}, {1, 3, 8, 8}) == 3456);
  CHECK(flops({.op = "FullyConnected"}, {1, 16, 16}, {10, 256}, {1, 10}) == 5120);
}

TEST_CASE("a statistic that cannot be known is empty, not zero") {
  CHECK_FALSE(flops({.op = "Relu6"}, {2}, {2}, {2}));
  CHECK_FALSE(flops({.op = "MatMul"}, {dynamic, 4}, {4, 4}, {dynamic, 4}));
  CHECK_FALSE(flops({.op = "Mul"}, {}, {}, {Index{1} << 40, Index{1} << 40}));
  CHECK(StatisticRegistry().compute({.node = {{.op = "MatMul"}}}, "flops") == Counts(1));
}

TEST_CASE("a variable that Gluon marks as a parameter is no input, whatever its name") {
  const GraphDef graph{
      .node = {{.name = "running_mean", .op = "null", .attr = {{"param", {.s = "{ __lr_mult__ :  1.0 }"}}}},
               {.name = "mean", .op = "null"}}};
  CHECK(detail::GraphFacts(graph).holds_weights(0));
  CHECK_FALSE(detail::GraphFacts(graph).holds_weights(1));
}

TEST_CASE("parameters are counted where they are held, and bytes by type") {
  const AttrValue six_floats{.tensor = to_tensor_proto(Tensor(DType::float32, {2, 3}))};
  const GraphDef graph{
      .node = {
          {.name = "frozen",
           .op = "Const",
           .attr = {{"value", six_floats}, {"dtype", {.type = DataType::DT_FLOAT}}}},
          {.name = "initial", .op = "Const", .attr = {{"value", six_floats}}},
          {.name = "v", .op = "VarHandleOp", .attr = {{"shape", {.shape = detail::to_shape_proto({2, 3})}}}},
          {.op = "AssignVariableOp", .input = {"v", "initial"}},
          shaped({.op = "Less", .attr = {{"T", {.type = DataType::DT_DOUBLE}}}}, {5}),
          shaped({.name = "data", .op = "null", .attr = {{"param", {.s = "{ __dtype__ : 1 }"}}}}, {1, 4}),
          shaped({.name = "w", .op = "null"}, {2, 4}),
          shaped({.op = "FullyConnected", .input = {"data", "w"}}, {1, 2})}};
  CHECK(StatisticRegistry().compute(graph, "parameters") == Counts{6, 0, 6, {}, {}, 0, 8, {}});
  CHECK(StatisticRegistry().compute(graph, "output_bytes") == Counts{24, {}, {}, {}, 5, 32, 32, 16});
}

TEST_CASE("a user's formula belongs to one registry") {
  const GraphDef graph{.node = {shaped({.op = "Mine"}, {7}), {.op = "Other"}}};
  StatisticRegistry registry;
  registry.define("Mine", "rows", [](const NodeFacts& facts) { return (*facts.outputs[0])[0]; });
  CHECK(registry.compute(graph, "rows") == Counts{7, {}});
  CHECK_FALSE(StatisticRegistry().contains("Mine", "rows"));
}

TEST_CASE("the stripped op list goes through functions, even recursive ones") {
  const std::string library = R"(library {
    function { signature { name: "A" } node_def { op: "B" } }
    function { signature { name: "B" } node_def { op: "Const" } node_def { op: "A" } }
    function { signature { name: "Unused" } node_def { op: "Sin" } } })";
  CHECK(stripped_op_list(parse_graph_def("node { op: 'A' }" + library)) == Ops{"Const"});
  CHECK(stripped_op_list(parse_graph_def(
            "node { op: 'Case' attr { key: 'branches' value { list { func { name: 'B' } } } } }" +
            library)) == Ops{"Case", "Const"});
  const Symbol body{.nodes = {{.op = "null"}, {.op = "exp"}}};
  CHECK(stripped_op_list(Symbol{.nodes = {{.op = "_cond", .subgraphs = {body}}}}) == Ops{"_cond", "exp"});
}

TEST_CASE("the selective-registration header lists ops and kernels") {
  CHECK(selective_registration_header({"MatMul"}, "all") ==
        "#ifndef OPS_TO_REGISTER\n#define OPS_TO_REGISTER\n#define SHOULD_REGISTER_OP(op) true\n"
        "#define SHOULD_REGISTER_OP_KERNEL(clz) true\n#define SHOULD_REGISTER_OP_GRADIENT true\n#endif\n");
  CHECK_THAT(selective_registration_header({"Conv2D"}),
             ContainsSubstring("\"Conv2DOp\",\n    \"NoOp\",\n    \"RecvOp\",\n    \"SendOp\",\n}") &&
                 ContainsSubstring("(op, \"_Recv\")") && ContainsSubstring("GRADIENT false"));
  CHECK_THAT(
      selective_registration_header({"SymbolicGradient", "a\"\n"}, ""),
      ContainsSubstring("GRADIENT true") && ContainsSubstring(R"("a\"\n")") && !ContainsSubstring("Recv"));
  CHECK_THROWS_WITH(selective_registration_header({}), ContainsSubstring("no ops"));
  CHECK_THROWS_WITH(selective_registration_header({"A"}, "B"), ContainsSubstring("op:kernel"));
}
