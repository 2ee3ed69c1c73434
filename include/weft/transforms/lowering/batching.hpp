#pragma once

#include <weft/ops/index/gather.hpp>
#include <weft/ops/shape/reorder.hpp>
#include <weft/transforms/loop_body.hpp>

namespace weft::detail {

/// A node on the copies of what it reads. `copies` are by node, and -1 where there is none.
template <class AnyTrace>
constexpr int repeat_on_copies(AnyTrace& trace, int node, const List<int>& copies) {
  List<int> operands = list_of(operands_of(trace, node));
  bool changed = false;
  for (int i = 0; int& operand : operands) {
    if (trace.op(node).role(i++) == Role::shape || copies[operand] < 0 || copies[operand] == operand)
      continue;
    operand = copies[operand];
    changed = true;
  }
  return changed ? trace.repeat_on(node, as_span(operands)) : node;
}

/// Takes all the turns of a loop with no state at once. A value that differs from turn to turn is *batched*:
/// it gets a first axis, with an item for each turn. Elementwise ops stay as they are, and others are mapped
/// (expr/mapped_op.hpp). A loop inside becomes a loop on batched states.
template <class AnyTrace>
class Batching {
 public:
  constexpr Batching(AnyTrace& trace, int loop, const List<int>& results)
      : trace_(trace),
        body_(trace, loop, as_span(values_of(trace, results))),
        is_batched_(body_.following([&](int node) { return body_.is_variable(node); }, false)),
        copies_(loop, -1),
        terms_(loop, -1) {}

  constexpr bool is_possible() const {
    for (const int node : body_.members) {
      if (is_batched_[node] && trace_.op(node).mapped_axes == most_mapped_axes) return false;
    }
    return true;
  }

  constexpr void copy_body() {
    for (const int node : body_.members) {
      const OpInfo& op = trace_.op(node);
      copies_[node] = body_.is_variable(node)        ? body_.source_of(node)
                      : op.meaning == Meaning::loop  ? copy_loop(node)
                      : !is_batched_[node]           ? repeat_on_copies(trace_, node, copies_)
                      : is_loop_part(op.meaning)     ? batch_loop_part(node)
                      : op.kind == Kind::elementwise ? batch_elementwise(node)
                      : is_a<SumLike>(trace_, node)  ? batch_sum_like(node)
                      : has_bias(node)               ? batch_with_bias(node)
                      : is_plain_gather(node)        ? batch_gather(node)
                                                     : map(node, operand_count(node));
    }
  }

  /// After `copy_body`: what takes the place of one of the loop's results.
  constexpr int replacement(int result) {
    const int value = operand_of(trace_, result, 1);
    return is_a<LoopSum>(trace_, result) ? summed(value) : batched(value);
  }

 private:
  constexpr int operand_count(int node) const { return trace_.nodes[node].operands.count; }
  constexpr int rank_of(int node) const { return trace_.nodes[node].rank; }
  constexpr int copy_of(int node) const { return copies_[node] < 0 ? node : copies_[node]; }
  constexpr bool has_batch(int node) const { return is_batched_[node] && copies_[node] >= 0; }

  template <class Op>
  constexpr int view(std::initializer_list<int> operands, const typename Op::Attributes& attributes = {}) {
    return append_bare<Op>(trace_, trace_.dtype(*operands.begin()), {operands.begin(), operands.size()},
                           attributes);
  }

  /// With a whole first axis, even if it is the same for every turn.
  constexpr int batched(int node) {
    if (has_batch(node)) return copies_[node];
    const int outline = append_outline<JoinedOutline>(trace_, {body_.turns(), node});
    if (is_floating(trace_.dtype(node))) return filled_like(trace_, copy_of(node), outline);
    return view<BroadcastTo>({copy_of(node), outline});
  }

  /// With a first axis, which has extent 1 if it is the same for every turn.
  constexpr int with_first_axis(int node) {
    return has_batch(node) ? copies_[node] : view<ExpandDims>({copy_of(node)}, {{0}});
  }

