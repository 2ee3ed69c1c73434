#pragma once

#include <optional>
#include <vector>

#include <weft/graph/builder.hpp>

// What can be known of a new node's shape while some extents, or ranks, are not.
namespace weft::detail {

/// The operands' shapes, if all their ranks are known.
WEFT_SHARED std::optional<std::vector<Shape>> operand_shapes(const NodeRecords& nodes,
                                                             const NodeRecord& node) {
  std::vector<Shape> shapes;
  for (const int input : node.inputs) {
    if (!record_at(nodes, input).shape) return std::nullopt;
    shapes.push_back(*record_at(nodes, input).shape);
  }
  return shapes;
}

WEFT_SHARED std::optional<Shape> infer_shape(const NodeRecords& nodes, const NodeRecord& node,
                                             const Index* attributes) {
  const OpInfo& op = *node.info;
  if (op.kind == Kind::composite) {
    NodeRecords parts = node.parts->nodes;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Index* words = node.parts->words.begin() + parts[i].words.words.first;
      if (i < node.inputs.size()) parts[i].shape = record_at(nodes, node.inputs[i]).shape;
      if (!parts[i].inputs.empty()) parts[i].shape = infer_shape(parts, parts[i], words);
    }
    return record_at(parts, node.parts->outputs[node.result]).shape;
  }
  const auto shapes = operand_shapes(nodes, node);
  if (shapes) return op.result_shape(attributes, *shapes);
  if (op.kind == Kind::elementwise) return std::nullopt;
  if (op.shape_like >= 0) return record_at(nodes, node.inputs[static_cast<std::size_t>(op.shape_like)]).shape;
  std::vector<int> ranks;
  for (const int input : node.inputs) {
    const auto& shape = record_at(nodes, input).shape;
    ranks.push_back(shape ? shape->size() : dynamic);
  }
  const int rank = op.rank(attributes, ranks);
  if (rank == bad_axis) fail<ShapeError>(op.name, ": an axis is out of range");
  return rank == dynamic ? std::nullopt : std::optional(Shape::filled(rank, dynamic));
}

/// Whether broadcasting `part` with `whole` certainly leaves the shape of `whole`.
inline bool certainly_fits(const NodeRecord& part, const NodeRecord& whole) {
  if (part.shape_twin == whole.shape_twin || part.fits_within == whole.shape_twin) return true;
  if (!part.shape || !whole.shape) return part.shape && part.shape->empty();
  const int lead = whole.shape->size() - part.shape->size();
  for (int axis = 0; lead >= 0 && axis < part.shape->size(); ++axis) {
    const Index extent = (*whole.shape)[lead + axis];
    if ((*part.shape)[axis] != 1 && (extent == dynamic || extent == 1)) return false;
  }
  return lead >= 0;
}

WEFT_SHARED void relate_shape(const NodeRecords& nodes, NodeRecord& node) {
  const auto twin_of = [&](const NodeRecord& other) {
    node.shape_twin = other.shape_twin;
    node.fits_within = other.fits_within;
  };
  const OpInfo& op = *node.info;
  if (op.kind == Kind::composite) {
    const auto twin = static_cast<std::size_t>((*node.parts)[node.parts->outputs[node.result]].shape_twin);
    if (twin < node.inputs.size()) twin_of(record_at(nodes, node.inputs[twin]));
  }
  if (op.shape_like >= 0)
    return twin_of(record_at(nodes, node.inputs[static_cast<std::size_t>(op.shape_like)]));
  if (op.kind != Kind::view && op.keeps_axes) node.fits_within = record_at(nodes, node.inputs[0]).shape_twin;
  if (op.kind != Kind::elementwise) return;
  for (const int widest : node.inputs) {
    bool all_fit = true;
    for (const int other : node.inputs)
      all_fit = all_fit && certainly_fits(record_at(nodes, other), record_at(nodes, widest));
    if (all_fit) return twin_of(record_at(nodes, widest));
  }
}

}  // namespace weft::detail
