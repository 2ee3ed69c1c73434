#pragma once

#include <map>
#include <memory>
#include <string>

#include <weft/explain/sources.hpp>
#include <weft/expr/expression.hpp>

// An expression's plan has no names. To find them, the expression is replayed once more, at run time.
namespace weft::detail {

/// As the back end of a trace: its code for an op is what describes that.
struct Describing {
  using Code = void (*)(const Index* attributes, Shapes in, ExplainedOp& explained);

  template <class Op>
  static void describe(const Index* attributes, Shapes in, ExplainedOp& explained) {
    if constexpr (Op::kind != Kind::elementwise) {
      const auto given = decode<typename Op::Attributes>(attributes, true);
      explained.attributes = spell_op<Op>(given, std::vector<std::optional<Shape>>(in.begin(), in.end()));
      explained.flops = Op::flops(given, in, explained.shape);
    }
  }

  template <class Op, class T>
  static constexpr Code code_of = describe<Op>;
};

/// A trace that also notes what the backward pass adds, and which nodes are gradients.
template <class Base>
class WatchedTrace : public Base {
 public:
  std::vector<bool> is_backward;
  std::map<int, std::string> gradient_names;

  int open_gradient_scope(int /*forward*/) const { return 1 + this->size(); }

  void close_scope(int opened) {
    is_backward.resize(static_cast<std::size_t>(this->size()));
    if (opened > 0) std::fill(is_backward.begin() + opened - 1, is_backward.end(), true);
  }

  void note_gradient(int gradient, int input) {
    const int slot = this->nodes[input].slot;
    if (slot >= 0 && !this->slots[slot].name.empty())
      gradient_names[gradient] = text("d_", this->slots[slot].name);
  }
};

template <class Node>
PlanSources sources_of() {
  const auto trace = std::make_shared<WatchedTrace<TraceFor<Node, Describing>>>();
  std::vector<int> outputs;
  for_each_result(Node::replay(*trace, nullptr), [&](int node) { outputs.push_back(node); });
  PlanSources sources;
  for (const Trace::Slot& slot : trace->slots) sources.inputs.push_back({.name = std::string(slot.name)});
  for (const int node : outputs) {
    const auto gradient = trace->gradient_names.extract(node);
    sources.results.push_back(gradient              ? gradient.mapped()
                              : outputs.size() == 1 ? "result"
                                                    : text("result", sources.results.size()));
  }
  std::map<Hash, Describing::Code> codes;
  for (int node = 0; node < trace->size(); ++node) {
    if (trace->code(node) != nullptr) codes[trace->op(node).id] = trace->code(node);
  }
  sources.describe = [codes](const OpInfo& op, const Index* attributes, Shapes in, ExplainedOp& explained) {
    if (const auto found = codes.find(op.id); found != codes.end()) found->second(attributes, in, explained);
  };
  // Lowering a transform numbers the nodes anew.
  sources.locate = [trace](int node, ExplainedOp& explained) {
    explained.is_backward =
        !Transforms<Node> && node < std::ssize(trace->is_backward) && trace->is_backward.begin()[node];
  };
  return sources;
}

}  // namespace weft::detail
