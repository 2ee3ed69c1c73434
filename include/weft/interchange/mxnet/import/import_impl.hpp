#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include <weft/interchange/mxnet/import/activation_ops.hpp>
#include <weft/interchange/mxnet/import/image_ops.hpp>
#include <weft/interchange/mxnet/import/import.hpp>
#include <weft/interchange/mxnet/import/importer.hpp>
#include <weft/interchange/mxnet/import/normalization_ops.hpp>
#include <weft/interchange/mxnet/import/recurrent_ops.hpp>
#include <weft/interchange/mxnet/import/reduction_ops.hpp>
#include <weft/interchange/mxnet/import/source_ops.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::from_mxnet {

template <class...>
const Converters& converters() {
  static const Converters& all = importing::make_table<SymbolOpUse>(
      {add_unary_ops<>, add_real_functions<>, add_binary_ops<>, add_logic_ops<>, add_activations<>,
       add_products<>, add_pooling<>, add_normalizations<>, add_reductions<>, add_reshaping_ops<>,
       add_repeating_ops<>, add_source_ops<>, add_slicing_ops<>, add_image_ops<>, add_recurrent_ops<>});
  return all;
}

}  // namespace detail::inline WEFT_ISA::from_mxnet

inline namespace WEFT_ISA {

WEFT_SHARED ImportedSymbol import_symbol(Graph& graph, const Symbol& symbol,
                                         std::map<std::string, Tensor> params,
                                         const SymbolImportOptions& options) {
  detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  std::optional<detail::from_mxnet::Importer<>> importer;
  detail::importing::add_all_or_none(builder, "import_symbol", [&] {
    importer.emplace(builder, symbol, std::move(params), options, detail::from_mxnet::converters<>());
  });
  for (const auto& [alias, node] : importer->aliases) {
    if (builder.names.find(alias) < 0) builder.names.bind(alias, node);
  }
  return std::move(importer->imported);
}

}  // namespace WEFT_ISA
}  // namespace weft
