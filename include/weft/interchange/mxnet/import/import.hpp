#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/cpu/simd/target.hpp>
#include <weft/graph/graph.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>

namespace weft {

/// Names here are the symbol's own, without the scope.
struct SymbolImportOptions {
  std::string scope{};                       ///< Goes before every name, with a `/`.
  std::map<std::string, Value> input_map{};  ///< Values of the Graph to read in place of these nodes.
  bool trainable{};  ///< Weights become parameters, which may change, rather than constants, which fold.
  Limits limits{};   ///< On the import, and on every run of its nodes.
};

struct ImportedSymbol {
  std::vector<Value> outputs{};                                ///< The symbol's heads.
  std::map<std::string, std::shared_ptr<Tensor>> variables{};  ///< The weights by name, if `trainable`.
};

inline namespace WEFT_ISA {

/// Adds an MXNet symbol's nodes under their names, as they act in inference. `params` is what `read_params`
/// returns; a variable that it lacks is an input to feed. Ops that weft lacks are an error only when a
/// Session needs them. On an error the graph is left as it was. Move `params` in to save a copy of the
/// weights.
WEFT_SHARED ImportedSymbol import_symbol(Graph& graph, const Symbol& symbol,
                                         std::map<std::string, Tensor> params = {},
                                         const SymbolImportOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/mxnet/import/import_impl.hpp>
#endif
