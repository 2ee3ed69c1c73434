#pragma once

#include <optional>

#include <weft/interchange/tensorflow/import/interpreter.hpp>

// What an import can tell of each tensor before any run.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Whether the shapes of the results depend on which branch, feed or iteration a run takes, so that a trial
/// would mislead.
inline bool results_vary(const Statement& statement) {
  const NodeDef& node = statement.node;
  return !statement.loop.empty() || is_merge(node) || node.op.starts_with("Tensor") ||
         is_one_of(node.op, "While StatelessWhile PlaceholderWithDefault");
}

inline DType declared_type(const NodeDef& node, std::size_t result, const Library& library) {
  const auto known = [](DataType type) { return computed_type(type).value_or(DType::float32); };
  if (const OpDef* called = library.signature(node.op);
      called != nullptr && result < called->output_arg.size()) {
    const OpDef::ArgDef& output = called->output_arg[result];
    return known(attr_of(node, output.type_attr).type.value_or(output.type));
  }
  if (is_one_of(node.op, "Assert NoOp IsVariableInitialized VarIsInitializedOp All Any Equal NotEqual") ||
      (node.op.starts_with("Assign") && node.op.ends_with("VariableOp")))
    return DType::boolean;
  if (is_one_of(node.op, "Rank TensorArraySizeV3 TensorListLength") || (result == 1 && is_merge(node)))
    return DType::int32;
  const auto named_by = [&](const char* key, DataType usual = DataType::DT_INT32) {
    return known(attr_of(node, key).type.value_or(usual));
  };
  if (result == 1 && is_one_of(node.op, "TopK TopKV2")) return named_by("index_type");
  if (is_one_of(node.op, "Shape ShapeN Size VariableShape LowerBound UpperBound"))
    return named_by("out_type");
  if (is_one_of(node.op, "ArgMax ArgMin Where")) return named_by("output_type", DataType::DT_INT64);
  if (is_one_of(node.op, "BroadcastArgs BroadcastGradientArgs")) return named_by("T");
  if (node.op == "Range") return named_by("Tidx");
  if (is_one_of(node.op, "ResizeBilinear Dequantize")) return DType::float32;
  for (const std::string key : {"Tout", "output_types", "component_types", "dtypes", "out_type", "DstT",
                                "dtype", "element_dtype", "Tparams", "T"}) {
    const AttrValue& value = attr_of(node, key);
    if (value.type) return known(*value.type);
    if (value.list && result < value.list->type.size()) return known(value.list->type[result]);
  }
  return DType::float32;
}

/// How many results a node's attributes promise. An op that weft does not know may have more.
inline std::size_t declared_count(const NodeDef& node, const Library& library) {
  if (const OpDef* called = library.signature(node.op)) return called->output_arg.size();
  if (is_one_of(node.op, "Switch RefSwitch TopK TopKV2 TensorArrayV3 BroadcastGradientArgs") ||
      is_merge(node) || node.op.ends_with("CrossEntropyWithLogits"))
    return 2;
  if (is_one_of(node.op, "LogMatrixDeterminant Qr SelfAdjointEigV2")) return 2;
  if (node.op.starts_with("FusedBatchNorm") || node.op == "Svd") return 3;
  if (node.op == "ShapeN") return node.input.size();
  if (is_one_of(node.op, "Split SplitV Unpack")) {
    const Index count = attr_of(node, node.op == "Unpack" ? "num" : "num_split").i.value_or(1);
    return static_cast<std::size_t>((std::max)(count, Index{1}));
  }
  for (const char* key : {"Tout", "output_types", "_output_shapes", "T"}) {
    const auto& list = attr_of(node, key).list;
    if (list && node.op != "Assert") return list->type.size() + list->shape.size();
  }
  return 1;
}

/// A computed shape at least tells the rank.
inline std::optional<Shape> evident_shape(const NodeDef& node, const Values& operands) {
  const auto shape = [&](std::size_t input) {
    return input < operands.size() ? operands[input].builder()[operands[input].node()].shape : std::nullopt;
  };
  if (node.op == "Shape" && shape(0)) return Shape{shape(0)->size()};
  const auto vector = node.op == "Fill"                           ? shape(0)
                      : is_one_of(node.op, "Reshape BroadcastTo") ? shape(1)
                                                                  : std::nullopt;
  if (!vector || vector->size() != 1 || vector->back() < 0 || vector->back() > max_rank) return std::nullopt;
  return Shape::filled(static_cast<int>(vector->back()), dynamic);
}

inline TensorType declared_result(const Statement& statement, const Values& operands, std::size_t result,
                                  const Library& library) {
  for (const auto& inner : statement.loop) {
    if (inner->loop.empty() && inner->node.name == statement.exits[result])
      return {declared_type(inner->node, 0, library)};
  }
  const auto& own = attr_of(statement.node, "shape").shape;
  const TensorShapeProto* stated = own ? &*own : stated_shape(statement.node, result);
  return {declared_type(statement.node, result, library),
          stated != nullptr ? to_shape(*stated) : evident_shape(statement.node, operands)};
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
