#pragma once

#include <weft/transforms/loop_gradient.hpp>

// Forward-mode differentiation. It visits nodes from the first to the last, and gives each a *tangent*: its
// derivative along the tangents of the inputs. An op has only its gradient rule, which is linear in the
// gradient. For an elementwise op that rule gives the tangent too, and for any other its transpose does.
namespace weft::detail {

/// Defined in loop_tangent.hpp.
template <class Builder>
class LoopTangent;

template <NodeBuilder Builder>
class ForwardMode {
 public:
  /// Nodes before `first` have no tangent.
  constexpr ForwardMode(Builder& builder, int first)
      : builder_(builder), math_(builder), first_(first), marks_(builder.size() - first) {}

  /// The tangent need only broadcast to the node's shape.
  constexpr void seed(int node, int tangent) { add(node, tangent); }

  constexpr void run(std::span<const int> outputs) {
    for (const int output : outputs) need(output);
    for (int node = end() - 1; node >= first_; --node) {
      if (mark(node).is_needed) need_operands(node);
    }
    for (int node = first_; node < end(); ++node) {
      if (!mark(node).is_needed) continue;
      const NameScope scope(builder_, builder_.open_gradient_scope(node));
      visit(node);
    }
  }

  constexpr bool varies(int node) const { return tangent_of(node) >= 0; }

  /// After `run`: at the node's own shape.
  constexpr int tangent(int node) {
    return tangent_of(node) < 0 ? number_like(builder_, 0, node)
                                : filled_like(builder_, tangent_of(node), node);
  }

  /// After `run`: the node, or an equal one that is computed beside its tangent. A loop then runs only once.
  constexpr int value(int node) const {
    return node < first_ || marks_[node - first_].value < 0 ? node : marks_[node - first_].value;
  }

 private:
  struct Mark {
    bool is_needed = false;
    int tangent = -1;
    int value = -1;
  };

  constexpr int end() const { return first_ + marks_.size(); }
  constexpr Mark& mark(int node) { return marks_[node - first_]; }
  constexpr int tangent_of(int node) const { return node < first_ ? -1 : marks_[node - first_].tangent; }

  constexpr void need(int node) {
    if (node >= first_ && is_floating(builder_.dtype(node))) mark(node).is_needed = true;
  }

  constexpr void add(int node, int tangent) {
    int& total = mark(node).tangent;
    total = total < 0 ? tangent : append_floating<Add>(builder_, {total, tangent});
  }

  constexpr List<int> needed_results(int loop) {
    return results_of(builder_, loop, end(), [&](int node) { return mark(node).is_needed; });
  }

  constexpr void need_operands(int node) {
    const OpInfo& op = builder_.op(node);
    if (op.meaning == Meaning::loop_result) return need(operand_of(builder_, node, 0));
    if (op.meaning == Meaning::loop) {
      const LoopBody body(builder_, node, as_span(values_of(builder_, needed_results(node))));
      for (const int capture : body.captures) need(capture);
      for (const int member : body.members) {
        if (body.is_variable(member)) need(body.source_of(member));
      }
    } else if (!is_a<StopGradient>(builder_, node)) {
      for (int i = 0; const int operand : operands_of(builder_, node)) {
        if (op.role(i++) == Role::data) need(operand);
      }
    }
  }

  constexpr bool has_tangent(int node, int i) const {
    return builder_.op(node).role(i) == Role::data && tangent_of(operand_of(builder_, node, i)) >= 0;
  }

  constexpr void visit(int node) {
    const OpInfo& op = builder_.op(node);
    if (op.meaning == Meaning::loop) return visit_loop(node);
    const List<int> operands = list_of(operands_of(builder_, node));
    bool varies = false;
    for (int i = 0; i < operands.size(); ++i) varies = varies || has_tangent(node, i);
    if (!varies || op.meaning == Meaning::loop_result) return;
    if constexpr (!Builder::typed) {
      if (builder_[node].parts) return visit_composite(node, operands);
    }
    List<int> values = list_of(operands);
    for (int i = 0; i < values.size(); ++i)
      values[i] = op.role(i) == Role::shape ? values[i] : value(values[i]);
    if (!std::ranges::equal(values, operands)) mark(node).value = builder_.repeat_on(node, as_span(values));
    if (op.kind == Kind::elementwise) return visit_elementwise(node, operands);
    const bool is_linear = (op.kind == Kind::view && op.flow != Flow::mixes) ||
                           op.meaning == Meaning::joins || op.meaning == Meaning::sums ||
                           op.meaning == Meaning::averages;
    is_linear ? repeat_on_tangents(node) : transpose_rule(node, operands);
  }

