#pragma once

#include <weft/expr/trace.hpp>
#include <weft/plan/plan.hpp>

// The first step of planning. It drops the nodes that no result needs, and picks the *form* in which each of
// the others is computed: `a * b + c` becomes one multiply-add, a division by a broadcast value may use its
// reciprocal, and `total + term` becomes one op that adds the *term* in place, if the term's op can.
namespace weft::detail {

/// The nodes of a trace that its results need, with arithmetic rewritten into the forms that kernels run.
class Lowering {
 public:
  struct Node {
    int origin = 0;  // the traced node with this one's type, rank and shape
    Kind kind = Kind::elementwise;
    Form form = Form::op;
    Range operands;  // only those that are read
    int output = -1;
    int term = -1;  // the traced array op that this one adds to its last operand
  };

  const Trace& trace;
  List<Node> nodes;
  List<int> edges;
  List<int> lowered;  // by traced node, or -1

  /// With `rewrites` off, every node keeps its own op.
  constexpr Lowering(const Trace& source, const List<int>& outputs, Target target, bool rewrites)
      : trace(source), lowered(source.size(), -1), target_(target), facts_(source.size()) {
    mark_needed(outputs);
    if (rewrites) choose_terms();
    if (rewrites) find_spread_arrays();
    learn_facts();
    for (const int output : outputs) note_use(output, 0);
    for (int node = 0; node < trace.size(); ++node) {
      if (facts_[node].readers > 0) lowered[node] = lower(node, rewrites);
    }
    for (int i = 0; i < outputs.size(); ++i) {
      int node = lowered[outputs[i]];
      const bool borrowed = nodes[node].kind == Kind::input || nodes[node].kind == Kind::view;
      if (borrowed || nodes[node].output >= 0) node = add(outputs[i], Form::copy, {node});
      nodes[node].output = i;
    }
  }

  constexpr Items<const int> operands(int node) const {
    return {edges.begin() + nodes[node].operands.first, nodes[node].operands.count};
  }

  constexpr const Target& target() const { return target_; }

  /// Whether a result depends on a traced node's elements.
  constexpr bool is_needed(int traced) const { return facts_[traced].needed; }

  /// Whether a traced node comes from reductions that kept their axes, and from scalars, alone.
  constexpr bool is_narrow(int traced) const { return facts_[traced].narrow; }

  /// Whether the gradients of several views spread multiples of a traced node. See view_sums.hpp.
  constexpr bool is_spread(int traced) const { return facts_[traced].is_spread; }

  /// Whether one traced node is likely to have far fewer elements than another that it is broadcast into.
  constexpr bool is_smaller(int operand, int user) const {
    if (const auto shapes = trace.known_shapes; !shapes.empty()) {
      const auto count = [&](int node) {
        return element_count(shapes.begin()[trace.nodes[node].shape_class]);
      };
      return count(operand) < count(user);
    }
    const int rank = trace.nodes[operand].rank;
    if (rank == 0) return trace.nodes[user].rank != 0;
    return (is_narrow(operand) && !is_narrow(user)) || (rank != dynamic && rank < trace.nodes[user].rank);
  }

 private:
  struct Facts {
    bool needed = false;
    int readers = 0;  // not the sums that it adds itself to, so it may be needed and have none
    int term = -1;    // of a sum: the operand that is added in place to the other
    bool holds_term = false;
    bool narrow = false;
    int spreads = 0;  // of multiples of it
    bool is_spread = false;
    Hash likeness = 0;  // equal for nodes that may hold equal values: run-time slots are not told apart
    int reciprocal = -1;
  };

  /// Who uses the products of one likeness.
  struct ProductUse {
    Hash user = 0;
    bool shared = false;
  };

  // Narrower registers are divided about as fast as `quotient` runs.
  constexpr bool divides_slowly() const { return target_.lanes > 8; }

