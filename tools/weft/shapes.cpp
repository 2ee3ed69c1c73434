#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>

#include "shapes.hpp"

namespace weft::command {
namespace {

/// `first`, with what it leaves unknown taken from `second`.
MaybeShape merged(MaybeShape first, const MaybeShape& second) {
  if (!first) return second;
  for (int axis = 0; second && second->size() == first->size() && axis < first->size(); ++axis) {
    if ((*first)[axis] < 0) (*first)[axis] = (*second)[axis];
  }
  return first;
}

class ShapeInference {
 public:
  ShapeInference(GraphDef& graph, const GivenShapes& given)
      : nodes_(graph.node),
        given_(given),
        index_(graph.node),
        constants_(nodes_.size()),
        producer_(graph.versions.producer),
        is_symbol_(std::ranges::any_of(nodes_, [](const NodeDef& node) { return node.op == "null"; })) {}

  /// Visits each node after its inputs, except around a loop, where an input is still unknown.
  void run() {
    std::vector<bool> seen(nodes_.size());
    std::vector<std::pair<std::size_t, std::size_t>> path;  // a node, and how many of its inputs are done
    for (std::size_t root = 0; root < nodes_.size(); ++root) {
      if (!seen[root]) path.emplace_back(root, 0);
      while (!path.empty()) {
        const std::size_t position = path.back().first;
        const std::size_t slot = path.back().second++;
        seen[position] = true;
        if (slot == nodes_[position].input.size()) {
          visit(position);
          path.pop_back();
        } else if (const auto source = index_.find(detail::split_input(nodes_[position].input[slot]).node)) {
          if (!seen[*source]) path.emplace_back(*source, 0);
        }
      }
    }
  }

 private:
  static MaybeShape stated(const NodeDef& node, std::size_t output) {
    const TensorShapeProto* proto = detail::stated_shape(node, output);
    return proto == nullptr ? std::nullopt : detail::to_shape(*proto);
  }

  static MaybeShape bounded(MaybeShape shape) {
    if (!shape) return shape;
    for (Index& extent : *shape) extent = extent < 0 || extent > largest_extent ? dynamic : extent;
    return shape;
  }

  static void state(NodeDef& node, std::size_t output, const MaybeShape& shape) {
    if (!shape) return;
    AttrValue& attr = node.attr["_output_shapes"];
    if (!attr.list) attr = {.list = ListValue{}};
    if (attr.list->shape.size() <= output) attr.list->shape.resize(output + 1, {.unknown_rank = true});
    attr.list->shape[output] = detail::to_shape_proto(*shape);
  }

  void visit(std::size_t position) {
    NodeDef& node = nodes_[position];
    ShapeQuery query{node, producer_};
    std::vector<NodeDef*> sources;  // null where an input names no node
    for (const std::string& name : node.input) {
      const detail::InputName input = detail::split_input(name);
      if (input.is_control) continue;
      const std::size_t source = index_.find(input.node).value_or(nodes_.size());
      const bool exists = source < nodes_.size();
      sources.push_back(exists ? &nodes_[source] : nullptr);
      query.inputs.push_back(exists ? bounded(stated(nodes_[source], input.output)) : std::nullopt);
      query.constants.push_back(exists ? constants_[source] : nullptr);
    }
    if (const auto& value = detail::attr_of(node, "value").tensor; value && node.op == "Const")
      constants_[position] = &*value;
    if (node.op == "Identity" && !sources.empty()) constants_[position] = query.constants[0];
    if (!sources.empty() && sources[0] != nullptr && sources[0]->op == "VarHandleOp") {
      if (const auto& shape = detail::attr_of(*sources[0], "shape").shape)
        query.variable_shape = detail::to_shape(*shape);
    }
    const MaybeShape shape = bounded(is_symbol_ ? mxnet_shape(query) : tensorflow_shape(query));
    for (std::size_t output = 0; output < query.output_count; ++output) {
      if (shape) state(node, output, merged(stated(node, output), shape));
    }
    if (const auto found = given_.find(&node); found != given_.end()) state(node, 0, found->second);
    for (std::size_t slot = 1; slot < sources.size(); ++slot) {
      if (sources[slot] == nullptr || sources[slot]->op != "null") continue;
      NodeDef& variable = *sources[slot];
      state(variable, 0, merged(stated(variable, 0), bounded(query.inputs[slot])));
    }
  }

