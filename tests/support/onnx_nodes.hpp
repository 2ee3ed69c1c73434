#pragma once

#include <string>
#include <utility>
#include <vector>

#include <weft/onnx.hpp>

#include "support/onnx_models.hpp"

// Short spellings of ONNX's nodes and graphs.
namespace onnx_models {

using Names = std::vector<std::string>;

inline OnnxNode node(std::string op, Names inputs, Names outputs,
                     std::vector<OnnxAttribute> attributes = {}) {
  return {std::move(inputs), std::move(outputs), "", std::move(op), std::move(attributes)};
}

inline OnnxAttribute integer(std::string name, std::int64_t number) {
  return {.name = std::move(name), .i = number, .type = OnnxAttributeType::i};
}

inline OnnxNode constant_node(std::string name, const Tensor& tensor) {
  return node("Constant", {}, {std::move(name)},
              {{.name = "value", .t = to_onnx_tensor(tensor), .type = OnnxAttributeType::t}});
}

/// Its values have no declared types.
inline OnnxGraph body(const Names& inputs, std::vector<OnnxNode> nodes, const Names& outputs) {
  OnnxGraph graph{.node = std::move(nodes)};
  for (const std::string& name : inputs) graph.input.push_back({name});
  for (const std::string& name : outputs) graph.output.push_back({name});
  return graph;
}

/// From float32 `x`, of any shape, to `y`.
inline OnnxModel model_of(std::vector<OnnxNode> nodes, std::vector<OnnxTensor> initializers = {}) {
  OnnxModel model{
      .ir_version = 10, .graph = body({"x"}, std::move(nodes), {"y"}), .opset_import = {{"", 21}}};
  model.graph.input[0].type.tensor_type = {OnnxDataType::float32};
  model.graph.initializer = std::move(initializers);
  return model;
}

}  // namespace onnx_models
