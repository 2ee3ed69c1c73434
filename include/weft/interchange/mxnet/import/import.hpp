#pragma once

#include <map>
#include <string>

#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/mxnet/import/options.hpp>

namespace weft {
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
