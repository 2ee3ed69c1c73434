#pragma once

#include <memory>
#include <utility>

#include <weft/graph/deferred.hpp>
#include <weft/transforms/loop_gradient.hpp>

namespace weft::detail {

template <class Builder>
int add_deferred(Builder& graph, Node node, std::shared_ptr<const Deferred> op, std::size_t result);

/// The gradient of one result of a deferred op by one operand: the op is expanded again, and that is
/// differentiated. Its operands are the cotangent and then the op's own.
template <class Builder>
class DeferredGradient final : public Deferred {
 public:
  DeferredGradient(std::shared_ptr<const Deferred> forward, std::size_t result, std::size_t operand)
      : forward_(std::move(forward)),
        name_(text(forward_->op(), "Gradient")),
        result_(result),
        operand_(operand) {}

  std::string_view op() const override { return name_; }
  const Limits& limits() const override { return forward_->limits(); }
  std::size_t data_count() const override { return forward_->data_count() + 1; }
  void list_unsupported(UnsupportedOps& ops) const override { forward_->list_unsupported(ops); }

  Values expand(Expansion& expansion, const Values& operands) const override {
    Values in(operands.begin() + 1, operands.end());
    Value& by = in[operand_];
    if (!is_live(by)) return {by};
    expect_tensor(expansion, by);
    by =
        weft::apply<Identity>(Traced<Builder, void>(by));  // apart from other operands that are the same node
    const auto assigned = expansion.assigned;
    const Value result = forward_->expand(expansion, in).at(result_);
    expansion.assigned = assigned;
    expect_tensor(expansion, result);

    Backward<Builder> backward(*expansion.graph, expansion.graph->size(), std::array{by.node()});
    if (is_live(result) && is_live(operands[0])) backward.seed(result.node(), operands[0].node());
    backward.run();
    return {Value(*expansion.graph, backward.gradient(by.node()))};
  }

  static void rule(Builder& graph, int node, int cotangent, Contribution* per_operand) {
    const NodeRecord forward = graph[node];
    std::vector<int> inputs = forward.inputs;
    inputs.insert(inputs.begin(), cotangent);
    for (std::size_t i = 0; i < forward.deferred->data_count(); ++i) {
      const NodeRecord& by = graph[forward.inputs[i]];
      if (!is_floating(by.dtype)) continue;
      const auto op = std::make_shared<const DeferredGradient>(forward.deferred, forward.result, i);
      per_operand[i].value =
          add_deferred(graph, {graph.names.next(op->op()), {}, by.dtype, by.shape, inputs}, op, 0);
    }
  }

 private:
  static void expect_tensor(const Expansion& expansion, Value value) {
    if (expansion.lists.contains(value.node()))
      fail<ValueError>("gradients do not pass through lists of tensors");
  }

  std::shared_ptr<const Deferred> forward_;
  std::string name_;
  std::size_t result_;
  std::size_t operand_;
};

/// Adds one result of a deferred op to a Graph.
template <class Builder>
int add_deferred(Builder& graph, Node node, std::shared_ptr<const Deferred> op, std::size_t result) {
  node.op = op->op();
  NodeRecord record{std::move(node), &deferred_info};
  if constexpr (compiles_gradients) record.gradient = DeferredGradient<Builder>::rule;
  record.deferred = std::move(op);
  record.result = result;
  return graph.add(std::move(record));
}

}  // namespace weft::detail
