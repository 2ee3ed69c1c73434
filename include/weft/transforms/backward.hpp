#pragma once

#include <algorithm>
#include <span>

#include <weft/ops/nn/binary_cross_entropy.hpp>
#include <weft/transforms/cotangent.hpp>

// Reverse-mode differentiation. It visits a builder's nodes from the last to the first, and asks each op's
// rule to append the nodes that carry the gradient on to its operands. A node *varies* if it depends on an
// input that is differentiated by; only those get a gradient. The gradient that has reached a node so far is
// its *pending* cotangent (see cotangent.hpp). For `y = exp(x) * x`, Mul's rule sends `g * x` to the Exp and
// `g * exp(x)` to `x`. Then Exp's rule adds `g * x * exp(x)` to that.
namespace weft::detail {

/// A result of a loop, and its gradient.
struct SeededResult {
  int result = -1;
  Cotangent gradient;  // see CotangentMath::portable
};

/// Defined in loop_gradient.hpp.
template <class Builder>
class LoopGradient;

/// Reverse-mode differentiation, for either builder.
template <NodeBuilder Builder>
class Backward {
 public:
  /// Nodes from `node_count` on play no part, and those before `first` do not vary. The cotangents of
  /// `masked_inputs` go on elsewhere, and so keep track of the elements that count.
  constexpr Backward(Builder& builder, int node_count, std::span<const int> inputs, int first = 0,
                     std::span<const int> masked_inputs = {})
      : builder_(builder), math_(builder), facts_(first, Builder::typed ? node_count : builder.size()) {
    for (const int input : inputs) facts_[input].is_input = true;
    for (const int input : masked_inputs) facts_[input].needs_mask = true;
    for (int node = first; node < node_count; ++node) {
      learn_facts(node, node);
      if constexpr (!Builder::typed) {
        if (builder_[node].parts) open_composite(node);
      }
      order_.push(node);
    }
    if constexpr (!Builder::typed) merge_equal_nodes();
  }

  /// Weighs an output by a node of its type, or by ones.
  constexpr void seed(int output, int weights = -1) {
    if (!facts_[output].varies) return;
    const NameScope scope(builder_, builder_.open_gradient_scope(output));
    add(facts_[output].first_equal,
        {weights < 0 ? math_.constant(output, 1) : math_.template emit<Seed>(weights, output), output});
  }

  /// The same with any cotangent.
  constexpr void seed_with(int output, const Cotangent& cotangent) {
    if (varies(output)) add(facts_[output].first_equal, cotangent);
  }

  constexpr bool varies(int node) const { return facts_[node].varies; }
  constexpr bool needs_mask(int node) const { return facts_[node].needs_mask; }

  constexpr void run() {
    for (int at = order_.size() - 1; at >= 0; --at) {
      const int node = order_[at];
      if (facts_[node].pending.value < 0) continue;
      const NameScope scope(builder_, builder_.open_gradient_scope(facts_[node].owner));
      if constexpr (!Builder::typed) {
        if (pass_to_part(node) || propagate_by_logits(node)) continue;
      }
      if constexpr (Builder::knows == Knows::transforms) {
        if (propagate_in_loop(node)) continue;
      }
      propagate(node);
    }
  }

  /// After `run`: the gradient by one of the inputs.
  constexpr int gradient(int input) {
    const NameScope scope(builder_, builder_.open_gradient_scope(input));
    const Cotangent found = facts_[input].pending;
    const int node = math_.filled(found.value < 0 ? Cotangent{math_.constant(input, 0), input}
                                                  : math_.settled(found, input, false));
    if constexpr (requires { builder_.note_gradient(node, input); }) builder_.note_gradient(node, input);
    return node;
  }

  /// The same as a portable cotangent. If nothing has reached the input, no element counts.
  constexpr Cotangent cotangent(int input) {
    const Cotangent found = facts_[input].pending;
    return found.value < 0 ? math_.unused(input) : math_.portable(found, input);
  }

 private:
  struct Facts {
    bool is_input = false;
    bool varies = false;
    bool needs_mask = false;  // a zero in its cotangent may meet a slope, and so become NaN
    int first_equal = -1;
    int owner = -1;  // the composite that it is a part of, or else itself
    int part = -1;   // of a composite that varies: the part that gives this result
    Cotangent pending{};
  };

