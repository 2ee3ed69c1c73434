#pragma once

#include <span>
#include <string_view>

#include <weft/core/list.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/expr/mapped_op.hpp>
#include <weft/expr/shape_classes.hpp>
#include <weft/expr/traced.hpp>

// A formula as a flat list of nodes, which the backward pass extends and the planner reads.
//
// `sum(x * x + 1)` gives five nodes: the input, Mul, an input for the 1, Add and Sum. Each holds an op's
// description, its types and its rank. Extents are worked out apart (static_shapes.hpp). A *slot* is a place
// where a value comes in at run time: there is one for each mention of an input, and one for each set of
// attributes that is not known at compile time.
namespace weft::detail {

/// Which parts of an expression are taken to be equal if their types are. See sharing.hpp.
enum class Sharing : std::uint8_t {
  any_part,  ///< But for one with a number of its own: `2 * x` and `3 * x` are common side by side.
  sums,      ///< And functions of several results. Terms that differ only in their numbers stay apart.
  calls,     ///< Only fused functions and transforms, whose loops would otherwise run once for each copy.
  nothing,
};

/// What a builder knows of its ops, beyond their OpInfo. A formula that needs less compiles faster.
enum class Knows : std::uint8_t { ops, gradients, transforms };

/// A flat list of typed nodes in dependency order, with equal nodes merged. Expressions are replayed into one
/// at compile time, and a Session fills one at run time.
class Trace {
 public:
  static constexpr bool typed = true;
  static constexpr Knows knows = Knows::ops;

  struct Node {
    const OpInfo* op = nullptr;
    DType operand_type = DType::float32;  // at which the op computes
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
  bool has_distinct_inputs = false;  // as in a Graph. An expression's may be copies of one number or array.
  int attribute_slots = 0;
  std::string_view composite;  // of the nodes that are being added
  Mistake mistake = Mistake::none;

  /// A part of an expression that `guess` covers: its type, and where its results start among `edges`.
  struct SharedPart {
    const void* type = nullptr;
    int results = -1;
  };

  Sharing guess = Sharing::nothing;
  List<SharedPart> shared_parts;
  List<int> met_parts;  // in the order of replay

  constexpr int size() const { return nodes.size(); }
  constexpr DType dtype(int node) const { return nodes[node].dtype; }
  constexpr const OpInfo& op(int node) const { return *nodes[node].op; }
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
      node = nodes.push({&input_info, dtype, dtype, rank, shape_class, {}, {}, {}, slots.size()});
    } else if (nodes[node].dtype != dtype || nodes[node].rank != rank) {
      mistake = Mistake::one_name_two_types;
    }
    slots.push({name, node});
    return node;
  }

  /// The position among `shared_parts` of the first part of a type. If it is new, it has no results yet.
  constexpr int meet_shared(const void* type) {
    int part = 0;
    while (part < shared_parts.size() && !same_address(shared_parts[part].type, type)) ++part;
    if (part == shared_parts.size()) shared_parts.push({type});
    met_parts.push(part);
    return part;
  }

  /// Keeps an input's Extents as its attributes: the outer axes, and then each extent.
  constexpr void note_extents(int input, int outer_axes, const Shape& extents) {
    Range& noted = nodes[input].attributes.words;
    if (noted.count == 0) {
      noted = {words.push(outer_axes), 1 + extents.size()};
      for (const Index extent : extents) words.push(extent);
    }
    for (int axis = 0; axis < extents.size() && axis + 1 < noted.count; ++axis) {
      Index& known = words[noted.first + 1 + axis];
      if (!may_equal(known, extents[axis])) mistake = Mistake::one_name_two_types;
      if (known == dynamic) known = extents[axis];
    }
  }

  constexpr int constant(DType dtype, Literal literal) {
    const Hash hash = mix(static_cast<Hash>(dtype), literal.bits);
    const int known = index_.find(hash, [&](int node) {
      return op(node).kind == Kind::constant && nodes[node].dtype == dtype &&
             nodes[node].literal.bits == literal.bits;
    });
    if (known >= 0) return known;
    index_.insert(hash, nodes.size());
    return nodes.push({&constant_info, dtype, dtype, 0, ShapeClasses::scalar, {}, {}, literal});
  }

  template <class Op, DType D>
  constexpr int append(StaticType<D> /*dtype*/, AttributeRef attributes, std::span<const int> operands) {
    return append({&op_info<Op>, D, Op::result_type(D), 0, ShapeClasses::scalar, {}, attributes, {}},
                  operands);
  }

