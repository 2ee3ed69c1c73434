#pragma once

#include <string>

#include <weft/interchange/mxnet/export/arrays.hpp>

// MXNet's spelling of sources, and of the ops that rearrange and sort.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

inline Index known_extent(const Writer& w, Index axis) {
  const Index extent = w.shape()[resolve_axis(w.node.op, axis, w.shape().size())];
  if (extent <= 0) w.refuse("needs the extent of axis ", axis, " to be known, and not 0");
  return extent;
}

inline Written count_between(const Writer& w, Index start, Index stop) {
  return w.op("_arange", {}, {{"start", spell(start)}, {"stop", spell(stop)}, {"dtype", "float64"}},
              DType::float64);
}

/// One axis of a padded array.
inline Written extended(const Writer& w, Written x, int axis, Index before, Index after, PadMode mode) {
  const Index extent = known_extent(w, axis);
  Written place = count_between(w, -before, extent + after);
  if (mode == PadMode::reflect || mode == PadMode::symmetric) {
    const auto round_trip = static_cast<double>(2 * extent - (mode == PadMode::reflect ? 2 : 1));
    const Written phase = w.with_scalar(
        "_mod_scalar", place, mode == PadMode::reflect && round_trip > 0 ? round_trip : round_trip + 1);
    place = w.op("_minimum", {phase, w.with_scalar("_rminus_scalar", phase, round_trip)});
  }
  return w.op("take", {x, place}, {{"axis", spell(axis)}, {"mode", mode == PadMode::edge ? "clip" : "wrap"}});
}

WEFT_SHARED inline Written write_zeros(const Writer& w) {
  if (!w.node.shape || element_count(*w.node.shape) <= 0) w.refuse("needs a known shape that has elements");
  return w.op("_zeros", {}, {{"shape", text(w.node.shape->empty() ? Shape{1} : *w.node.shape)}},
              DType::float32);
}

WEFT_SHARED inline void add_indexing_exporters(Exporters& table) {
  table.add("Outline SegmentsOutline", write_zeros);
  table.add("Stretch", [](const Writer& w) { return w.spread(w.in[0], {write_zeros(w)}); });
  table.add("BroadcastTo Holding", [](const Writer& w) { return w.spread(w.in[0], {w.in[1]}); });
  table.add("BroadcastAcross",
            [](const Writer& w) { return w.spread(w.in[0], {w.part(w.in[1], w.axis(), 0, 1)}); });
  table.add("Positions", [](const Writer& w) {
    return w.reshape(count_between(w, 0, element_count(w.known_shape())), w.shape());
  });
  table.add("PositionsAlong", [](const Writer& w) {
    return w.reshape(count_between(w, 0, known_extent(w, w.axis())), *w.node.shape);
  });
  table.add("Flip", [](const Writer& w) {
    const AxisSet flipped = w.attributes<Axes>().resolve(w.node.op, w.shape().size());
    Written x = w.in[0];
    for (int axis = 0; axis < w.shape().size(); ++axis)
      x = flipped.has(axis) ? w.op("reverse", {x}, {{"axis", spell(axis)}}) : x;
    return x;
  });
  table.add("MoveAxis", [](const Writer& w) {
    return w.transpose(w.in[0], w.attributes<AxisMove>().order(w.shape().size()).axes);
  });
  table.add("Roll", [](const Writer& w) {
    Written x = w.in[0];
    for (const Index axis : w.attributes<Axes>().axis) {
      const Written places = w.op(
          "broadcast_sub", {count_between(w, 0, known_extent(w, axis)), w.cast(w.in[1], DType::float64)});
      x = w.op("take", {x, places}, {{"axis", spell(axis)}, {"mode", "wrap"}});
    }
    return x;
  });
  table.add("TrimFirst", [](const Writer& w) { return w.part(w.in[0], w.axis(), 1, 0); });
  table.add("TrimLast", [](const Writer& w) { return w.part(w.in[0], w.axis(), 0, -1); });
  table.add("Repeat", [](const Writer& w) {
    return w.op("repeat", {w.in[0]},
                {{"axis", spell(w.axis())}, {"repeats", spell(w.attributes<Repetition>().number)}});
  });
  table.add("Extend", [](const Writer& w) {
    const auto by = w.attributes<Extension>();
    Written x = w.in[0];
    by.for_each_padded_axis(
        [&](int axis, Index before, Index after) { x = extended(w, x, axis, before, after, by.mode); });
    return x;
  });
  table.add("Diagonal Diag", [](const Writer& w) {
    return w.op("diag", {w.in[0]},
                {{"k", spell(w.attributes<WhichDiagonal>().offset)}, {"axis1", "-2"}, {"axis2", "-1"}});
  });
  table.add("Sort ArgSort", [](const Writer& w) {
    const bool gives_values = w.node.op == "Sort";
    return w.op("topk", {w.in[0]},
                {{"axis", spell(w.axis())},
                 {"k", "0"},
                 {"is_ascend", spell(!w.attributes<Ordering>().descending)},
                 {"ret_typ", gives_values ? "value" : "indices"},
                 {"dtype", "int32"}},
                gives_values ? w.in[0].dtype : DType::int32);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