  /// By node, from some first one on.
  class FactsFrom {
   public:
    constexpr FactsFrom(int first, int end) : first_(first), all_(end - first) {}
    constexpr int size() const { return first_ + all_.size(); }
    constexpr int push(const Facts& facts) { return first_ + all_.push(facts); }
    constexpr Facts operator[](int node) const {
      return node < first_ ? Facts{.first_equal = node} : all_[node - first_];
    }
    constexpr Facts& operator[](int node) {
      return node < first_ ? earlier_ = {.first_equal = node} : all_[node - first_];
    }

   private:
    int first_;
    List<Facts> all_;
    Facts earlier_;
  };

  constexpr void learn_facts(int node, int owner) {
    Facts& facts = facts_[node];
    facts.first_equal = node;
    facts.owner = owner;
    if (!is_floating(builder_.dtype(node))) return;
    facts.varies = facts.is_input;
    const OpInfo& op = builder_.op(node);
    for (int i = 0; const int operand : builder_.operands(node)) {
      if (op.role(i++) != Role::data || !facts_[operand].varies) continue;
      facts.varies = true;
      if (op.flow == Flow::scales || (op.flow != Flow::mixes && facts_[operand].needs_mask))
        facts.needs_mask = true;
    }
  }

  /// A composite has no rule of its own. Its parts are added to the graph, and are visited just after it.
  void open_composite(int node) {
    const auto varies = [&](int operand) { return facts_[operand].varies; };
    if (!std::ranges::any_of(builder_.operands(node), varies)) return;
    if (builder_[node].result == 0) {
      const NameScope scope(builder_, builder_.open_gradient_scope(node));
      results_ = {};
      for (const int result : builder_.add_parts(node, builder_.operands(node))) results_.push(result);
      while (facts_.size() < builder_.size()) learn_facts(order_[order_.push(facts_.push({}))], node);
    }
    Facts& facts = facts_[node];
    facts.part = results_[static_cast<int>(builder_[node].result)];
    facts.varies = facts.is_input || facts_[facts.part].varies;
    facts.needs_mask = facts_[facts.part].needs_mask;
  }

  bool pass_to_part(int node) {
    if (facts_[node].part < 0) return false;
    const int part = facts_[facts_[node].part].first_equal;
    Cotangent from = facts_[node].pending;
    if (builder_.same_shape(from.domain, node)) from.domain = part;
    if (facts_[part].varies) add(part, from);
    return true;
  }

  /// Not the nodes that are there to be fed or differentiated by, nor deferred ones, which only look alike.
  bool may_merge(int node) const {
    const std::string_view op = builder_.op(node).name;
    return !facts_[node].is_input && !builder_.operands(node).empty() && !builder_[node].deferred &&
           !is_loop_part(builder_.op(node).meaning) && op != Identity::name &&
           op != PlaceholderWithDefault::name && !builder_[node].parts;
  }

  // A loop that derives the same array from a value at each step gets one total for them all.
  void merge_equal_nodes() {
    HashIndex seen;
    const auto words = [&](int node) {
      const Range range = builder_.attributes(node).words;
      return std::span(builder_.words.begin() + range.first, static_cast<std::size_t>(range.count));
    };
    const auto first_equal = [&](int node) { return facts_[node].first_equal; };
    for (const int node : order_) {
      if (!may_merge(node)) continue;
      Hash hash = builder_.op(node).id;
      for (const int operand : builder_.operands(node)) hash = mix(hash, first_equal(operand));
      for (const Index word : words(node)) hash = mix(hash, word);
      const int known = seen.find(hash, [&](int other) {
        return &builder_.op(other) == &builder_.op(node) && std::ranges::equal(words(other), words(node)) &&
               std::ranges::equal(builder_.operands(other), builder_.operands(node), {}, first_equal,
                                  first_equal);
      });
      known < 0 ? seen.insert(hash, node) : void(facts_[node].first_equal = known);
    }
  }

