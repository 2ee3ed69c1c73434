#pragma once

#include <algorithm>
#include <vector>

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Ops that tell or change shapes.
namespace weft::detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline void add_shape_ops(Converters& table) {
  add<"Shape ShapeN VariableShape">(table, [](auto& op) {
    Values shapes;
    for (int input = 0; input < op.size(); ++input)
      shapes.push_back(
          op.constant(op.type("out_type", DataType::DT_INT32), {op.rank(input)}, op.shape(input)));
    return shapes;
  });
  add<"Size">(table, [](auto& op) {
    return op.number(op.type("out_type", DataType::DT_INT32), element_count(op.shape(0)));
  });
  add<"Rank">(table, [](auto& op) { return op.number(DType::int32, op.rank(0)); });
  add<"BroadcastArgs">(table, [](auto& op) {
    const Shape joined = broadcast_shapes("BroadcastArgs", op.extents(0), op.extents(1));
    return op.constant(op[0].dtype(), {joined.size()}, joined);
  });
  add<"Reshape">(table, [](auto& op) {
    Shape shape = op.dims(1);
    if (Index* inferred = std::ranges::find(shape, -1);
        inferred != shape.end() && std::ranges::count(shape, 0) > 0) {
      Shape rest = shape;  // TensorFlow infers the extent as if the empty axes were not there
      Shape given = op.shape(0);
      for (Shape* each : {&rest, &given}) std::ranges::replace(*each, 0, 1);
      *inferred = Reshape::shape({rest}, {&given, 1})[static_cast<int>(inferred - shape.begin())];
    }
    return reshape(op[0], shape);
  });
  add<"ExpandDims">(table, [](auto& op) { return expand_dims(op[0], axes(op.scalar(1))); });
  add<"Squeeze">(table, [](auto& op) {
    const Dims listed = op.list("squeeze_dims");
    Dims dropped;
    for (int each = 0; each < op.rank(0); ++each) {
      const auto names_it = [&](Index given) { return resolve_axis("Squeeze", given, op.rank(0)) == each; };
      if (listed.empty() ? op.extent(0, each) == 1 : std::ranges::any_of(listed, names_it))
        dropped.push_back(each);
    }
    return squeeze(op[0], axes(dropped));
  });
  add<"Transpose">(table, [](auto& op) { return transpose(op.of_rank(0, op.dims(1).size()), op.dims(1)); });
  add<"InvertPermutation">(table, [](auto& op) {
    const std::vector<Index> order = op.template elements<Index>(op.of_rank(0, 1));
    std::vector<Index> inverse(order.size(), -1);
    for (Index position = 0; const Index each : order) {
      const auto place = static_cast<std::size_t>(each);
      op.expect(place < order.size() && inverse[place] < 0, "the input is not a permutation");
      inverse[place] = position++;
    }
    return op.constant(op[0].dtype(), {inverse.size()}, inverse);
  });
  add<"BroadcastTo">(table, [](auto& op) {
    if (!broadcasts_to(op.shape(0), op.extents(1)))
      fail<ShapeError>("shape ", op.shape(0), " does not broadcast to ", op.extents(1));
    return spread(op, op[0], op.extents(1));
  });
  add<"Tile">(table, [](auto& op) { return tile(op.of_rank(0, op.dims(1).size()), op.dims(1)); });
  add<"Pack">(table, [](auto& op) { return stack(axes(op.integer("axis", 0)), op.range(0, op.size())); });
  add<"ConcatV2">(
      table, [](auto& op) { return concat(axes(op.scalar(op.size() - 1)), op.range(0, op.size() - 1)); });
  add<"Concat">(table, [](auto& op) { return concat(axes(op.scalar(0)), op.range(1, op.size())); });
  add<"Pad PadV2">(table, [](auto& op) {
    const auto [before, after] = op.pairs(1, op.rank(0));
    const auto padded = pad(op[0], {before, after});
    if (op.size() < 3) return padded;
    return where(pad(weft::apply<BroadcastLike>(op.done(), op[0]), {before, after}), padded,
                 op.of_rank(2, 0));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
