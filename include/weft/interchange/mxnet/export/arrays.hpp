#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>

#include <weft/interchange/mxnet/export/symbol_builder.hpp>

// Ops that rearrange and pick elements.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// A first extent that stays is written as 0, so that the symbol takes other batch sizes too.
WEFT_SHARED inline Written write_reshape(const SymbolBuilder& w, Shape to) {
  const auto& from = w.operand(0).shape;
  if (std::ranges::count(to, 0) > 0) w.refuse("has no elements, which MXNet cannot express");
  if (from && !from->empty() && !to.empty() && to[0] > 0 && to[0] == (*from)[0]) to[0] = 0;
  return w.reshape(w.in[0], to);
}

/// The rank is needed only if some axes count from the start and others from the end.
WEFT_SHARED inline Written write_expansion(const SymbolBuilder& w) {
  Dims added = w.attributes<Axes>().axis;
  if (w.is_scalar()) return w.reshape(w.in[0], Dims::filled(added.size(), 1));
  if (!is_known(added) && std::ranges::any_of(added, [](Index axis) { return axis >= 0; })) {
    for (Index& axis : added) axis = resolve_axis(w.node.op, axis, w.shape().size() + added.size());
  }
  std::ranges::sort(added, {}, [](Index axis) { return std::abs(axis); });
  Written x = w.in[0];
  for (const Index axis : added) x = w.expand(x, axis);
  return x;
}

WEFT_SHARED inline Written write_slice(const SymbolBuilder& w) {
  const auto by = w.attributes<Slicing>();
  if (by.step.empty()) return w.in[0];
  if (w.node.shape && element_count(*w.node.shape) == 0)
    w.refuse("has no elements, which MXNet cannot express");
  std::string begin;
  std::string end;
  Dims steps = by.step;
  Dims dropped;
  for (int axis = 0; axis < by.step.size(); ++axis) {
    const Index extent = w.operand(0).shape ? w.shape()[axis] : dynamic;
    const auto bound = [&](Index given) {
      const bool is_beyond = extent != dynamic && (given >= extent || given < -extent);
      return is_beyond || std::abs(given) >= Index{1} << 31 ? "None," : spell(given) + ',';
    };
    const bool is_index = by.step[axis] == 0;
    begin += bound(by.begin[axis]);
    end += !is_index ? bound(by.end[axis]) : by.begin[axis] == -1 ? "None," : bound(by.begin[axis] + 1);
    if (!is_index) continue;
    steps[axis] = 1;
    dropped.push_back(axis);
  }
  return w.squeeze(w.op("slice", {w.in[0]},
                        {{"begin", '(' + begin + ')'}, {"end", '(' + end + ')'}, {"step", text(steps)}}),
                   dropped);
}

WEFT_SHARED inline Written write_split(const SymbolBuilder& w) {
  const auto by = w.attributes<Splitting>();
  int part = 0;
  while (part < by.parts && w.node.attributes.at("part") != text(part)) ++part;
  if (by.sizes.empty()) {
    Written parts =
        w.op("SliceChannel", {w.in[0]}, {{"axis", spell(by.axis[0])}, {"num_outputs", spell(by.parts)}});
    parts.edge.output = part;
    return parts;
  }
  if (by.sizes[part] == 0) w.refuse("has no elements, which MXNet cannot express");
  Index first = 0;
  for (int earlier = 0; earlier < part; ++earlier) first += by.sizes[earlier];
  return w.part(w.in[0], by.axis[0], first, first + by.sizes[part]);
}

/// A vector that broadcasts along one axis of the second operand.
WEFT_SHARED inline Written write_along(const SymbolBuilder& w, Index axis) {
  Dims shape = Dims::filled(static_cast<int>(axis < 0 ? -axis : w.shape(1).size() - axis), 1);
  shape[0] = -1;
  return shape.size() == 1 ? w.in[0] : w.reshape(w.in[0], shape);
}

