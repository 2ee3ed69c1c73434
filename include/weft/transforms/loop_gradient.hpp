#pragma once

#include <weft/transforms/backward.hpp>
#include <weft/transforms/loop_body.hpp>

namespace weft::detail {

/// The gradient of a loop is a loop over the same turns, in the other order. The states of the first are
/// stacked, and are the items of the second, which computes the body again and then differentiates it. Its
/// own states are their gradients. An item's gradient is stacked, and a captured value's is summed.
/// A gradient's hits (see cotangent.hpp) go the same way beside it.
template <class Builder>
class LoopGradient {
 public:
  constexpr LoopGradient(Builder& builder, int loop, const List<SeededResult>& seeds)
      : builder_(builder),
        math_(builder),
        seeds_(seeds),
        body_(builder, loop, as_span(seeded_values(builder, seeds))),
        back_(builder, body_.turns(), body_.order().independent, !body_.order().reversed),
        copy_(builder, body_) {}

  /// Adds the gradients by what the loop reads to `outer`.
  constexpr void send_to(Backward<Builder>& outer) {
    const List<bool> varies =
        body_.following([&](int node) { return outer.varies(body_.source_or_self(node)); }, true);
    copy_body(varies);
    find_masked(outer);
    const List<Cotangent> gradients = differentiate_body();
    back_.limit = body_.may_end_early()
                      ? LoopMaker<Builder>::template result_of<LoopCount>(builder_, body_.loop, body_.turn)
                      : body_.operand(Loop::limit);
    for (int i = 0; i < varying_.size(); ++i) {
      List<int>& kept = is_state(varying_[i]) ? back_.nexts : back_.values;
      kept.push(gradients[i].value);
      if (gradients[i].hits >= 0) kept.push(gradients[i].hits);
    }
    back_.close();
    for (int i = 0, state = 0; i < varying_.size(); ++i) {
      const int node = varying_[i];
      const int source = body_.source_or_self(node);
      const auto collected = [&](int value) {
        if (value < 0) return value;
        return is_state(node)            ? back_.template result<LoopFinal>(back_.states[state++])
               : body_.is_variable(node) ? back_.template result<LoopStack>(value, source)
                                         : back_.template result<LoopSum>(value, source);
      };
      outer.seed_with(source, {collected(gradients[i].value), source, -1, collected(gradients[i].hits)});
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

  constexpr bool is_state(int node) const { return body_.is_own(node, Meaning::state); }

  /// A state needs hits unless every turn surely uses all of it.
  constexpr void find_masked(const Backward<Builder>& outer) {
    is_masked_ = List<bool>(body_.loop, false);
    for (const int node : varying_) {
      is_masked_[node] =
          is_state(node) ? !final_gradient(node).all_count() : outer.needs_mask(body_.source_or_self(node));
    }
    for (bool again = true; std::exchange(again, false);) {
      const List<bool> is_used = wholly_used();
      for (const int node : varying_) {
        if (is_state(node) && !is_used[node]) again |= !std::exchange(is_masked_[node], true);
      }
    }
  }

  /// By node: whether a gradient surely reaches all its elements, if one reaches all of each unmasked state.
  constexpr List<bool> wholly_used() const {
    List<bool> is_used(body_.loop, false);
    for (const int node : varying_) {
      if (is_state(node) && !is_masked_[node]) is_used[body_.next_of(node)] = true;
    }
    for (const auto& [result, gradient] : seeds_) {
      if (!is_a<LoopFinal>(builder_, result) && gradient.all_count())
        is_used[operand_of(builder_, result, 1)] = true;
    }
    for (int at = body_.members.size() - 1; at >= 0; --at) {
      const int node = body_.members[at];
      const OpInfo& op = builder_.op(node);
      const bool may_choose = op.kind == Kind::reduction && op.meaning == Meaning::other;
      if (!is_used[node] || op.flow == Flow::drops || may_choose || is_loop_part(op.meaning)) continue;
      if constexpr (!Builder::typed) {
        if (builder_[node].parts) continue;
      }
      for (int i = 0; const int operand : operands_of(builder_, node))
        is_used[operand] |= op.role(i++) == Role::data;
    }
    return is_used;
  }

  /// By each node that varies.
  constexpr List<Cotangent> differentiate_body() {
    List<int> masked;
    for (int i = 0; i < by_.size(); ++i) {
      if (is_masked_[varying_[i]]) masked.push(by_[i]);
    }
    Backward<Builder> inner(builder_, builder_.size(), as_span(by_), back_.turn(), as_span(masked));
    const auto seed = [&](int value, const Cotangent& from, auto bring_in) {
      inner.seed_with(copy_[value],
                      {bring_in(from.value), copy_[value], -1, from.hits < 0 ? -1 : bring_in(from.hits)});
    };
    for (const int node : varying_) {
      if (!is_state(node)) continue;
      Cotangent last = final_gradient(node);
      if (is_masked_[node]) last.hits = math_.hits_of(last);
      seed(body_.next_of(node), last, [&](int start) { return back_.state(start); });
    }
    for (const SeededResult& each : seeds_) {
      const int value = operand_of(builder_, each.result, 1);
      if (is_a<LoopStack>(builder_, each.result))
        seed(value, each.gradient, [&](int stack) { return back_.item(stack, value); });
      if (is_a<LoopSum>(builder_, each.result)) seed(value, each.gradient, [](int same) { return same; });
    }
    inner.run();
    List<Cotangent> gradients;
    for (int i = 0; i < by_.size(); ++i) {
      Cotangent& found = gradients[gradients.push(inner.cotangent(by_[i]))];
      // A state's hits become 0 or 1, so that they do not fade over the turns.
      if (!is_masked_[varying_[i]]) {
        found.hits = -1;
      } else if (is_state(varying_[i])) {
        found.hits = math_.hits_of({found.value, found.domain, math_.mask_of(found)});
      }
    }
    return gradients;
  }

  constexpr Cotangent final_gradient(int state) {
    const int start = body_.source_of(state);
    Cotangent total;
    for (const auto& [result, gradient] : seeds_) {
      if (!is_a<LoopFinal>(builder_, result) || operand_of(builder_, result, 1) != state) continue;
      const Cotangent more{gradient.value, start, -1, gradient.hits};
      total = total.value < 0 ? more : math_.sum(total, more, start);
    }
    return total.value < 0 ? math_.unused(start) : total;
  }

  Builder& builder_;
  CotangentMath<Builder> math_;
  const List<SeededResult>& seeds_;
  LoopBody<Builder> body_;
  LoopMaker<Builder> back_;
  BodyCopy<Builder> copy_;
  List<int> varying_;     // the captures and variables that need a gradient
  List<int> by_;          // their copies
  List<bool> is_masked_;  // by node: whether its gradient has hits
};

}  // namespace weft::detail