  // A Graph keeps the loss on a sigmoid as it was written, since the sigmoid may be fed or differentiated by.
  bool propagate_by_logits(int node) {
    if (builder_.op(node).id != id_of<BinaryCrossEntropy>) return false;
    const int first_new = builder_.size();
    const int logits = logits_behind(builder_, builder_.operands(node)[0], [&](int between) {
      while (!facts_[between].is_input && facts_[between].part >= 0) between = facts_[between].part;
      return facts_[between].is_input ? -1 : between;
    });
    if (logits < 0) return false;
    const int loss = math_.template emit<BinaryCrossEntropyWithLogits>(logits, builder_.operands(node)[1]);
    while (facts_.size() < builder_.size()) learn_facts(facts_.push({}), node);
    add(loss, facts_[node].pending);
    propagate(loss);
    for (int between = logits; between >= first_new; --between) {
      if (facts_[between].pending.value >= 0) propagate(between);
    }
    return true;
  }

  // The gradients of a loop's results wait for the loop, which comes before them all.
  constexpr bool propagate_in_loop(int node) {
    const Meaning meaning = builder_.op(node).meaning;
    if (meaning == Meaning::loop_result) {
      loop_seeds_.push({node, cotangent(node)});
      facts_[operand_of(node, 0)].pending.value = facts_[node].pending.value;
    } else if (meaning == Meaning::loop) {
      List<SeededResult> seeds;
      for (const SeededResult& seed : loop_seeds_) {
        if (operand_of(seed.result, 0) == node) seeds.push(seed);
      }
      LoopGradient<Builder>(builder_, node, seeds).send_to(*this);
    }
    return meaning == Meaning::loop_result || meaning == Meaning::loop;
  }

  constexpr void propagate(int node) {
    const Cotangent from = facts_[node].pending;
    if (!facts_[node].is_input) facts_[node].pending = {};
    const int count = static_cast<int>(builder_.operands(node).size());
    bool reaches_input = false;
    for (int i = 0; i < count; ++i) reaches_input = reaches_input || passes(node, i);
    if (!reaches_input) return;
    List<Contribution> parts(count);
    builder_.op(node).kind == Kind::elementwise ? propagate_elementwise(node, from, parts)
                                                : propagate_whole(node, from, parts);
  }

  constexpr void propagate_elementwise(int node, const Cotangent& from, List<Contribution>& parts) {
    builder_.differentiate(node, from.value, parts.begin());
    const int mask = math_.mask_of(from);
    for (int i = 0; i < parts.size(); ++i) {
      if (parts[i].value >= 0 && passes(node, i))
        add(operand_of(node, i), {parts[i].value, from.domain, math_.both(mask, parts[i].mask)});
    }
  }

  // Which of an operand's elements count is found by sending ones back the way of the gradient.
  constexpr void propagate_whole(int node, const Cotangent& given, List<Contribution>& parts) {
    const bool needs_mask = facts_[node].needs_mask;
    const Cotangent from = math_.settled(given, node, needs_mask);
    builder_.differentiate(node, math_.filled(from), parts.begin());
    List<Contribution> hits(parts.size());
    if (needs_mask && (!from.all_count() || builder_.op(node).flow == Flow::drops))
      builder_.differentiate(node, math_.hits_of(from), hits.begin());
    for (int i = 0; i < parts.size(); ++i) {
      if (parts[i].value < 0 || !passes(node, i)) continue;
      const int operand = operand_of(node, i);
      Cotangent part{parts[i].value, operand, parts[i].mask};
      if (hits[i].route >= 0) hits[i].value = hits[i].route;
      if (hits[i].value >= 0)
        part = {math_.masked(part), operand, -1, math_.masked({hits[i].value, operand, hits[i].mask})};
      if (parts[i].slope >= 0)
        part = {math_.template emit<Mul>(part.value, parts[i].slope), operand, math_.mask_of(part)};
      add(operand, part);
    }
  }

  constexpr int operand_of(int node, int i) const {
    return facts_[builder_.operands(node)[static_cast<std::size_t>(i)]].first_equal;
  }

  constexpr bool passes(int node, int i) const {
    return facts_[operand_of(node, i)].varies && builder_.op(node).role(i) == Role::data;
  }

  constexpr void add(int node, Cotangent extra) {
    Facts& facts = facts_[node];
    if (!facts.needs_mask) extra = {math_.masked(extra), extra.domain};
    facts.pending = facts.pending.value < 0 ? extra : math_.sum(facts.pending, extra, node);
  }

  Builder& builder_;
  CotangentMath<Builder> math_;
  FactsFrom facts_;
  List<SeededResult> loop_seeds_;
  List<int> order_;    // operands before their readers
  List<int> results_;  // the parts that give the results of the last composite
};

}  // namespace weft::detail