WEFT_SHARED inline void add_shaping_exporters(Exporters& table) {
  table.add("Reshape", [](const SymbolBuilder& w) {
    return write_reshape(w, w.attributes<Reshape::Attributes>().shape);
  });
  table.add("JoinGroups PartGroups",
            [](const SymbolBuilder& w) { return write_reshape(w, w.shape_to_reshape_to()); });
  table.add("ReshapeLike", [](const SymbolBuilder& w) {
    return w.op("reshape_like", {w.in[0], w.cast(w.in[1], w.in[0].dtype)});
  });
  table.add("Flatten", [](const SymbolBuilder& w) { return w.op("Flatten", {w.in[0]}); });
  table.add("ExpandDims", write_expansion);
  table.add("Squeeze", [](const SymbolBuilder& w) { return w.squeeze(w.in[0], w.attributes<Axes>().axis); });
  table.add("Transpose", [](const SymbolBuilder& w) {
    Dims order = w.attributes<Permutation>().axes;
    for (Index& axis : order) axis = resolve_axis(w.node.op, axis, order.size());
    return w.transpose(w.in[0], order);
  });
  table.add("AlongAxis", [](const SymbolBuilder& w) { return write_along(w, w.attributes<Axes>().axis[0]); });
  table.add("AlongChannels", [](const SymbolBuilder& w) {
    return write_along(w, w.attributes<ConvolutionOptions>().layout == Layout::nchw ? 1 : -1);
  });
  table.add("Stretch", [](const SymbolBuilder& w) {
    const Shape to = w.node.shape->empty() ? Shape{1} : *w.node.shape;
    return w.op("tile", {w.in[0]}, {{"reps", text(to)}});
  });
  table.add("Tile", [](const SymbolBuilder& w) {
    return w.op("tile", {w.in[0]}, {{"reps", text(w.attributes<Repeats>().reps)}});
  });
  table.add("Concat", [](const SymbolBuilder& w) { return w.concat(w.in, w.attributes<Axes>().axis[0]); });
  table.add("Pad", [](const SymbolBuilder& w) {
    const auto padding = w.attributes<PadOptions>();
    return w.pad(w.in[0], padding.before, padding.after, padding.value);
  });
}

WEFT_SHARED inline Written write_top(const SymbolBuilder& w, const char* wanted, DType dtype) {
  const auto top = w.attributes<Selection>();
  if (top.k == 0) w.refuse("has no elements, which MXNet cannot express");
  return w.op("topk", {w.in[0]},
              {{"axis", spell(top.axis[0])}, {"k", spell(top.k)}, {"ret_typ", wanted}, {"dtype", "int32"}},
              dtype);
}

WEFT_SHARED inline void add_picking_exporters(Exporters& table) {
  table.add("Slice", write_slice);
  table.add("Split", write_split);
  table.add("Gather", [](const SymbolBuilder& w) {
    const Index axis = w.attributes<Axes>().axis[0];
    const Written taken = w.op("take", w.in, {{"axis", spell(axis)}});
    return w.is_scalar(1) ? w.squeeze(taken, {axis}) : taken;
  });
  table.add("PickLabel", [](const SymbolBuilder& w) { return w.op("pick", w.in, {{"axis", "-1"}}); });
  table.add("TopIndices", [](const SymbolBuilder& w) { return write_top(w, "indices", DType::int32); });
  table.add("TakeAlong", [](const SymbolBuilder& w) {
    const NodeRecord& indices = w.operand(1);
    if (indices.op != "TopIndices" || indices.inputs[0] != w.node.inputs[0])
      w.refuse("has no counterpart in MXNet");
    return write_top(w, "value", w.in[0].dtype);
  });
  table.add("OneHot", [](const SymbolBuilder& w) {
    const auto options = w.attributes<OneHotOptions>();
    const DType dtype = held_type(w.node.dtype);
    const Written marks = w.op("one_hot", {w.in[0]},
                               {{"depth", spell(options.depth)},
                                {"on_value", spell(options.on_value)},
                                {"off_value", spell(options.off_value)},
                                {"dtype", text(dtype)}},
                               dtype);
    if (w.is_scalar()) return w.reshape(marks, {-1});
    if (options.axis == -1) return marks;
    Dims order;
    while (order.size() < w.shape().size()) order.push_back(order.size());
    order.insert(resolve_axis(w.node.op, options.axis, order.size() + 1), order.size());
    return w.transpose(marks, order);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
