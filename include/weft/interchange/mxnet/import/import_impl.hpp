#pragma once

#include <optional>
#include <set>
#include <utility>

#include <weft/core/widen.hpp>
#include <weft/interchange/import/importer.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/mxnet/import/activation_ops.hpp>
#include <weft/interchange/mxnet/import/image_ops.hpp>
#include <weft/interchange/mxnet/import/import.hpp>
#include <weft/interchange/mxnet/import/imported_op.hpp>
#include <weft/interchange/mxnet/import/layer_ops.hpp>
#include <weft/interchange/mxnet/import/linalg_ops.hpp>
#include <weft/interchange/mxnet/import/math_ops.hpp>
#include <weft/interchange/mxnet/import/recurrent_ops.hpp>
#include <weft/interchange/mxnet/import/reduction_ops.hpp>
#include <weft/interchange/mxnet/import/shape_ops.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::from_mxnet {

WEFT_SHARED inline const Converters& converters() {
  static const Converters& all = make_table<SymbolOpUse>(
      {add_math_ops, add_activations, add_layer_ops, add_linalg_ops, add_pooling, add_reductions,
       add_shape_ops, add_slicing_ops, add_image_ops, add_recurrent_ops});
  return all;
}

/// How many results of an op its users see.
inline int visible_output_count(const Symbol::Node& node) {
  if (node.op == "topk") return mxnet::attr_or(node, "ret_typ", "") == "both" ? 2 : 1;
  if (is_one_of(node.op, "_linalg_slogdet _linalg_gelqf _linalg_syevd")) return 2;
  const bool shows_all =
      is_one_of(node.op, "RNN SliceChannel") || mxnet::is_true(mxnet::attr_or(node, "output_mean_var", ""));
  return shows_all ? mxnet::usual_output_count(node) : 1;
}

/// What MXNet appends to a node's name for one of its results.
inline std::string result_suffix(const Symbol::Node& node, std::size_t result) {
  const bool has_values = node.op == "topk" && mxnet::attr_or(node, "ret_typ", "indices") != "indices";
  if (has_values ||
      is_one_of(node.op, "SliceChannel _linalg_det _linalg_slogdet _linalg_gelqf _linalg_syevd"))
    return text("_output", result);
  if (result == 0) return node.op == "make_loss" ? "_loss" : "_output";
  if (node.op == "RNN") return result == 1 ? "_state_output" : "_statecell_output";
  if (node.op.find("Norm") == std::string::npos) return text("_output", result);
  return result == 1 ? "_mean" : is_one_of(node.op, "LayerNorm GroupNorm") ? "_std" : "_var";
}

/// MXNet's results have the type of the data, comparisons and indices too, unless an attribute names another.
inline DType result_type(const Symbol::Node& node, std::size_t result, const std::vector<DType>& inputs) {
  const Attributes attributes(node);
  const std::size_t data = is_one_of(node.op, "Embedding where _npi_where") ? 1 : 0;
  const DType own = data < inputs.size() ? inputs[data] : DType::float32;
  if (node.op.ends_with("_scalar")) return type_with_scalar(attributes, own);
  if (node.op == "shape_array") return DType::int64;
  if (node.op == "one_hot") return attributes.type("dtype", DType::float32);
  if (node.op == "topk") {
    const bool is_value = result == 0 && mxnet::attr_or(node, "ret_typ", "indices") != "indices";
    return is_value ? own : attributes.type("dtype", DType::float32);
  }
  if (node.op == "norm") return attributes.type("out_dtype", own);
  return node.op == "Embedding" ? own : attributes.type("dtype", own);
}

