#pragma once

#include <span>
#include <string_view>

#include <weft/core/list.hpp>
#include <weft/cpu/kernel.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/expr/shape_classes.hpp>
#include <weft/expr/traced.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A flat list of typed nodes in dependency order, with equal nodes merged. Expressions are replayed into one
/// at compile time, and a Session fills one at run time.
class Trace {
 public:
  static constexpr bool typed = true;

  struct Node {
    const Kernel* kernel = nullptr;
    DType dtype = DType::float32;
    int rank = 0;
    int shape_class = ShapeClasses::scalar;
    Range operands;
    AttributeRef attributes;
    Literal literal;
    int slot = -1;  // of an input
    std::string_view composite{};
  };

  /// One mention of an input. Mentions of one name share a node.
  struct Slot {
    std::string_view name;
    int node = -1;
  };

  List<Node> nodes;
  List<int> edges;
  List<Index> words;
  List<Slot> slots;
  ShapeClasses shapes;
  std::span<const Shape> known_shapes;  // by class, in a trace that is made at run time
  int attribute_slots = 0;
  std::string_view composite;  // of the nodes that are being added
  Mistake mistake = Mistake::none;

  constexpr int size() const { return nodes.size(); }
  constexpr DType dtype(int node) const { return nodes[node].dtype; }
  constexpr const OpInfo& op(int node) const { return *nodes[node].kernel->op; }
  constexpr AttributeRef attributes(int node) const { return nodes[node].attributes; }
  constexpr bool same_shape(int a, int b) const { return nodes[a].shape_class == nodes[b].shape_class; }
  constexpr int open_scope(std::string_view /*name*/) const { return 0; }
  constexpr void close_scope(int /*outer*/) const {}

  constexpr std::span<const int> operands(int node) const {
    return {edges.begin() + nodes[node].operands.first, static_cast<std::size_t>(nodes[node].operands.count)};
  }

  constexpr int find_input(std::string_view name) const {
    for (const Slot& slot : slots) {
      if (slot.name == name) return slot.node;
    }
    return -1;
  }

  constexpr int input(std::string_view name, DType dtype, int rank) {
    int node = name.empty() ? -1 : find_input(name);
    if (node < 0) {
      const int shape_class = rank == 0 ? ShapeClasses::scalar : shapes.source(nodes.size());
      node = nodes.push({&input_kernel, dtype, rank, shape_class, {}, {}, {}, slots.size()});
    } else if (nodes[node].dtype != dtype || nodes[node].rank != rank) {
      mistake = Mistake::one_name_two_types;
    }
    slots.push({name, node});
    return node;
  }

  constexpr int constant(DType dtype, Literal literal) {
    const Hash hash = mix(static_cast<Hash>(dtype), literal.bits);
    const int known = index_.find(hash, [&](int node) {
      return op(node).kind == Kind::constant && nodes[node].dtype == dtype &&
             nodes[node].literal.bits == literal.bits;
    });
    if (known >= 0) return known;
    index_.insert(hash, nodes.size());
    return nodes.push({&constant_kernel, dtype, 0, ShapeClasses::scalar, {}, {}, literal});
  }

  template <class Op, DType D>
  constexpr int append(StaticType<D> /*dtype*/, AttributeRef attributes, std::span<const int> operands) {
    return append(kernel_of<Op, TypeOf<D>>, attributes, operands);
  }

  /// Adds a node whose class is that of a known shape.
  constexpr int append_known(Node node, std::span<const int> operands, bool merges) {
    const int count = static_cast<int>(operands.size());
    const Hash hash = hash_of(*node.kernel, node.attributes, operands.data(), count);
    const int known = merges ? find(hash, *node.kernel, node.attributes, operands.data(), count) : -1;
    if (known >= 0) return known;
    node.operands = {edges.size(), count};
    for (const int operand : operands) edges.push(operand);
    if (merges) index_.insert(hash, nodes.size());
    return nodes.push(node);
  }

  /// A node's op on other operands, of the same shapes and types.
  constexpr int repeat_on(int node, std::span<const int> changed) {
    return append_known(nodes[node], changed, true);
  }

  constexpr int append(const Kernel& kernel, AttributeRef attributes, std::span<const int> operand_list) {
    const int* operands = operand_list.data();
    const int count = static_cast<int>(operand_list.size());
    if (kernel.op->algebra == Algebra::multiply) {
      if (is_one(operands[0])) return operands[1];
      if (is_one(operands[1])) return operands[0];
    }
    const Hash hash = hash_of(kernel, attributes, operands, count);
    const int known = find(hash, kernel, attributes, operands, count);
    if (known >= 0) return known;

    Node node{&kernel, kernel.result, 0, ShapeClasses::scalar, {edges.size(), count}, attributes, {},
              -1,      composite};
    for (int i = 0; i < count; ++i) edges.push(operands[i]);
    kernel.op->kind == Kind::elementwise ? broadcast_operands(node, operands)
                                         : apply_rank_rule(node, operands);
    index_.insert(hash, nodes.size());
    return nodes.push(node);
  }

