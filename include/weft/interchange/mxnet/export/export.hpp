#pragma once

#include <map>
#include <string>
#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/graph/reflect.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>

namespace weft {

/// What `write_symbol` and `write_params` store, and `mx.model.load_checkpoint` and `SymbolBlock.imports`
/// load.
struct ExportedSymbol {
  Symbol symbol{};
  std::map<std::string, Tensor> params{};  ///< By `arg:name` or `aux:name`.
};

inline namespace WEFT_ISA {

/// A symbol that MXNet runs, of what `outputs` need, or else the graph's own outputs, with the values of its
/// parameters and constants. A bool becomes a float32, and a scalar gets the shape (1,). An op with no
/// counterpart is a ValueError.
WEFT_SHARED ExportedSymbol export_symbol(const Graph& graph, const std::vector<Value>& outputs = {});

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
ExportedSymbol export_symbol(const Reflectable& source) {
  return export_symbol(reflect(source));
}

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/mxnet/export/export_impl.hpp>
#endif