  /// Adds a node whose class is that of a known shape.
  constexpr int append_known(Node node, std::span<const int> operands, bool merges) {
    const int count = static_cast<int>(operands.size());
    const Hash hash = hash_of(node, operands.data(), count);
    const int known = merges ? find(hash, node, operands.data(), count) : -1;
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

  /// Adds a node whose rank and shape class are still to be worked out.
  constexpr int append(Node node, std::span<const int> operand_list) {
    const int* operands = operand_list.data();
    const int count = static_cast<int>(operand_list.size());
    if (node.op->algebra == Algebra::multiply) {
      if (is_one(operands[0])) return operands[1];
      if (is_one(operands[1])) return operands[0];
    }
    const Hash hash = hash_of(node, operands, count);
    const int known = find(hash, node, operands, count);
    if (known >= 0) return known;

    node.operands = {edges.size(), count};
    node.composite = composite;
    for (int i = 0; i < count; ++i) edges.push(operands[i]);
    node.op->kind == Kind::elementwise ? broadcast_operands(node, operands) : apply_rank_rule(node, operands);
    index_.insert(hash, nodes.size());
    return nodes.push(node);
  }

  constexpr bool is_one(int node) const {
    return nodes[node].literal.bits == (is_floating(nodes[node].dtype) ? Literal::of(1.0).bits : 1);
  }

 private:
  static constexpr Hash hash_of(const Node& node, const int* operands, int count) {
    Hash hash = mix(node.op->id, node.attributes.slot);
    for (int i = 0; i < count; ++i) hash = mix(hash, operands[i]);
    return hash;
  }

  constexpr int find(Hash hash, const Node& wanted, const int* operands, int count) const {
    return index_.find(hash, [&](int node) { return matches(nodes[node], wanted, operands, count); });
  }

  constexpr bool matches(const Node& node, const Node& wanted, const int* operands, int count) const {
    const AttributeRef attributes = wanted.attributes;
    if (!same_address(node.op, wanted.op) || node.operand_type != wanted.operand_type ||
        node.operands.count != count || node.attributes.slot != attributes.slot ||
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
    const OpInfo& info = *node.op;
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

/// For a trace that is only asked about ranks and names.
struct NoBackEnd {
  using Code = bool;
  template <class Op, class T>
  static constexpr Code code_of = false;
};

/// A Trace that keeps, beside its nodes, what can only be had while an op's type is at hand: a back end's
/// code for it, its gradient rule, and its form under `vmap`.
template <class BackEnd, Knows Level>
class AnnotatedTrace : public Trace {
 public:
  static constexpr Knows knows = Level;

  template <class Op, DType D>
  constexpr int append(StaticType<D> dtype, AttributeRef attributes, std::span<const int> operands) {
    Note note{BackEnd::template code_of<Op, TypeOf<D>>};
    if constexpr (Level != Knows::ops && is_floating(D) && is_floating(Op::result_type(D)))
      note.rule = apply_gradient_rule<Op, TypeOf<D>, AnnotatedTrace>;
    if constexpr (Level == Knows::transforms && Op::kind != Kind::elementwise) note.mapped = mapped_infos<Op>;
    const int first_new = size();
    return annotate(Trace::append<Op>(dtype, attributes, operands), first_new, note);
  }

  /// For an op that has neither code nor a gradient rule, and so needs no type at compile time.
  template <class Op>
  constexpr int append(DType dtype, AttributeRef attributes, std::span<const int> operands) {
    const int first_new = size();
    const Node node{&op_info<Op>, dtype, dtype, 0, ShapeClasses::scalar, {}, attributes, {}};
    return annotate(Trace::append(node, operands), first_new, {.mapped = mapped_infos<Op>});
  }

  /// Adds `changed`, which is a node of `source` with other attributes or a mapped op.
  constexpr int append_changed(const AnnotatedTrace& source, int node, Node changed,
                               std::span<const int> operands) {
    const int first_new = size();
    const Note note = source.note_of(node);
    changed.rank = 0;
    changed.shape_class = ShapeClasses::scalar;
    composite = changed.composite;
    return annotate(Trace::append(changed, operands), first_new, note);
  }

  constexpr int repeat_on(int node, std::span<const int> changed) {
    const int first_new = size();
    return annotate(Trace::repeat_on(node, changed), first_new, note_of(node));
  }

  /// Empty for an input or a constant.
  constexpr typename BackEnd::Code code(int node) const { return note_of(node).code; }

  /// For nodes that were copied in from elsewhere, in order.
  constexpr void restore_code(typename BackEnd::Code code) { notes_.push({code}); }

  /// A node's op with one more mapped axis.
  constexpr const OpInfo* mapped(int node) const { return notes_[node].mapped[op(node).mapped_axes]; }

  constexpr void differentiate(int node, int cotangent, Contribution* per_operand) {
    notes_[node].rule(*this, node, cotangent, per_operand);
  }
  constexpr void lacks_gradient(int /*node*/) { mistake = Mistake::no_gradient_rule; }
  constexpr int open_gradient_scope(int /*forward*/) const { return 0; }

 private:
  struct Note {
    typename BackEnd::Code code{};
    GradientRule<AnnotatedTrace> rule = nullptr;
    const OpInfo* const* mapped = nullptr;
  };

  constexpr Note note_of(int node) const { return node < notes_.size() ? notes_[node] : Note{}; }

  constexpr int annotate(int node, int first_new, Note note) {
    if (node < first_new) return node;
    while (notes_.size() < node) notes_.push({});
    return notes_.push(note);
  }

  List<Note> notes_;  // by node
};

static_assert(NodeBuilder<Trace>);

}  // namespace weft::detail
