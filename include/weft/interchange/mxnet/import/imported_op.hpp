#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/interchange/mxnet/import/call.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// A node of a symbol as nodes of a Graph, one for each result.
class ImportedOp final : public Deferred {
 public:
  Symbol::Node node;
  std::map<std::size_t, Symbol::Node> unread;  // by input: what stands in for one that is not an operand
  std::vector<DType> result_types;
  Converters::mapped_type converter = nullptr;
  Limits given_limits;
  bool has_scalars = false;  // without NumPy's shapes, a single number has shape (1,)

  std::string_view op() const override { return node.op; }
  const Limits& limits() const override { return given_limits; }
  std::size_t data_count() const override { return node.inputs.size() - unread.size(); }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (converter == nullptr) ops.users.try_emplace(printable(node.op), printable(node.name));
  }

  Values expand(Expansion& expansion, const Values& operands) const override {
    if (!std::ranges::all_of(operands, is_live)) return Values(result_types.size());
    const auto where = [&] { return text("node ", excerpt(node.name), " (", printable(node.op), "): "); };
    try {
      return convert(*expansion.graph, operands, false);
    } catch (const ShapeError& error) {
      fail<ShapeError>(where(), error.what());
    } catch (const TypeError& error) {
      fail<TypeError>(where(), error.what());
    } catch (const ValueError& error) {
      fail<ValueError>(where(), error.what());
    }
  }

  /// What can be told before a run. An error is left for the run, which may never need this node.
  std::vector<std::optional<Shape>> result_shapes(const GraphBuilder& graph, const std::vector<int>& operands,
                                                  std::shared_ptr<Budget> budget) const {
    std::vector<std::optional<Shape>> shapes(result_types.size());
    const auto has_rank = [&](int operand) { return graph[operand].shape.has_value(); };
    if (converter == nullptr || !std::ranges::all_of(operands, has_rank)) return shapes;
    GraphBuilder trial;
    trial.budget = std::move(budget);
    Values inputs;
    for (const int operand : operands)
      inputs.emplace_back(trial,
                          trial.input(trial.names.next("input"), graph.dtype(operand), graph[operand].shape));
    try {
      for (const int operand : operands)
        trial.budget->expect_fits(graph.dtype(operand), *graph[operand].shape);
      for (std::size_t result = 0; const Value value : convert(trial, inputs, true))
        shapes[result++] = trial[value.node()].shape;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    return shapes;
  }

  /// Gives a result the type and the least rank that MXNet would. It is set by the importer, which alone
  /// should compile ops.
  Value (*conform)(Value result, DType dtype, bool has_scalars) = nullptr;

 private:
  Values convert(GraphBuilder& graph, Values inputs, bool is_trial) const {
    if (converter == nullptr) fail<ValueError>("weft does not support the op");
    for (const auto& entry : unread)
      inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(entry.first), Value());
    const Call op{mxnet::Attributes(node), graph, std::move(inputs), has_scalars, is_trial};
    Values results = converter(op);
    op.attributes.expect_all_read(node.attrs, mxnet::is_inert);
    results.resize((std::min)(results.size(), result_types.size()));
    for (std::size_t result = 0; result < results.size(); ++result)
      results[result] = conform(results[result], result_types[result], has_scalars);
    return results;
  }
};

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
