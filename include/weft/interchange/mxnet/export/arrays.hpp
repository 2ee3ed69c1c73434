#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>

#include <weft/interchange/mxnet/export/symbol_builder.hpp>

// Ops that rearrange and pick elements.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// A first extent that stays is written as 0, so that the symbol takes other batch sizes too.
Written write_reshape(const auto& w, Shape to) {
  const auto& from = w.operand(0).shape;
  if (std::ranges::count(to, 0) > 0) w.refuse("has no elements, which MXNet cannot express");
  if (from && !from->empty() && !to.empty() && to[0] > 0 && to[0] == (*from)[0]) to[0] = 0;
  return w.reshape(w[0], to);
}

/// Counting from the end needs no rank, and neither does counting from the start.
Written write_expansion(const auto& w) {
  Dims added = w.template attributes<Axes>().axis;
  if (w.is_scalar()) return w.reshape(w[0], Dims::filled(added.size(), 1));
  if (!is_known(added) && std::ranges::any_of(added, [](Index axis) { return axis >= 0; })) {
    for (Index& axis : added) axis = resolve_axis(w.node.op, axis, w.shape().size() + added.size());
  }
  std::ranges::sort(added, {}, [](Index axis) { return std::abs(axis); });
  Written x = w[0];
  for (const Index axis : added) x = w.expand(x, axis);
  return x;
}

Written write_slice(const auto& w) {
  const auto by = w.template attributes<Slicing>();
  if (by.step.empty()) return w[0];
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
  return w.squeeze(
      w.op("slice", {w[0]}, {{"begin", '(' + begin + ')'}, {"end", '(' + end + ')'}, {"step", text(steps)}}),
      dropped);
}

Written write_split(const auto& w) {
  const auto by = w.template attributes<Splitting>();
  int part = 0;
  while (part < by.parts && w.node.attributes.at("part") != text(part)) ++part;
  if (by.sizes.empty()) {
    Written parts =
        w.op("SliceChannel", {w[0]}, {{"axis", spell(by.axis[0])}, {"num_outputs", spell(by.parts)}});
    parts.edge.output = part;
    return parts;
  }
  if (by.sizes[part] == 0) w.refuse("has no elements, which MXNet cannot express");
  Index first = 0;
  for (int earlier = 0; earlier < part; ++earlier) first += by.sizes[earlier];
  return w.part(w[0], by.axis[0], first, first + by.sizes[part]);
}

/// A vector that broadcasts along one axis of the second operand.
Written write_along(const auto& w, Index axis) {
  Dims shape = Dims::filled(static_cast<int>(axis < 0 ? -axis : w.shape(1).size() - axis), 1);
  shape[0] = -1;
  return shape.size() == 1 ? w[0] : w.reshape(w[0], shape);
}

template <class W>
void add_shaping_exporters(Exporters& table) {
  table["Reshape"] = [](const W& w) {
    return write_reshape(w, w.template attributes<Reshape::Attributes>().shape);
  };
  table["ReshapeLike"] = [](const W& w) { return w.op("reshape_like", {w[0], w.cast(w[1], w[0].dtype)}); };
  table["Flatten"] = [](const W& w) { return w.op("Flatten", {w[0]}); };
  table["ExpandDims"] = [](const W& w) { return write_expansion(w); };
  table["Squeeze"] = [](const W& w) { return w.squeeze(w[0], w.template attributes<Axes>().axis); };
  table["Transpose"] = [](const W& w) {
    Dims order = w.template attributes<Permutation>().axes;
    for (Index& axis : order) axis = resolve_axis(w.node.op, axis, order.size());
    return w.transpose(w[0], order);
  };
  table["AlongAxis"] = [](const W& w) { return write_along(w, w.template attributes<Axes>().axis[0]); };
  table["AlongChannels"] = [](const W& w) {
    return write_along(w, w.template attributes<ConvolutionOptions>().layout == Layout::nchw ? 1 : -1);
  };
  table["Stretch"] = [](const W& w) {
    const Shape to = w.node.shape->empty() ? Shape{1} : *w.node.shape;
    return w.op("tile", {w[0]}, {{"reps", text(to)}});
  };
  table["Tile"] = [](const W& w) {
    return w.op("tile", {w[0]}, {{"reps", text(w.template attributes<Repeats>().reps)}});
  };
  table["Concat"] = [](const W& w) { return w.concat(w.inputs(), w.template attributes<Axes>().axis[0]); };
  table["Pad"] = [](const W& w) {
    const auto padding = w.template attributes<PadOptions>();
    return w.pad(w[0], padding.before, padding.after, padding.value);
  };
}

Written write_top(const auto& w, const char* wanted, DType dtype) {
  const auto top = w.template attributes<Selection>();
  if (top.k == 0) w.refuse("has no elements, which MXNet cannot express");
  return w.op("topk", {w[0]},
              {{"axis", spell(top.axis[0])}, {"k", spell(top.k)}, {"ret_typ", wanted}, {"dtype", "int32"}},
              dtype);
}

template <class W>
void add_picking_exporters(Exporters& table) {
  table["Slice"] = [](const W& w) { return write_slice(w); };
  table["Split"] = [](const W& w) { return write_split(w); };
  table["Gather"] = [](const W& w) {
    const Index axis = w.template attributes<Axes>().axis[0];
    const Written taken = w.op("take", w.inputs(), {{"axis", spell(axis)}});
    return w.is_scalar(1) ? w.squeeze(taken, {axis}) : taken;
  };
  table["PickLabel"] = [](const W& w) { return w.op("pick", w.inputs(), {{"axis", "-1"}}); };
  table["TopIndices"] = [](const W& w) { return write_top(w, "indices", DType::int32); };
  table["TakeAlong"] = [](const W& w) {
    const NodeRecord& indices = w.operand(1);
    if (indices.op != "TopIndices" || indices.inputs[0] != w.node.inputs[0])
      w.refuse("has no counterpart in MXNet");
    return write_top(w, "value", w[0].dtype);
  };
  table["OneHot"] = [](const W& w) {
    const auto options = w.template attributes<OneHotOptions>();
    const DType dtype = held_type(w.node.dtype);
    const Written marks = w.op("one_hot", {w[0]},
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
  };
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
