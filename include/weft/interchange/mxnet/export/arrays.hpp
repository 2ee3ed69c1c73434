#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>

#include <weft/interchange/mxnet/export/writer.hpp>

// Ops that rearrange and pick elements.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// A first extent that stays is written as 0, so that the symbol takes other batch sizes too.
WEFT_SHARED inline Written write_reshape(const Writer& w, Shape to) {
  const auto& from = w.operand(0).shape;
  if (std::ranges::count(to, 0) > 0) w.refuse("has no elements, which MXNet cannot express");
  if (from && !from->empty() && !to.empty() && to[0] > 0 && to[0] == (*from)[0]) to[0] = 0;
  std::ranges::replace(to, same_extent, 0);
  return w.reshape(w.in[0], to);
}

WEFT_SHARED inline Written write_top(const Writer& w, const char* wanted, DType dtype) {
  const auto top = w.attributes<Selection>();
  if (top.number == 0) w.refuse("has no elements, which MXNet cannot express");
  return w.op(
      "topk", {w.in[0]},
      {{"axis", spell(top.axis[0])}, {"k", spell(top.number)}, {"ret_typ", wanted}, {"dtype", "int32"}},
      dtype);
}

WEFT_SHARED inline void add_array_exporters(Exporters& table) {
  table.add("Reshape",
            [](const Writer& w) { return write_reshape(w, w.attributes<Reshape::Attributes>().shape); });
  table.add("JoinGroups PartGroups",
            [](const Writer& w) { return write_reshape(w, w.shape_to_reshape_to()); });
  table.add("ReshapeLike",
            [](const Writer& w) { return w.op("reshape_like", {w.in[0], w.cast(w.in[1], w.in[0].dtype)}); });
  table.add("Flatten", [](const Writer& w) { return w.op("Flatten", {w.in[0]}); });
  // The rank is needed only if some axes count from the start and others from the end.
  table.add("ExpandDims", [](const Writer& w) {
    Dims added = w.attributes<Axes>().axis;
    if (w.is_scalar()) return w.reshape(w.in[0], Dims::filled(added.size(), 1));
    if (!is_known(added) && std::ranges::any_of(added, [](Index axis) { return axis >= 0; })) {
      for (Index& axis : added) axis = resolve_axis(w.node.op, axis, w.shape().size() + added.size());
    }
    std::ranges::sort(added, {}, [](Index axis) { return std::abs(axis); });
    Written x = w.in[0];
    for (const Index axis : added) x = w.expand(x, axis);
    return x;
  });
  table.add("Squeeze", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    return along.all ? w.reshape(w.in[0], {}) : w.squeeze(w.in[0], along.axis);
  });
  table.add("Transpose", [](const Writer& w) {
    Dims order = w.attributes<Permutation>().axes;
    for (Index& axis : order) axis = resolve_axis(w.node.op, axis, order.size());
    return w.transpose(w.in[0], order);
  });
  table.add("AlongChannels", [](const Writer& w) {
    return exporting::write_along(w, w.attributes<ConvolutionOptions>().layout == Layout::nchw ? 1 : -1);
  });
  table.add("Stretch", [](const Writer& w) {
    const Shape to = w.node.shape->empty() ? Shape{1} : *w.node.shape;
    return w.op("tile", {w.in[0]}, {{"reps", text(to)}});
  });
  table.add("Tile", [](const Writer& w) {
    return w.op("tile", {w.in[0]}, {{"reps", text(w.attributes<Repeats>().reps)}});
  });

  table.add("Slice", [](const Writer& w) {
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
  });
  table.add("Split", [](const Writer& w) {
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
  });
  table.add("Gather", [](const Writer& w) {
    const Index axis = w.axis();
    const Written taken = w.op("take", w.in, {{"axis", spell(axis)}});
    return w.is_scalar(1) ? w.squeeze(taken, {axis}) : taken;
  });
  table.add("PickLabel", [](const Writer& w) { return w.op("pick", w.in, {{"axis", "-1"}}); });
  table.add("TopIndices", [](const Writer& w) { return write_top(w, "indices", DType::int32); });
  table.add("TakeAlong", [](const Writer& w) {
    const NodeRecord& indices = w.operand(1);
    if (indices.op != "TopIndices" || indices.inputs[0] != w.node.inputs[0])
      w.refuse("has no counterpart in MXNet");
    return write_top(w, "value", w.in[0].dtype);
  });
  table.add("OneHot", [](const Writer& w) {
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
