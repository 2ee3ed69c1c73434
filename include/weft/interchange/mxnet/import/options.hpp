#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/graph/graph.hpp>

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

}  // namespace weft
