#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <weft/cuda/ops/codes.hpp>

namespace weft::detail::gpu {

/// An expression's run-time values, by slot. An input on the host is a scalar.
struct Operands {
  std::vector<Resident> inputs;
  std::vector<Index> words;
  std::vector<Range> attributes;  ///< In `words`.

  /// Whether two inputs surely hold the same.
  bool are_twins(int first, int second) const {
    const Resident& a = inputs.begin()[first];
    const Resident& b = inputs.begin()[second];
    if (a.device != b.device || a.dtype != b.dtype) return false;
    return a.device == Resident::host ? same_array(a.data, b.data, a.element_size()) : same_elements(a, b);
  }
};

/// An expression's Trace, copied with the shapes and attributes of one call. Parts that `auto` copied become
/// one again, since inputs that hold the same are one node.
class ShapedTrace {
 public:
  Trace trace;
  List<int> outputs;
  std::vector<const OpCode*> codes;        ///< By node.
  std::vector<std::pair<int, int>> twins;  ///< The slots that were taken to hold the same.

  /// `code_of(node)` gives the code of one of the source's nodes.
  ShapedTrace(const Trace& source, const List<int>& wanted, const std::function<const OpCode*(int)>& code_of,
              const Operands& operands)
      : source_(source), operands_(operands), copies_(source.size(), -1) {
    for (int slot = 0; slot < source.slots.size(); ++slot) add_slot(slot);
    List<bool> is_needed(source.size(), false);
    for (const int node : wanted) is_needed[node] = true;
    for (int node = source.size() - 1; node >= 0; --node) {
      for (const int operand : source.operands(node)) is_needed[operand] |= is_needed[node];
    }
    for (int node = 0; node < source.size(); ++node) {
      if (!is_needed[node] || copies_[node] >= 0) continue;
      const Trace::Node& traced = source.nodes[node];
      copies_[node] =
          traced.op->kind == Kind::constant ? trace.constant(traced.dtype, traced.literal) : add_op(node);
      codes.resize(static_cast<std::size_t>(trace.size()), code_of(node));
    }
    codes.resize(static_cast<std::size_t>(trace.size()));
    for (const int node : wanted) outputs.push(copies_[node]);
    trace.known_shapes = shapes_;
  }

 private:
  int class_of(const Shape& shape) {
    const auto known = static_cast<int>(std::ranges::find(shapes_, shape) - shapes_.begin());
    if (known == std::ssize(shapes_)) shapes_.push_back(shape);
    return known;
  }

  void add_slot(int slot) {
    const auto& [name, node] = source_.slots[slot];
    int twin = copies_[node] >= 0 ? source_.nodes[node].slot : 0;
    if (copies_[node] >= 0 && !operands_.are_twins(twin, slot))
      fail<ValueError>("the name \"", name, "\" is given to two different arrays");
    while (twin < slot && !operands_.are_twins(twin, slot)) ++twin;
    if (twin < slot) {
      twins.emplace_back(twin, slot);
      copies_[node] = trace.slots[twin].node;
    } else {
      const Resident& input = operands_.inputs.begin()[slot];
      copies_[node] = trace.nodes.push({&input_info,
                                        input.dtype,
                                        input.dtype,
                                        input.shape.size(),
                                        class_of(input.shape),
                                        {},
                                        {},
                                        {},
                                        slot});
    }
    trace.slots.push({name, copies_[node]});
  }

  int add_op(int node) {
    Trace::Node copy = source_.nodes[node];
    std::vector<int> operands;
    std::vector<Shape> in;
    for (const int operand : source_.operands(node)) {
      operands.push_back(copies_[operand]);
      in.push_back(shapes_.begin()[trace.nodes[operands.back()].shape_class]);
    }
    const AttributeRef given = copy.attributes;
    const Range range = given.slot >= 0 ? operands_.attributes.begin()[given.slot] : given.words;
    const Index* words = (given.slot >= 0 ? operands_.words.data() : source_.words.begin()) + range.first;
    const Shape shape = on_behalf_of(copy.composite, [&] { return copy.op->result_shape(words, in); });
    const bool may_pass =
        copy.op->meaning == Meaning::passes || copy.op->id == id_of<SumLike> || copy.op->id == id_of<Seed>;
    if (may_pass && shape == in[0]) return operands[0];
    copy.rank = shape.size();
    copy.shape_class = class_of(shape);
    copy.attributes = {{trace.words.size(), range.count}};
    for (int word = 0; word < range.count; ++word) trace.words.push(words[word]);
    return trace.append_known(copy, operands, true);
  }

  const Trace& source_;
  const Operands& operands_;
  List<int> copies_;  // by the source's node
  std::vector<Shape> shapes_{Shape{}};
};

}  // namespace weft::detail::gpu
