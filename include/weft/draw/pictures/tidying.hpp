#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <weft/draw/pictures/sketch.hpp>

// Takes out of a Sketch what tells a reader nothing: ops that hand their operand on, whatever only works out
// shapes, and the boxes of numbers and weights, which their readers show.
namespace weft::detail::pictures {

/// Each node after its inputs, except around a loop, and otherwise as they come.
WEFT_SHARED inline std::vector<int> dependency_order(const Sketch& sketch) {
  std::vector<int> order;
  List<bool> seen(sketch.size(), false);
  std::vector<std::pair<int, std::size_t>> path;  // a node, and how many of its inputs are done
  for (int root = 0; root < sketch.size(); ++root) {
    if (!std::exchange(seen[root], true)) path.emplace_back(root, 0);
    while (!path.empty()) {
      const int node = path.back().first;
      const std::size_t slot = path.back().second++;
      if (slot == sketch[node].inputs.size()) {
        order.push_back(node);
        path.pop_back();
      } else if (const Operand& input = sketch[node].inputs[slot];
                 input.carries != Carries::next_turn && !std::exchange(seen[input.node], true)) {
        path.emplace_back(input.node, 0);
      }
    }
  }
  return order;
}

inline bool is_constant(const SketchNode& node) {
  return node.look == Look::number || node.look == Look::weight;
}

/// TensorFlow hands each gradient on through a copy that waits for its siblings.
inline bool is_control_copy(const SketchNode& node) {
  return node.is_backward && node.op == "Identity" && node.own_name().starts_with("control_dependency");
}

WEFT_SHARED inline bool only_passes(const Sketch& sketch, const SketchNode& node) {
  if (node.look != Look::op || node.inputs.empty() || !node.value.empty()) return false;
  if (is_control_copy(node)) return true;
  const Operand& first = node.inputs[0];
  if (is_one_of(node.op, "Identity LoopFinal"))
    return node.inputs.size() == 1 && first.carries == Carries::data;
  if (node.op == "BroadcastLike" && sketch[first.node].look == Look::number) return true;
  return is_one_of(node.op, "BroadcastLike SumLike ReshapeLike Seed") && !node.shape().empty() &&
         node.shape().find('?') == std::string_view::npos &&
         node.shape() == sketch[first.node].shape(first.output);
}

/// A backward pass starts by multiplying by 1.
WEFT_SHARED inline void drop_factor_of_one(const Sketch& sketch, SketchNode& node) {
  const auto is_one = [&](const Operand& input) {
    return sketch[input.node].look == Look::number && sketch[input.node].value == "1";
  };
  if (!node.is_backward || node.op != "Mul" || node.inputs.size() != 2 ||
      is_one(node.inputs[0]) == is_one(node.inputs[1]))
    return;
  std::erase_if(node.inputs, is_one);
  node.op = "Identity";
}

WEFT_SHARED inline void bypass_copies(Sketch& sketch, const std::vector<int>& order) {
  List<bool> is_bypassed(sketch.size(), false);
  const auto redirect = [&](SketchNode& node) {
    for (Operand& input : node.inputs) {
      if (!is_bypassed[input.node]) continue;
      const Operand& source = sketch[input.node].inputs[0];
      input = {source.node, source.output, input.carries};
    }
  };
  List<bool> is_read(sketch.size(), false);
  for (const SketchNode& node : sketch.nodes) {
    for (const Operand& input : node.inputs) is_read[input.node] = true;
  }
  List<bool> is_done(sketch.size(), false);
  for (const int position : order) {
    SketchNode& node = sketch[position];
    redirect(node);
    drop_factor_of_one(sketch, node);
    if (only_passes(sketch, node) && is_done[node.inputs[0].node]) {
      node.is_left_out = is_bypassed[position] = true;
      sketch[node.inputs[0].node].seconds += std::exchange(node.seconds, 0);
      if (!is_read[position]) node.inputs.clear();  // its operand is now an end, and stays
    }
    is_done[position] = true;
  }
  for (SketchNode& node : sketch.nodes) redirect(node);
}

inline bool gives_shape(const SketchNode& node) {
  return is_one_of(node.op, "Shape ShapeN Size Rank BroadcastGradientArgs shape_array size_array");
}

/// Other frameworks compute shapes as small arrays of integers.
WEFT_SHARED inline void mark_computed_shapes(Sketch& sketch, const std::vector<int>& order) {
  List<bool> is_shape(sketch.size(), false);
  for (const int position : order) {
    SketchNode& node = sketch[position];
    const auto comes_from_shape = [&](const Operand& input) { return is_shape[input.node]; };
    const auto may_give_shape = [&](const Operand& input) {
      return is_shape[input.node] || sketch[input.node].look == Look::number ||
             input.carries == Carries::control;
    };
    if (node.look != Look::op) continue;
    is_shape[position] = gives_shape(node) || ((node.op == "Range" || is_one_of(node.dtype, "int32 int64")) &&
                                               std::ranges::any_of(node.inputs, comes_from_shape) &&
                                               std::ranges::all_of(node.inputs, may_give_shape));
    for (Operand& input : node.inputs) {
      // What is cast is about to be computed with.
      if (!is_shape[position] && is_shape[input.node] && node.op != "Cast") input.carries = Carries::shape;
    }
  }
}

/// A constant, or a node that something reads, stays only if one that stays needs a box for it.
WEFT_SHARED inline void leave_out_unneeded(Sketch& sketch, const std::vector<int>& order) {
  List<int> place(sketch.size(), 0);
  for (int at = 0; const int node : order) place[node] = at++;
  List<bool> is_read(sketch.size(), false);
  List<bool> is_needed(sketch.size(), false);
  for (int node = 0; node < sketch.size(); ++node) {
    for (const Operand& input : sketch[node].inputs) {
      is_read[input.node] = true;
      if (place[input.node] >= place[node]) is_needed[input.node] = true;
    }
  }
  const bool has_ops =
      std::ranges::any_of(sketch.nodes, [](const SketchNode& node) { return node.look == Look::op; });
  for (auto each = order.rbegin(); each != order.rend(); ++each) {
    SketchNode& node = sketch[*each];
    const bool may_go = is_read[*each] || (has_ops && is_constant(node));
    if (may_go && !is_needed[*each] && node.look != Look::input) node.is_left_out = true;
    if (node.is_left_out) continue;
    for (const Operand& input : node.inputs) {
      if (input.carries != Carries::shape && (!is_constant(sketch[input.node]) || node.look == Look::result))
        is_needed[input.node] = true;
    }
  }
}

/// Returns the nodes in dependency order.
WEFT_SHARED inline std::vector<int> tidy(Sketch& sketch) {
  const std::vector<int> order = dependency_order(sketch);
  bypass_copies(sketch, order);
  mark_computed_shapes(sketch, order);
  leave_out_unneeded(sketch, order);
  return order;
}

}  // namespace weft::detail::pictures