  std::vector<NodeDef>& nodes_;
  const GivenShapes& given_;
  detail::NodeIndex index_;
  std::vector<const TensorProto*> constants_;
  int producer_;
  bool is_symbol_;
};

}  // namespace

void infer_shapes(GraphDef& graph, const GivenShapes& given) { ShapeInference(graph, given).run(); }

std::optional<int> axis_in(Index axis, int rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Index product(const Shape& shape, int first, int last) {
  Index count = 1;
  for (int axis = first; axis < std::min(last, shape.size()); ++axis) {
    if (shape[axis] < 0 || __builtin_mul_overflow(count, shape[axis], &count)) return dynamic;
  }
  return count;
}

MaybeShape broadcast(const std::vector<MaybeShape>& shapes) {
  if (shapes.empty()) return std::nullopt;
  Shape result;
  for (const MaybeShape& shape : shapes) {
    if (!shape) return std::nullopt;
    while (result.size() < shape->size()) result.insert(0, 1);
    for (int axis = 0; axis < shape->size(); ++axis) {
      Index& extent = result[result.size() - shape->size() + axis];
      const Index other = (*shape)[axis];
      if (extent == 1 || (extent < 0 && other != 1)) extent = other;
      if (other >= 0 && other != 1 && other != extent) return std::nullopt;
    }
  }
  return result;
}

MaybeShape concatenated(const std::vector<MaybeShape>& shapes, Index axis) {
  MaybeShape result = shapes.empty() ? std::nullopt : shapes[0];
  const auto along = result ? axis_in(axis, result->size()) : std::nullopt;
  if (!along) return std::nullopt;
  for (std::size_t slot = 1; slot < shapes.size(); ++slot) {
    const Shape other = shapes[slot].value_or(Dims::filled(result->size(), dynamic));
    if (other.size() != result->size()) return std::nullopt;
    for (int i = 0; i < other.size(); ++i) {
      Index& extent = (*result)[i];
      if (i != *along && extent >= 0 && other[i] >= 0 && extent != other[i]) return std::nullopt;
      extent = i != *along                  ? std::max(extent, other[i])
               : extent < 0 || other[i] < 0 ? dynamic
                                            : extent + other[i];
    }
  }
  return result;
}

MaybeShape reduced(const MaybeShape& shape, const Dims& axes, bool keep_dims) {
  if (!shape ||
      !std::ranges::all_of(axes, [&](Index axis) { return axis_in(axis, shape->size()).has_value(); }))
    return std::nullopt;
  Shape result;
  for (int i = 0; i < shape->size(); ++i) {
    const bool is_reduced =
        std::ranges::any_of(axes, [&](Index axis) { return axis_in(axis, shape->size()) == i; });
    if (!is_reduced || keep_dims) result.push_back(is_reduced ? 1 : (*shape)[i]);
  }
  return result;
}

MaybeShape transposed(const MaybeShape& shape, const Dims& order) {
  if (!shape || order.size() != shape->size()) return std::nullopt;
  Shape result;
  for (const Index axis : order) {
    const auto from = axis_in(axis, shape->size());
    if (!from) return std::nullopt;
    result.push_back((*shape)[*from]);
  }
  return result;
}

MaybeShape expanded(MaybeShape shape, Index axis) {
  const auto at = shape && shape->size() < max_rank ? axis_in(axis, shape->size() + 1) : std::nullopt;
  if (!at) return std::nullopt;
  shape->insert(*at, 1);
  return shape;
}

MaybeShape matrix_product(MaybeShape a, MaybeShape b, bool transpose_a, bool transpose_b) {
  if (!a || !b || a->size() < 2 || b->size() < 2) return std::nullopt;
  const auto take_matrix = [](Shape& shape, bool transpose) {
    std::pair matrix{shape[shape.size() - 2], shape.back()};
    for (int i = 0; i < 2; ++i) shape.erase(shape.size() - 1);
    return transpose ? std::pair{matrix.second, matrix.first} : matrix;
  };
  const auto [rows, inner_a] = take_matrix(*a, transpose_a);
  const auto [inner_b, columns] = take_matrix(*b, transpose_b);
  MaybeShape result = broadcast({a, b});
  if (!result || (inner_a >= 0 && inner_b >= 0 && inner_a != inner_b)) return std::nullopt;
  result->push_back(rows);
  result->push_back(columns);
  return result;
}

Shape reshaped(const MaybeShape& shape, Shape target) {
  Index* open = std::ranges::find(target, Index{dynamic});
  if (!shape || open == target.end()) return target;
  *open = 1;
  const Index others = product(target);
  const Index total = product(*shape);
  *open = others > 0 && total >= 0 && total % others == 0 ? total / others : dynamic;
  return target;
}

Index window_count(Index extent, Index padding, Index span, Index stride, bool round_up) {
  if (extent < 0 || padding < 0 || span < 1 || stride < 1 || extent + padding < span) return dynamic;
  return (extent + padding - span + (round_up ? stride - 1 : 0)) / stride + 1;
}

}  // namespace weft::command
