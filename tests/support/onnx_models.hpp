#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/onnx/format/model.hpp>

// Small ONNX models, for tests of the files and as the fuzzer's seeds.
namespace onnx_models {

using namespace weft;

/// A negative extent is named `batch`.
inline OnnxValueInfo value(std::string name, const std::vector<std::int64_t>& dims,
                           OnnxDataType type = OnnxDataType::float32) {
  OnnxShape shape;
  for (const std::int64_t extent : dims)
    shape.dim.push_back(extent < 0 ? OnnxShape::Dim{.dim_param = "batch"} : OnnxShape::Dim{extent});
  return {std::move(name), {OnnxType::OfTensor{type, shape}}};
}

inline OnnxAttribute subgraph(std::string name, OnnxGraph graph) {
  return {.name = std::move(name), .g = std::move(graph), .type = OnnxAttributeType::g};
}

/// `y = relu(x w)`, where `x` is (batch, 2), and `w` is (2, units) and counts up from 0.
inline OnnxModel dense(std::int64_t units = 3) {
  OnnxTensor w{.dims = {2, units}, .data_type = OnnxDataType::float32, .name = "w"};
  for (std::int64_t i = 0; i < 2 * units; ++i) w.float_data.push_back(static_cast<float>(i));
  return {.ir_version = 8,
          .graph = {.node = {{{"x", "w"}, {"product"}, "/layer/MatMul", "MatMul"},
                             {{"product"}, {"y"}, "", "Relu"}},
                    .name = "dense",
                    .initializer = {w},
                    .input = {value("x", {-1, 2})},
                    .output = {value("y", {-1, units})}},
          .opset_import = {{"", 17}}};
}

/// An If, one of whose branches calls a function, and the other holds a Loop with an op that nothing has.
inline OnnxModel nested() {
  using enum OnnxDataType;
  const OnnxGraph body{
      .node = {{{"state", "x"}, {"next"}, "", "Mystery", {}, "com.example"}},
      .name = "body",
      .input = {value("turn", {}, int64), value("goes_on", {}, boolean), value("state", {2})},
      .output = {value("goes_on", {}, boolean), value("next", {2})}};
  const OnnxGraph looping{
      .node = {{{"turns", "", "x"}, {"looped"}, "loop", "Loop", {subgraph("body", body)}}},
      .name = "else",
      .initializer = {{.data_type = int64, .int64_data = {3}, .name = "turns"}},
      .output = {value("looped", {2})}};
  const OnnxGraph calling{.node = {{{"x"}, {"called"}, "call", "Swish", {}, "local"}},
                          .name = "then",
                          .output = {value("called", {2})}};
  const OnnxFunction swish{.name = "Swish",
                           .input = {"in"},
                           .output = {"out"},
                           .node = {{{"in"}, {"gate"}, "", "Sigmoid"}, {{"in", "gate"}, {"out"}, "", "Mul"}},
                           .opset_import = {{"", 17}},
                           .domain = "local"};
  return {.ir_version = 8,
          .graph = {.node = {{{"choice"},
                              {"y"},
                              "if",
                              "If",
                              {subgraph("then_branch", calling), subgraph("else_branch", looping)}}},
                    .name = "nested",
                    .input = {value("choice", {}, boolean), value("x", {2})},
                    .output = {value("y", {2})}},
          .opset_import = {{"", 17}, {"local", 1}, {"com.example", 1}},
          .functions = {swish, {.name = "Unused", .node = {{.op_type = "Tanh"}}, .domain = "local"}}};
}

}  // namespace onnx_models