  /// A batch whose items have the rank of `like`, so that it broadcasts as they would.
  constexpr int aligned(int batch, int like) {
    if (rank_of(batch) == dynamic || rank_of(like) == dynamic) return view<AlignItems>({batch, like});
    Axes added;
    while (rank_of(batch) + added.axis.size() <= rank_of(like)) added.axis.push_back(1 + added.axis.size());
    return added.axis.empty() ? batch : view<ExpandDims>({batch}, added);
  }

  /// An operand of an elementwise op.
  constexpr int broadcastable(int operand, int user) {
    if (!has_batch(operand)) return copy_of(operand);
    return trace_.same_shape(operand, user) ? copies_[operand] : aligned(copies_[operand], user);
  }

  /// With the first two axes in each other's place.
  constexpr int swapped(int node) {
    const AxisMove swap{{0}, {1}};
    for (const int earlier : swaps_) {
      if (earlier == node) return operand_of(trace_, node, 0);
    }
    return swaps_[swaps_.push(view<MoveAxis<false>>({node}, swap))];
  }

  constexpr int append_as(int node, const OpInfo* op, const List<int>& operands) {
    Trace::Node changed = trace_.nodes[node];
    changed.op = op;
    return trace_.append_changed(trace_, node, changed, as_span(operands));
  }

  constexpr int batch_elementwise(int node) {
    if (is_a<Identity>(trace_, node)) return copies_[operand_of(trace_, node, 0)];
    List<int> operands = list_of(operands_of(trace_, node));
    for (int& operand : operands) operand = broadcastable(operand, node);
    return append_as(node, &trace_.op(node), operands);
  }

  constexpr int batch_sum_like(int node) {
    const int terms = operand_of(trace_, node, 0);
    const int like = batched(operand_of(trace_, node, 1));
    const int kept = aligned(like, terms);
    const int sums = append_floating<SumLike>(trace_, {copies_[terms], kept});
    return kept == like ? sums : view<ReshapeLike>({sums, like});
  }

  constexpr bool has_bias(int node) const {
    return trace_.op(node).has_contraction && operand_count(node) > 2 &&
           trace_.op(node).role(2) == Role::data;
  }

  constexpr int batch_with_bias(int node) {
    const bool has_batched_factor =
        has_batch(operand_of(trace_, node, 0)) || has_batch(operand_of(trace_, node, 1));
    List<int> factors = list_of(trace_.operands(node).first(2));
    for (int& factor : factors) factor = copy_of(factor);
    const int product = has_batched_factor ? map(node, 2) : append_as(node, &trace_.op(node), factors);
    return append_floating<Add>(trace_, {product, broadcastable(operand_of(trace_, node, 2), node)});
  }

  constexpr Index gather_axis(int node) const { return known_attributes<Gather>(trace_, node).axis[0]; }

  /// Whether a gather, or its gradient, is still one when batched: if the indices are shared, or else the
  /// rows.
  constexpr bool is_plain_gather(int node) const {
    const bool gathers = is_a<Gather>(trace_, node);
    if ((!gathers && !is_a<AddBack<Gather>>(trace_, node)) || trace_.attributes(node).slot >= 0) return false;
    return !has_batch(operand_of(trace_, node, 1)) ||
           (gathers && !has_batch(operand_of(trace_, node, 0)) && gather_axis(node) == 0);
  }

  constexpr int batch_gather(int node) {
    List<int> operands = list_of(operands_of(trace_, node));
    Trace::Node changed = trace_.nodes[node];
    if (has_batch(operands[0]) && gather_axis(node) >= 0)
      changed.attributes = record(trace_, Given<Axes>{{{gather_axis(node) + 1}}});
    for (int i = 0; i < operands.size(); ++i)
      operands[i] = i == 2 ? batched(operands[i]) : copy_of(operands[i]);
    return trace_.append_changed(trace_, node, changed, as_span(operands));
  }

