#pragma once

#include <map>
#include <optional>
#include <vector>

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// A node of a symbol as nodes of a Graph, one for each result.
class ImportedOp final : public ImportedOpBase {
 public:
  const Converters& converters;
  Symbol::Node node;
  std::map<std::size_t, Symbol::Node> unread;  // by input: what stands in for one that is not an operand
  std::vector<DType> result_types;
  bool has_scalars = false;  // without NumPy's shapes, a single number has shape (1,)

  /// Gives a result the type and the least rank that MXNet would. The importer sets it, so that an exporter,
  /// which includes this file, compiles no ops.
  Value (*conform)(Value result, DType dtype, bool has_scalars) = nullptr;

  ImportedOp(const Converters& table, Symbol::Node own, const Limits& limits)
      : ImportedOpBase(own.op, limits), converters(table), node(std::move(own)) {}

  bool is_supported() const { return converters.contains(node.op); }
  std::any source() const override { return &node; }
  std::size_t data_count() const override { return node.inputs.size() - unread.size(); }

  Values expand(Expansion& expansion, const Values& operands) const override {
    if (!std::ranges::all_of(operands, is_live)) return Values(result_count);
    return NodeErrors().naming("", node, [&] { return convert(expansion, operands, nullptr); });
  }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (!is_supported()) ops.users.try_emplace(printable(node.op), printable(node.name));
  }

  /// What can be told before a run.
  std::vector<std::optional<Shape>> result_shapes(const GraphBuilder& graph, const std::vector<int>& operands,
                                                  std::shared_ptr<Budget> budget) const {
    std::vector<std::optional<Shape>> shapes(result_count);
    const auto has_rank = [&](int operand) { return graph[operand].shape.has_value(); };
    if (!is_supported() || !std::ranges::all_of(operands, has_rank)) return shapes;
    Trial trial(std::move(budget));
    Values inputs;
    for (const int operand : operands)
      inputs.push_back(trial.unknown({graph.dtype(operand), graph[operand].shape}));
    const Values results = trial.attempt(inputs, [&] { return convert(trial, inputs, &trial); });
    for (std::size_t result = 0; result < results.size(); ++result) shapes[result] = results[result].shape();
    return shapes;
  }

 private:
  Values convert(Expansion& expansion, Values inputs, Trial* trial) const {
    for (const auto& entry : unread)
      inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(entry.first), Value());
    const SymbolOpUse op{{expansion, std::move(inputs)}, Attributes(node), has_scalars, trial};
    Values results = importing::convert(converters, op, node.attrs, is_inert);
    results.resize((std::min)(results.size(), result_count));
    for (std::size_t result = 0; result < results.size(); ++result)
      results[result] = conform(results[result], result_types[result], has_scalars);
    return results;
  }
};

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
