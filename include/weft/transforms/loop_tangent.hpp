#pragma once

#include <weft/transforms/forward.hpp>

namespace weft::detail {

/// The tangent of a loop is a loop that carries each state and its tangent side by side, so nothing is
/// stored.
template <class Builder>
class LoopTangent {
 public:
  constexpr LoopTangent(Builder& builder, const LoopBody<Builder>& body, ForwardMode<Builder>& outer)
      : builder_(builder),
        body_(body),
        outer_(outer),
        varies_(body.following([&](int node) { return outer.varies(body.source_or_self(node)); }, true)),
        joint_(builder, body.turns(), body.order().independent, body.order().reversed),
        copy_(builder, body) {}

  constexpr bool varies(const List<int>& results) const {
    return std::ranges::any_of(results, [&](int result) { return varies_[operand_of(builder_, result, 1)]; });
  }

  constexpr void trace(const List<int>& results) {
    copy_body();
    ForwardMode<Builder> inner(builder_, joint_.turn());
    for (const Moving& each : moving_) inner.seed(copy_[each.node], each.tangent);
    List<int> outputs = values_of(builder_, results);
    for (const int state : states_) outputs.push(body_.next_of(state));
    for (int& output : outputs) output = copy_[output];
    inner.run(as_span(outputs));
    for (const int state : states_) {
      joint_.nexts.push(inner.value(copy_[body_.next_of(state)]));
      if (varies_[state]) joint_.nexts.push(inner.tangent(copy_[body_.next_of(state)]));
    }
    for (int i = 0; i < results.size(); ++i) {
      const bool has_tangent = varies_[operand_of(builder_, results[i], 1)];
      joint_.values.push(inner.value(outputs[i]));
      joint_.values.push(has_tangent ? inner.tangent(outputs[i]) : outputs[i]);
    }
    joint_.close();
  }

  /// After `trace`: what takes the place of a result, given its position among those.
  constexpr int value(int result, int position) { return result_like(result, position, 0); }

  /// Or -1.
  constexpr int tangent(int result, int position) {
    return varies_[operand_of(builder_, result, 1)] ? result_like(result, position, 1) : -1;
  }

 private:
  /// A captured value or a variable that has a tangent.
  struct Moving {
    int node = -1;
    int tangent = -1;
  };

  constexpr void copy_body() {
    for (const int node : body_.captures) {
      copy_.replace(node, outer_.value(node));
      if (varies_[node]) moving_.push({node, outer_.tangent(node)});
    }
    for (const int node : body_.members) {
      if (!body_.is_variable(node)) continue;
      const bool is_state = body_.is_own(node, Meaning::state);
      const auto variable_on = [&](int source) {
        return is_state ? joint_.state(source) : joint_.item(source, node);
      };
      if (is_state) states_.push(node);
      copy_.replace(node, variable_on(outer_.value(body_.source_of(node))));
      if (varies_[node]) moving_.push({node, variable_on(outer_.tangent(body_.source_of(node)))});
    }
    if (body_.may_end_early()) joint_.goes_on = copy_[body_.operand(Loop::goes_on)];
    joint_.limit = body_.operand(Loop::limit);
    for (const Moving& each : moving_) copy_.replace(each.node, apart(builder_, copy_[each.node]));
    copy_.copy_members();
  }

  /// `part` is 0 for the value and 1 for the tangent.
  constexpr int result_like(int result, int position, int part) {
    if (is_a<LoopStack>(builder_, result))
      return joint_.template result<LoopStack>(joint_.values[2 * position + part], result);
    if (is_a<LoopSum>(builder_, result))
      return joint_.template result<LoopSum>(joint_.values[2 * position + part], result);
    int at = part;
    for (const int* state = states_.begin(); *state != operand_of(builder_, result, 1); ++state)
      at += varies_[*state] ? 2 : 1;
    return joint_.template result<LoopFinal>(joint_.states[at], result);
  }

  Builder& builder_;
  const LoopBody<Builder>& body_;
  ForwardMode<Builder>& outer_;
  List<bool> varies_;  // by node
  LoopMaker<Builder> joint_;
  BodyCopy<Builder> copy_;
  List<int> states_;  // of the first loop
  List<Moving> moving_;
};

}  // namespace weft::detail