  constexpr bool is_one(int node) const {
    return nodes[node].literal.bits == (is_floating(nodes[node].dtype) ? Literal::of(1.0).bits : 1);
  }

 private:
  static constexpr Hash hash_of(const Kernel& kernel, AttributeRef attributes, const int* operands,
                                int count) {
    Hash hash = mix(kernel.op->id, attributes.slot);
    for (int i = 0; i < count; ++i) hash = mix(hash, operands[i]);
    return hash;
  }

  constexpr int find(Hash hash, const Kernel& kernel, AttributeRef attributes, const int* operands,
                     int count) const {
    return index_.find(hash,
                       [&](int node) { return matches(nodes[node], kernel, attributes, operands, count); });
  }

  constexpr bool matches(const Node& node, const Kernel& kernel, AttributeRef attributes, const int* operands,
                         int count) const {
    if (node.kernel != &kernel || node.operands.count != count || node.attributes.slot != attributes.slot ||
        node.attributes.words.count != attributes.words.count) {
      return false;
    }
    for (int i = 0; i < count; ++i) {
      if (edges[node.operands.first + i] != operands[i]) return false;
    }
    for (int i = 0; i < attributes.words.count; ++i) {
      if (words[node.attributes.words.first + i] != words[attributes.words.first + i]) return false;
    }
    return true;
  }

  constexpr void broadcast_operands(Node& node, const int* operands) {
    for (int i = 0; i < node.operands.count; ++i) {
      const Node& operand = nodes[operands[i]];
      if (node.rank != dynamic && (operand.rank == dynamic || operand.rank > node.rank))
        node.rank = operand.rank;
      node.shape_class = shapes.broadcast(node.shape_class, operand.shape_class, nodes.size());
    }
  }

  constexpr void apply_rank_rule(Node& node, const int* operands) {
    const OpInfo& info = *node.kernel->op;
    List<int> ranks;
    for (int i = 0; i < node.operands.count; ++i) ranks.push(nodes[operands[i]].rank);
    node.rank = info.rank(words.begin() + node.attributes.words.first, {ranks.begin(), ranks.end()});
    if (node.rank == bad_axis) {
      mistake = Mistake::axis_out_of_range;
      node.rank = dynamic;
    }
    if (info.shape_like >= 0) {
      node.shape_class = nodes[operands[info.shape_like]].shape_class;
    } else if (node.rank != 0) {
      const bool fits_operand = info.keeps_axes && info.kind != Kind::view;
      node.shape_class = shapes.source(nodes.size(), fits_operand ? nodes[operands[0]].shape_class : -1);
    }
  }

  HashIndex index_;
};

/// A Trace that also keeps each node's gradient rule. Plain formulas do without, and compile faster.
template <bool Tiled>
class DifferentiableTrace : public Trace {
 public:
  template <class Op, DType D>
  constexpr int append(StaticType<D> /*dtype*/, AttributeRef attributes, std::span<const int> operands) {
    const int known = nodes.size();
    int node = 0;
    if constexpr (Tiled) {
      node = Trace::append(tiled_kernel_of<Op, TypeOf<D>>, attributes, operands);
    } else {
      node = Trace::append(kernel_of<Op, TypeOf<D>>, attributes, operands);
    }
    if constexpr (is_floating(D) && is_floating(Op::result_type(D))) {
      if (node == known) keep_rule(apply_gradient_rule<Op, TypeOf<D>, DifferentiableTrace>);
    }
    return node;
  }

  constexpr int repeat_on(int node, std::span<const int> changed) {
    const int known = nodes.size();
    const int repeated = Trace::repeat_on(node, changed);
    if (repeated == known) keep_rule(rules_[node]);
    return repeated;
  }

  constexpr void differentiate(int node, int cotangent, Contribution* per_operand) {
    rules_[node](*this, node, cotangent, per_operand);
  }

  constexpr void lacks_gradient(int /*node*/) { mistake = Mistake::no_gradient_rule; }
  constexpr int open_gradient_scope(int /*forward*/) const { return 0; }

 private:
  /// Of the last node.
  constexpr void keep_rule(GradientRule<DifferentiableTrace> rule) {
    while (rules_.size() + 1 < nodes.size()) rules_.push({});
    rules_.push(rule);
  }

  List<GradientRule<DifferentiableTrace>> rules_;
};

static_assert(NodeBuilder<Trace>);

}  // namespace weft::detail::inline WEFT_ISA
