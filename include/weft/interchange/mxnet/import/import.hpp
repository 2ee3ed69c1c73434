#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include <weft/interchange/mxnet/import/activation_ops.hpp>
#include <weft/interchange/mxnet/import/image_ops.hpp>
#include <weft/interchange/mxnet/import/importer.hpp>
#include <weft/interchange/mxnet/import/normalization_ops.hpp>
#include <weft/interchange/mxnet/import/recurrent_ops.hpp>
#include <weft/interchange/mxnet/import/reduction_ops.hpp>
#include <weft/interchange/mxnet/import/source_ops.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::from_mxnet {

template <class Delay>
const Converters& converters() {
  static const Converters* const all = [] {  // never destroyed, so that it serves at exit too
    Converters table;
    for (const auto add_family :
         {add_unary_ops<Delay>, add_real_functions<Delay>, add_binary_ops<Delay>, add_logic_ops<Delay>,
          add_activations<Delay>, add_products<Delay>, add_pooling<Delay>, add_normalizations<Delay>,
          add_reductions<Delay>, add_reshaping_ops<Delay>, add_repeating_ops<Delay>, add_source_ops<Delay>,
          add_slicing_ops<Delay>, add_image_ops<Delay>, add_recurrent_ops<Delay>})
      add_family(table);
    return new Converters(std::move(table));
  }();
  return *all;
}

}  // namespace detail::inline WEFT_ISA::from_mxnet

inline namespace WEFT_ISA {

/// Adds an MXNet symbol's nodes under their names, as they act in inference. `params` is what `read_params`
/// returns; a variable that it lacks is an input to feed. Ops that weft lacks are an error only when a
/// Session needs them. On an error the graph is left as it was. Move `params` in to save a copy of the
/// weights.
template <class Delay = void>
ImportedSymbol import_symbol(Graph& graph, const Symbol& symbol, std::map<std::string, Tensor> params = {},
                             const SymbolImportOptions& options = {}) {
  using Builder = std::conditional_t<std::is_void_v<Delay>, detail::GraphBuilder, Delay>;
  Builder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  std::optional<detail::from_mxnet::Importer<Builder>> importer;
  detail::importing::add_all_or_none(builder, "import_symbol", [&] {
    importer.emplace(builder, symbol, std::move(params), options, detail::from_mxnet::converters<Delay>());
  });
  for (const auto& [alias, node] : importer->aliases) {
    if (builder.names.find(alias) < 0) builder.names.bind(alias, node);
  }
  return std::move(importer->imported);
}

}  // namespace WEFT_ISA
}  // namespace weft
