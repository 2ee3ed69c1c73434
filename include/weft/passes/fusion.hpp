#pragma once

#include <span>
#include <utility>
#include <vector>

#include <weft/ops/loops/parts.hpp>
#include <weft/passes/rewriter.hpp>

// A *fusion* finds several ops that a back end computes better as one, and turns the last of them into that
// one. The others are left, with no reader. Unlike a Rewriter it changes the graph in place, which costs
// nothing for the nodes that stay, so that must be a run's own copy, with every shape known.
namespace weft::detail {

class Fusion {
 protected:
  WEFT_SHARED Fusion(GraphBuilder& graph, std::span<const int> wanted) : graph_(graph), facts_(graph.size()) {
    const List<bool> needed = needed_nodes(graph, wanted);
    for (const int node : wanted) ++facts_[node].readers;
    for (int node = 0; node < graph.size(); ++node) {
      if (!needed[node]) continue;
      facts_[node].is_mapped = graph.op(node).meaning == Meaning::turn &&
                               attributes_of<LoopTurn::Attributes>(graph, node).independent;
      for (const int operand : graph.operands(node)) {
        ++facts_[operand].readers;
        facts_[node].is_mapped = facts_[node].is_mapped || facts_[operand].is_mapped;
      }
    }
  }

  template <class Op>
  bool is(int node) const {
    return node >= 0 && &graph_.op(node) == &op_info<Op>;
  }

  /// Whether a result needs the node, and it comes from no `vmap`, whose ops are batched or spelled out.
  bool may_change(int node) const { return facts_[node].readers > 0 && !facts_[node].is_mapped; }

  int readers(int node) const { return facts_[node].readers; }
  int operand(int node, std::size_t which) const { return graph_.operands(node)[which]; }
  const Shape& shape_of(int node) const { return *graph_[node].shape; }

  /// For an op that only a fusion makes.
  template <class Op>
  static constexpr GraphOp rules_of{.info = &op_info<Op>,
                                    .result_type = Op::result_type,
                                    .flops = [](const Index* words, Shapes in, const Shape& result) {
                                      return Op::flops(decode<typename Op::Attributes>(words), in, result);
                                    }};

  template <class Op, class Attributes = typename Op::Attributes>
  void turn_into(int node, const Attributes& attributes, std::vector<int> operands,
                 const GraphOp& rules = rules_of<Op>) {
    NodeRecord& changed = graph_[node];
    changed.op = Op::name;
    changed.info = rules.info;
    changed.rules = &rules;
    changed.gradient = nullptr;
    changed.operand_type = changed.dtype;
    changed.inputs = std::move(operands);
    changed.words = record(graph_, Given<Attributes>{attributes});
  }

  GraphBuilder& graph_;

 private:
  struct Facts {
    int readers = 0;
    bool is_mapped = false;
  };

  List<Facts> facts_;
};

}  // namespace weft::detail
