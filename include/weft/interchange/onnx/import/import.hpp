#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/cpu/simd/target.hpp>
#include <weft/graph/graph.hpp>
#include <weft/interchange/onnx/format/model.hpp>

namespace weft {

/// Names here are the model's own, without the scope.
struct OnnxImportOptions {
  std::string scope{};                       ///< Goes before every name, with a `/`.
  std::map<std::string, Value> input_map{};  ///< Values of the Graph to read in place of these.
  bool trainable{};  ///< Weights become parameters, which may change, rather than constants, which fold.
  Limits limits{};   ///< On the import, and on every run of its nodes.
};

struct ImportedOnnx {
  std::vector<Value> inputs{};  ///< Those that must be fed, in the model's order.
  std::vector<Value> outputs{};
  std::map<std::string, std::shared_ptr<Tensor>> variables{};  ///< The weights by name, if `trainable`.
};

inline namespace WEFT_ISA {

/// Adds a node for each value of an ONNX model, under the value's name. Ops that weft lacks are an error only
/// when a Session needs them. On an error the graph is left as it was. Move the model in to save a copy of
/// the weights.
WEFT_SHARED ImportedOnnx import_onnx(Graph& graph, OnnxModel model, const OnnxImportOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/onnx/import/import_impl.hpp>
#endif
