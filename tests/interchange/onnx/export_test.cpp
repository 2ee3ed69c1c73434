// What ONNX Runtime makes of the models is checked in tests/interop/test_onnx_export.py.
#include <string>
#include <vector>

#include <weft/draw/picture.hpp>
#include <weft/graph/gradients.hpp>
#include <weft/onnx.hpp>
#include <weft/transforms/transforms.hpp>

#include "support/onnx_models.hpp"
#include "support/scratch.hpp"

using namespace weft;

namespace {

std::string ops_of(const OnnxGraph& graph) {
  std::string all;
  for (const OnnxNode& node : graph.node) all += (all.empty() ? "" : " ") + node.op_type;
  return all;
}

}  // namespace

TEST_CASE("export_onnx keeps whole the composites that ONNX has") {
  Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic, 4});
  const Value w = graph.constant(Tensor(DType::float32, {4, 4}), "w");
  const Value y = identity(log_softmax(softmax(layer_norm(gelu(leaky_relu(fully_connected(x, w)))))), "y");
  const OnnxGraph exported = export_onnx(graph, {y}).graph;
  CHECK(ops_of(exported) == "Gemm LeakyRelu Gelu LayerNormalization Softmax LogSoftmax");
  CHECK(exported.output.at(0).name == "y");
  CHECK(exported.initializer.at(0).name == "w");
  REQUIRE(exported.value_info.size() == 5);
  const auto& dims = exported.value_info[0].type.tensor_type->shape->dim;
  CHECK((!dims.at(0).dim_value && dims.at(1).dim_value == 4));
}

TEST_CASE("export_onnx writes a loop's body once") {
  Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic, 4});
  const Value start = graph.variable("start", DType::float32, {4});
  const auto [last, all] =
      scan([](auto state, auto item) { return std::tuple{tanh(state + item), state}; }, start, x);
  const OnnxGraph scanning = export_onnx(graph, {last, all}).graph;
  REQUIRE(ops_of(scanning) == "Scan");
  CHECK(ops_of(*scanning.node[0].attribute.back().g) == "Add Tanh Identity");
  CHECK(ops_of(export_onnx(graph, {iterate([](auto state) { return sin(state); }, 1000, x)}).graph) ==
        "Loop");
}

TEST_CASE("export_onnx gives each output a name of its own") {
  Graph graph;
  const Value x = graph.variable("x", DType::float32, {2});
  const Value y = exp(x);
  std::vector<std::string> names;
  for (const OnnxValueInfo& output :
       export_onnx(graph, {identity(x, "a"), y, identity(y, "b"), y, x}).graph.output)
    names.push_back(output.name);
  CHECK(names == std::vector<std::string>{"a", "exp0", "b", "exp0_1", "x"});
}

TEST_CASE("export_onnx says what it cannot write") {
  CHECK_THROWS_WITH(export_onnx(relu(variable<"x">())), ContainsSubstring("\"x\" has an unknown rank"));
  Graph graph;
  import_onnx(graph, onnx_models::dense());
  CHECK_THROWS_WITH(export_onnx(graph), ContainsSubstring("weft::translate"));
  CHECK(ops_of(export_onnx(translate(graph, {.shapes = {{"x", {4, 2}}}})).graph) == "MatMul Relu");
}

TEST_CASE("the picture of an imported model has ONNX's ops and attributes") {
  OnnxModel model = onnx_models::dense();
  model.graph.node[1].op_type = "Hardmax";
  model.graph.node[1].attribute = {{.name = "axis", .i = 0, .type = OnnxAttributeType::i}};
  Graph graph;
  import_onnx(graph, model);
  CHECK_THAT(to_dot(graph), ContainsSubstring("hardmax") && ContainsSubstring("axis=0"));
}