  constexpr void mark_needed(const List<int>& outputs) {
    for (const int output : outputs) ++facts_[output].readers;
    for (int node = trace.size() - 1; node >= 0; --node) {
      facts_[node].needed = facts_[node].readers > 0;
      if (!facts_[node].needed) continue;
      const Trace::Node& traced = trace.nodes[node];
      for (int i = 0; i < traced.operands.count; ++i) {
        if (traced.op->role(i) != Role::shape) ++facts_[trace.edges[traced.operands.first + i]].readers;
      }
    }
  }

  // The gradient of a value with many uses is a sum of terms of its whole size. Those that can add themselves
  // to one total are never stored. A lone product is left alone, so that its sum can fuse with what follows.
  constexpr void choose_terms() {
    for (int node = 0; node < trace.size(); ++node) {
      const Trace::Node& traced = trace.nodes[node];
      Facts& facts = facts_[node];
      facts.holds_term = traced.op->accumulates;
      if (!facts.needed || traced.op->algebra != Algebra::add) continue;
      const int* operands = trace.edges.begin() + traced.operands.first;
      facts.holds_term = facts_[operands[0]].holds_term || facts_[operands[1]].holds_term;
      if (!trace.same_shape(operands[0], operands[1])) continue;
      for (int i = 1; i >= 0 && facts.term < 0; --i) {
        if (!trace.nodes[operands[i]].op->accumulates) continue;
        const bool is_product = trace.op(operands[i]).flow == Flow::mixes;
        if (is_product && (facts_[operands[i]].readers > 1 || !facts_[operands[1 - i]].holds_term)) continue;
        facts.term = i;
        --facts_[operands[i]].readers;
      }
    }
  }

  /// The operand of which a node is a copy or a multiple, as far as is known before the shapes are, or -1.
  constexpr int multiplied(int node) const {
    const OpInfo& op = trace.op(node);
    const int* operands = trace.edges.begin() + trace.nodes[node].operands.first;
    if (op.algebra == Algebra::multiply)
      return trace.nodes[operands[0]].rank == 0   ? operands[1]
             : trace.nodes[operands[1]].rank == 0 ? operands[0]
                                                  : -1;
    const bool sums_broadcast = op.kind == Kind::reduction && op.shape_like >= 0;
    return sums_broadcast || op.meaning == Meaning::negates ? operands[0] : -1;
  }

  constexpr void find_spread_arrays() {
    constexpr int deepest = 4;
    List<int> terms;
    for (int node = 0; node < trace.size(); ++node) {
      if (facts_[node].needed && trace.op(node).kind == Kind::array && trace.op(node).has_place)
        terms.push(trace.operands(node)[0]);
    }
    for (const bool counts : {true, false}) {
      for (const int term : terms) {
        int most_spread = term;
        for (int node = term, depth = 0; node >= 0 && depth < deepest; node = multiplied(node), ++depth) {
          if (counts) ++facts_[node].spreads;
          if (facts_[node].spreads > facts_[most_spread].spreads) most_spread = node;
        }
        if (!counts && facts_[most_spread].spreads > 1)
          facts_[most_spread].is_spread = trace.nodes[most_spread].rank != 0;
      }
    }
  }

  constexpr void learn_facts() {
    for (int node = 0; node < trace.size(); ++node) {
      const Trace::Node& traced = trace.nodes[node];
      const OpInfo& op = *traced.op;
      Facts& facts = facts_[node];
      facts.likeness = mix(op.id, traced.literal.bits);
      if (op.kind == Kind::input && trace.has_distinct_inputs)
        facts.likeness = mix(facts.likeness, traced.slot);
      if (op.kind == Kind::input && traced.rank != 0) {
        for (const char letter : trace.slots[traced.slot].name) facts.likeness = mix(facts.likeness, letter);
      }
      const int* operands = trace.edges.begin() + traced.operands.first;
      bool all_narrow = op.kind == Kind::elementwise;
      for (int i = 0; i < traced.operands.count; ++i) {
        facts.likeness = mix(facts.likeness, facts_[operands[i]].likeness);
        all_narrow = all_narrow && (facts_[operands[i]].narrow || trace.nodes[operands[i]].rank == 0);
      }
      facts.narrow = traced.rank != 0 && (op.keeps_axes || all_narrow);
      for (int i = 0; facts.needed && i < traced.operands.count; ++i) {
        if (op.role(i) != Role::shape) note_use(operands[i], mix(facts.likeness, i));
      }
    }
  }