  /// With `sums`, the result has one item: the sum of all.
  constexpr int map(int node, int count, bool sums = false) {
    const OpInfo& op = trace_.op(node);
    List<int> operands;
    for (int i = 0; i < count; ++i) {
      const int operand = operand_of(trace_, node, i);
      if (i == op.shape_like && sums) {
        operands.push(view<ExpandDims>({operand}, {{0}}));
      } else {
        operands.push(i == op.shape_like || op.meaning == Meaning::joins ? batched(operand)
                                                                         : with_first_axis(operand));
      }
    }
    return append_as(node, trace_.mapped(node), operands);
  }

  constexpr int copy_loop(int node) {
    List<int> operands = list_of(operands_of(trace_, node));
    const int states = known_attributes<Loop>(trace_, node).states;
    for (int i = 0; i < operands.size(); ++i) {
      const int state = i - states;
      const bool is_next = state >= Loop::first_state && state < Loop::first_state + states;
      operands[i] = is_next && is_batched_[operand_of(trace_, node, state)] ? batched(operands[i])
                                                                            : copy_of(operands[i]);
    }
    for (const int result : body_.members) {
      if (is_a<LoopSum>(trace_, result) && operand_of(trace_, result, 0) == node && is_batched_[result])
        terms_[result] = operands[operands.push(summed(operand_of(trace_, result, 1)))];
    }
    return trace_.repeat_on(node, as_span(operands));
  }

  constexpr int batch_loop_part(int node) {
    const int first = operand_of(trace_, node, 0);
    const int second = copy_of(operand_of(trace_, node, 1));
    const auto on = [&](std::initializer_list<int> operands) {
      return append_as(node, &trace_.op(node), list_of(operands));
    };
    if (is_a<LoopState>(trace_, node)) return on({batched(first), second});
    if (is_a<LoopItem>(trace_, node)) {
      const int sequence = swapped(copies_[first]);
      const int like = operand_of(trace_, node, 2);
      return on({sequence, second,
                 has_batch(like) ? copies_[like] : append_outline<ItemOutline>(trace_, {sequence})});
    }
    if (!is_a<LoopStack>(trace_, node)) return on({copies_[first], second, second});
    return swapped(LoopMaker<AnyTrace>::template result_of<LoopStack>(trace_, copies_[first], second));
  }

  /// The sum over the turns. It is taken as early as it can be, so that the gradient by a shared matrix or
  /// table is not made for each turn.
  constexpr int summed(int node) {
    const OpInfo& op = trace_.op(node);
    const auto is_whole = [&](int i) {
      return has_batch(operand_of(trace_, node, i)) && trace_.same_shape(operand_of(trace_, node, i), node);
    };
    if (node < terms_.size() && terms_[node] >= 0)
      return LoopMaker<AnyTrace>::template result_of<LoopSum>(trace_, copies_[operand_of(trace_, node, 0)],
                                                              terms_[node]);
    if (has_batch(node) && !is_loop_part(op.meaning)) {
      List<int> operands = list_of(operands_of(trace_, node));
      const bool adds = op.algebra == Algebra::add && is_whole(0) && is_whole(1);
      if (adds || op.has_place || is_a<SumLike>(trace_, node)) {
        for (int i = 0; i < (adds ? 2 : 1); ++i) operands[i] = summed(operands[i]);
        return trace_.repeat_on(node, as_span(operands));
      }
      if (is_a<AddBack<Gather>>(trace_, node) && trace_.attributes(node).slot < 0 && gather_axis(node) == 0 &&
          has_batch(operands[1])) {
        for (int i = 0; i < 2; ++i) operands[i] = batched(operands[i]);
        return trace_.repeat_on(node, as_span(operands));
      }
      if (op.accumulates && op.shape_like >= 0 && op.role(op.shape_like) == Role::shape)
        return view<ReshapeLike>({map(node, operands.size(), true), node});
    }
    return append_floating<SumLike>(trace_, {batched(node), node});
  }

  AnyTrace& trace_;
  LoopBody<AnyTrace> body_;
  List<bool> is_batched_;  // by node
  List<int> copies_;       // the same
  List<int> terms_;        // by LoopSum of a loop inside: its term, summed over the batch
  List<int> swaps_;
};

}  // namespace weft::detail