  constexpr void repeat_on_tangents(int node) {
    List<int> operands = list_of(operands_of(builder_, node));
    for (int i = 0; i < operands.size(); ++i) {
      if (builder_.op(node).role(i) == Role::data) operands[i] = tangent(operands[i]);
    }
    add(node, builder_.repeat_on(node, as_span(operands)));
  }

  constexpr void visit_elementwise(int node, const List<int>& operands) {
    if (builder_.op(node).name == Cast<float>::name) return repeat_on_tangents(node);
    for (int i = 0; i < operands.size(); ++i) {
      if (!has_tangent(node, i)) continue;
      List<Contribution> parts(operands.size());
      builder_.differentiate(value(node), tangent_of(operands[i]), parts.begin());
      if (parts[i].value < 0) continue;
      const int term = math_.masked({parts[i].value, node, parts[i].mask});
      const bool may_be_steep = builder_.op(node).flow == Flow::scales && builder_.op(node).cost > 1;
      add(node, may_be_steep ? zero_where_idle(term, tangent_of(operands[i])) : term);
    }
  }

  /// An element that does not move adds nothing, even where its slope is infinite. Only a NaN is replaced,
  /// since any other term may still have a derivative.
  constexpr int zero_where_idle(int term, int moved) {
    const int is_number = append_floating<Equal>(builder_, {term, term});
    const int moves = append_floating<NotEqual>(builder_, {moved, math_.constant(moved, 0)});
    return math_.masked({term, term, math_.either(is_number, moves)});
  }

  /// Applies the gradient rule to a stand-in, and differentiates that by the stand-in.
  constexpr void transpose_rule(int node, const List<int>& operands) {
    const int stand_in = apart(builder_, number_like(builder_, 1, node));
    List<Contribution> parts(operands.size());
    builder_.differentiate(value(node), stand_in, parts.begin());
    for (int i = 0; i < parts.size(); ++i) {
      Contribution& part = parts[i];
      if (!has_tangent(node, i)) part = {};
      if (part.value >= 0 && part.slope >= 0)
        part.value = append_floating<Mul>(builder_, {part.value, part.slope});
      if (part.value >= 0) part.value = math_.masked({part.value, operands[i], part.mask});
    }
    Backward<Builder> backward(builder_, builder_.size(), std::array{stand_in}, stand_in);
    for (int i = 0; i < parts.size(); ++i) {
      if (parts[i].value >= 0) backward.seed_with(parts[i].value, {tangent_of(operands[i]), operands[i]});
    }
    backward.run();
    add(node, backward.gradient(stand_in));
  }

  /// All the results of a composite get their tangents with the first that needs one.
  void visit_composite(int node, const List<int>& operands) {
    const int first_result = node - static_cast<int>(builder_[node].result);
    if (std::exchange(last_composite_, first_result) == first_result) return;
    const int first_new = builder_.size();
    List<int> copies = list_of(operands);
    for (int& copy : copies) copy = tangent_of(copy) < 0 ? copy : apart(builder_, value(copy));
    const auto results = builder_.add_parts(node, as_span(copies));
    ForwardMode inner(builder_, first_new);
    for (int i = 0; i < copies.size(); ++i) {
      if (copies[i] != operands[i]) inner.seed(copies[i], tangent_of(operands[i]));
    }
    inner.run(results);
    for (int result = first_result; const int part : results) {
      if (inner.tangent_of(part) >= 0) add(result, inner.tangent_of(part));
      if (inner.value(part) != part) mark(result).value = inner.value(part);
      ++result;
    }
  }

  constexpr void visit_loop(int loop) {
    const List<int> results = needed_results(loop);
    const LoopBody body(builder_, loop, as_span(values_of(builder_, results)));
    LoopTangent<Builder> joint(builder_, body, *this);
    if (!joint.varies(results)) return;
    joint.trace(results);
    for (int i = 0; i < results.size(); ++i) {
      mark(results[i]).value = joint.value(results[i], i);
      if (const int tangent = joint.tangent(results[i], i); tangent >= 0) add(results[i], tangent);
    }
  }

  Builder& builder_;
  CotangentMath<Builder> math_;
  int first_;
  List<Mark> marks_;  // by node, from the first
  int last_composite_ = -1;
};

}  // namespace weft::detail