  constexpr bool is_product(int node) const {
    const Algebra algebra = trace.op(node).algebra;
    return algebra == Algebra::multiply || algebra == Algebra::square;
  }

  constexpr int find_use(int product) const {
    return use_index_.find(facts_[product].likeness, [](int /*any*/) { return true; });
  }

  constexpr void note_use(int node, Hash user) {
    if (!is_product(node)) return;
    if (const int known = find_use(node); known >= 0) {
      uses_[known].shared = uses_[known].shared || uses_[known].user != user;
    } else {
      use_index_.insert(facts_[node].likeness, uses_.push({user}));
    }
  }

  // A product inside a multiply-add is not rounded. If another node saw the same product rounded, then
  // `a * b - a * b` would not be 0. So it fuses only if it, and every product that may equal it, has one
  // user.
  constexpr bool fuses_into(int product, int user) const {
    return is_product(product) && !uses_[find_use(product)].shared && !is_smaller(product, user);
  }

  constexpr int lower(int node, bool rewrites) {
    const Trace::Node& traced = trace.nodes[node];
    const OpInfo& op = *traced.op;
    const int* operands = trace.edges.begin() + traced.operands.first;
    if (const int i = facts_[node].term; i >= 0) {
      const Range read = link_read_operands(operands[i]);
      edges.push(lowered[operands[1 - i]]);
      return nodes.push({node, Kind::array, Form::op, {read.first, read.count + 1}, -1, operands[i]});
    }
    if (op.algebra != Algebra::other && rewrites && target_.has_fma && is_floating(traced.dtype)) {
      if (op.algebra == Algebra::add || op.algebra == Algebra::subtract) {
        const bool adds = op.algebra == Algebra::add;
        if (fuses_into(operands[0], node))
          return fuse(node, adds ? Form::fma : Form::fms, operands[0], operands[1]);
        if (fuses_into(operands[1], node))
          return fuse(node, adds ? Form::fma : Form::fnma, operands[1], operands[0]);
      } else if (op.algebra == Algebra::divide && divides_slowly() && is_smaller(operands[1], node)) {
        int& reciprocal = facts_[operands[1]].reciprocal;
        if (reciprocal < 0) reciprocal = add(operands[1], Form::reciprocal, {lowered[operands[1]]});
        return add(node, Form::quotient, {lowered[operands[0]], lowered[operands[1]], reciprocal});
      }
    }
    if (op.kind == Kind::constant) return nodes.push({node, Kind::elementwise, Form::constant, {}});
    return nodes.push({node, op.kind, Form::op, link_read_operands(node)});
  }

  constexpr Range link_read_operands(int node) {
    const Trace::Node& traced = trace.nodes[node];
    const int first = edges.size();
    for (int i = 0; i < traced.operands.count; ++i) {
      if (traced.op->role(i) != Role::shape) edges.push(lowered[trace.edges[traced.operands.first + i]]);
    }
    return {first, edges.size() - first};
  }

  constexpr int fuse(int node, Form form, int product, int addend) {
    const Range factors = trace.nodes[product].operands;
    return add(
        node, form,
        {lowered[trace.edges[factors.first]], lowered[trace.edges[factors.end() - 1]], lowered[addend]});
  }

  constexpr int add(int origin, Form form, std::initializer_list<int> operands) {
    const int first = edges.size();
    for (const int operand : operands) edges.push(operand);
    return nodes.push({origin, Kind::elementwise, form, {first, edges.size() - first}});
  }

  Target target_;
  List<Facts> facts_;
  List<ProductUse> uses_;
  HashIndex use_index_;
};

}  // namespace weft::detail
