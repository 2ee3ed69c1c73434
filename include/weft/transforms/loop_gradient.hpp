#pragma once

#include <weft/transforms/backward.hpp>
#include <weft/transforms/loop_body.hpp>

namespace weft::detail {

/// The gradient of a loop is a loop over the same turns, in the other order. The states of the first are
/// stacked, and are the items of the second, which computes the body again and then differentiates it. Its
/// own states are their gradients. An item's gradient is stacked, and a captured value's is summed.
template <class Builder>
class LoopGradient {
 public:
  constexpr LoopGradient(Builder& builder, int loop, const List<SeededResult>& seeds)
      : builder_(builder),
        seeds_(seeds),
        body_(builder, loop, as_span(seeded_values(builder, seeds))),
        back_(builder, body_.turns(), body_.order().independent, !body_.order().reversed),
        copy_(builder, body_) {}

  /// Adds the gradients by what the loop reads to `outer`.
  constexpr void send_to(Backward<Builder>& outer) {
    const List<bool> varies =
        body_.following([&](int node) { return outer.varies(body_.source_or_self(node)); }, true);
    copy_body(varies);
    const List<int> gradients = differentiate_body();
    back_.limit = body_.may_end_early()
                      ? LoopMaker<Builder>::template result_of<LoopCount>(builder_, body_.loop, body_.turn)
                      : body_.operand(Loop::limit);
    for (int i = 0; i < varying_.size(); ++i)
      (body_.is_own(varying_[i], Meaning::state) ? back_.nexts : back_.values).push(gradients[i]);
    back_.close();
    for (int i = 0, state = 0; i < varying_.size(); ++i) {
      const int node = varying_[i];
      const int source = body_.source_or_self(node);
      const int gradient = body_.is_own(node, Meaning::state)
                               ? back_.template result<LoopFinal>(back_.states[state++])
                           : body_.is_variable(node) ? back_.template result<LoopStack>(gradients[i], source)
                                                     : back_.template result<LoopSum>(gradients[i], source);
      outer.seed_with(source, {gradient, source});
    }
  }

 private:
  static constexpr List<int> seeded_values(const Builder& builder, const List<SeededResult>& seeds) {
    List<int> values;
    for (const SeededResult& seed : seeds) values.push(operand_of(builder, seed.result, 1));
    return values;
  }

  constexpr void copy_body(const List<bool>& varies) {
    const auto stand_in = [&](int node, int value) {
      if (varies[node]) varying_.push(node);
      copy_.replace(node, varies[node] ? by_[by_.push(apart(builder_, value))] : value);
    };
    for (const int node : body_.captures) stand_in(node, node);
    for (const int node : body_.members) {
      if (body_.is_own(node, Meaning::item)) stand_in(node, back_.item(body_.source_of(node), node));
      if (body_.is_own(node, Meaning::state))
        stand_in(
            node,
            back_.item(LoopMaker<Builder>::template result_of<LoopStack>(builder_, body_.loop, node), node));
    }
    copy_.copy_members();
  }

  /// By each node that varies.
  constexpr List<int> differentiate_body() {
    Backward<Builder> inner(builder_, builder_.size(), as_span(by_), back_.turn());
    const auto seed = [&](int value, int gradient) {
      inner.seed_with(copy_[value], {gradient, copy_[value]});
    };
    for (const int node : varying_) {
      if (body_.is_own(node, Meaning::state)) seed(body_.next_of(node), back_.state(final_gradient(node)));
    }
    for (const auto [result, gradient] : seeds_) {
      const int value = operand_of(builder_, result, 1);
      if (is_a<LoopStack>(builder_, result)) seed(value, back_.item(gradient, value));
      if (is_a<LoopSum>(builder_, result)) seed(value, gradient);
    }
    inner.run();
    List<int> gradients;
    for (const int node : by_) gradients.push(inner.gradient(node));
    return gradients;
  }

  constexpr int final_gradient(int state) {
    int total = -1;
    for (const auto [result, gradient] : seeds_) {
      if (is_a<LoopFinal>(builder_, result) && operand_of(builder_, result, 1) == state)
        total = total < 0 ? gradient : append_floating<Add>(builder_, {total, gradient});
    }
    return total < 0 ? number_like(builder_, 0, body_.source_of(state)) : total;
  }

  Builder& builder_;
  const List<SeededResult>& seeds_;
  LoopBody<Builder> body_;
  LoopMaker<Builder> back_;
  BodyCopy<Builder> copy_;
  List<int> varying_;  // the captures and variables that need a gradient
  List<int> by_;       // their copies
};

}  // namespace weft::detail