/// Adds a node to a Graph for each result in a symbol.
WEFT_SHARED class Importer : ImporterBase {
 public:
  ImportedSymbol imported;
  std::vector<std::pair<std::string, int>> aliases;  // MXNet's names for the results: `fc1_output`

  Importer(GraphBuilder& graph, const Symbol& symbol, std::map<std::string, Tensor> params,
           const SymbolImportOptions& options)
      : ImporterBase(graph, options),
        symbol_(symbol),
        params_(std::move(params)),
        options_(options),
        used_(symbol.nodes.size()) {
    check_edges<ValueError>(symbol);
    for (const Symbol::Node& node : symbol.nodes) {
      note_uses(node.inputs);
      if (is_variable(node)) taken_.insert(node.name);
    }
    note_uses(symbol.heads);
    for (const Symbol::Node& node : symbol.nodes) {
      try {
        results_.push_back(is_variable(node) ? std::vector{variable(node)} : add_op(node));
      } catch (const ValueError& error) {
        fail<ValueError>("node ", excerpt(node.name), ": ", error.what());
      }
    }
    for (const auto& entry : options.input_map) {
      if (!mapped_.contains(entry.first))
        fail<ValueError>("input_map names ", excerpt(entry.first), ", which is not in the symbol");
    }
    for (const Symbol::Edge& head : symbol.heads) imported.outputs.emplace_back(graph, source(head));
  }

 private:
  void note_uses(const std::vector<Symbol::Edge>& edges) {
    for (const Symbol::Edge& edge : edges) {
      if (edge.output > 0 && is_variable(symbol_.nodes[edge.node]))
        fail<ValueError>("the variable ", excerpt(symbol_.nodes[edge.node].name), " has no output ",
                         edge.output);
      used_[edge.node] = (std::max)(used_[edge.node], edge.output + 1);
    }
  }

  int source(const Symbol::Edge& edge) const {
    return results_[edge.node][static_cast<std::size_t>(edge.output)];
  }

  /// The node that `input_map` gives for a name, or -1.
  int replacement(const std::string& name) {
    const auto found = options_.input_map.find(name);
    if (found == options_.input_map.end()) return -1;
    mapped_.insert(name);
    return found->second.node();
  }

  /// Variables of one name are one array.
  int variable(const Symbol::Node& node) {
    const auto [known, is_new] = variables_.try_emplace(node.name, replacement(node.name));
    if (!is_new || known->second >= 0) return known->second;
    for (const char* kind : {"arg:", "aux:", ""}) {
      const auto saved = params_.find(kind + node.name);
      if (saved != params_.end() && saved->second.defined())
        return known->second = add_weight(node.name, std::move(saved->second));
    }
    // `__shape__` is left out, since MXNet too accepts any other.
    return known->second = graph_.input(claim(node.name), declared_type(node), std::nullopt);
  }

  static DType declared_type(const Symbol::Node& variable) {
    const Index code = Attributes(variable).integer("__dtype__", 0);
    for (const DType dtype : mxnet_types) {
      if (mxnet_type_code(dtype) == code && dtype <= DType::boolean) return dtype;
    }
    return DType::float32;
  }

  int add_weight(const std::string& name, Tensor saved) {
    if (!options_.trainable) return graph_.frozen_input(claim(name), widened(std::move(saved)));
    const auto value = imported.variables[name] = std::make_shared<Tensor>(widened(std::move(saved)));
    return graph_.input(claim(name), value->dtype(), value->shape(), value);
  }

  /// Inference reads no label. Nor does it read an RNN's initial zeros, whose batch size MXNet leaves open.
  std::optional<Symbol::Node> stand_in_if_unread(const Symbol::Node& node, std::size_t input) const {
    const Symbol::Node& from = symbol_.nodes[node.inputs[input].node];
    if (node.op == "RNN" && (input == 2 || input == 3) && from.op == "_zeros")
      return Symbol::Node{from.op, from.name, from.attrs};
    const std::vector<std::string_view> names = mxnet::input_names(node);
    if (input >= names.size() || names[input] != "label") return std::nullopt;
    return Symbol::Node{"null", is_variable(from) ? from.name : node.name + "_label"};
  }

  /// Names may repeat in a symbol: the second `conv` becomes `conv_1`.
  std::string unique_name(const Symbol::Node& node) {
    const std::string stem = node.name.empty() ? node.op : node.name;
    std::string name = stem;
    while (!taken_.insert(name).second) name = text(stem, '_', ++repeats_[stem]);
    return name;
  }

  template <class V>
  static V conform(V given, DType dtype, bool has_scalars) {
    const V result = as_type(given, dtype);
    return !has_scalars && result.builder()[result.node()].shape == Shape{} ? reshape(result, Shape{1})
                                                                            : result;
  }

  std::shared_ptr<ImportedOp> make_op(Symbol::Node node, const std::string& name) const {
    node.op = std::string(mxnet::main_op_name(node.op));
    node.name = prefix_ + name;
    if (is_one_of(mxnet::attr_or(node, "dtype", ""), "float16 bfloat16"))
      node.attrs[narrow_type_key] = std::exchange(node.attrs["dtype"], "float32");
    const auto op = std::make_shared<ImportedOp>(converters(), std::move(node), options_.limits);
    const auto numpy_shapes = symbol_.attrs.find("is_np_shape");
    op->has_scalars =
        numpy_shapes != symbol_.attrs.end() && numpy_shapes->second.find('1') != std::string::npos;
    op->conform = conform<Value>;
    return op;
  }

  std::vector<int> add_op(const Symbol::Node& node) {
    const std::string name = unique_name(node);
    const auto op = make_op(node, name);
    std::vector<int> operands;
    std::vector<DType> types;
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      types.push_back(graph_.dtype(source(node.inputs[input])));
      if (auto stand_in = stand_in_if_unread(op->node, input)) {
        op->unread[input] = std::move(*stand_in);
      } else {
        operands.push_back(source(node.inputs[input]));
      }
    }
    const int count = (std::max)(visible_output_count(op->node), used_[results_.size()]);
    if (count > most_results) fail<ValueError>("it has more than ", most_results, " results");
    op->result_count = static_cast<std::size_t>(count);
    count_results(*op, node.inputs.size(), name.size());
    for (std::size_t result = 0; result < op->result_count; ++result)
      op->result_types.push_back(op->is_supported() ? result_type(op->node, result, types) : DType::float32);
    std::vector<int> results;
    for (const std::optional<Shape>& shape : op->result_shapes(graph_, operands, budget_)) {
      const std::size_t result = results.size();
      const std::string own = result_name(name, result);
      const std::string alias = name + result_suffix(op->node, result);
      const int added =
          add_deferred(graph_, {claim(own), {}, op->result_types[result], shape, operands}, op, result);
      aliases.emplace_back(prefix_ + alias, added);
      const int replaced = (std::max)(replacement(own), replacement(alias));
      results.push_back(replaced < 0 ? added : replaced);
    }
    return results;
  }

  const Symbol& symbol_;
  std::map<std::string, Tensor> params_;
  const SymbolImportOptions& options_;
  std::vector<int> used_;                  // by the symbol's node: how many of its results are read
  std::vector<std::vector<int>> results_;  // by the symbol's node
  std::map<std::string, int> variables_;
  std::map<std::string, int> repeats_;
  std::set<std::string> taken_;
  std::set<std::string> mapped_;
};

}  // namespace detail::inline WEFT_ISA::from_mxnet

inline namespace WEFT_ISA {

WEFT_SHARED ImportedSymbol import_symbol(Graph& graph, const Symbol& symbol,
                                         std::map<std::string, Tensor> params,
                                         const SymbolImportOptions& options) {
  detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  ImportedSymbol imported;
  std::vector<std::pair<std::string, int>> aliases;
  detail::importing::add_all_or_none(builder, "import_symbol", [&] {
    detail::from_mxnet::Importer importer(builder, symbol, std::move(params), options);
    imported = std::move(importer.imported);
    aliases = std::move(importer.aliases);
  });
  for (const auto& [alias, node] : aliases) {
    if (builder.names.find(alias) < 0) builder.names.bind(alias, node);
  }
  return imported;
}

}  // namespace WEFT_ISA
}  // namespace weft
