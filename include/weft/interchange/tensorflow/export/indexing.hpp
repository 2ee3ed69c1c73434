#pragma once

#include <vector>

#include <weft/interchange/tensorflow/export/arrays.hpp>

// TensorFlow's spelling of sources, and of the ops that rearrange, sort and scatter.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// From 0 up to an int32 scalar.
inline Written count_to(const Writer& w, const Written& end) {
  return w.bare("Range", {w.integer(0), end, w.integer(1)}, {}, DType::int32);
}

inline int only_axis(const Writer& w, std::size_t input = 0) {
  return resolve_axis(w.node.op, w.axis(), w.shape(input).size());
}

WEFT_SHARED inline void add_source_exporters(Exporters& table) {
  table.add("Outline", [](const Writer& w) {
    const auto wanted = w.attributes<Outline::Attributes>();
    if (wanted.axes.empty()) return w.op("BroadcastTo", {w.in[0], w.integers(wanted.shape)});
    std::vector<Written> extents;
    for (int next = 0; const Index extent : wanted.shape) {
      if (extent == dynamic) ++next;
      extents.push_back(
          extent == dynamic
              ? w.expand(w.extent(w.in[static_cast<std::size_t>(next)], wanted.axes[next - 1]), 0)
              : w.integers({extent}));
    }
    return w.op("BroadcastTo", {w.in[0], w.concat(extents, 0)});
  });
  table.add("SegmentsOutline", [](const Writer& w) {
    const int axis = only_axis(w, 1);
    const Written extents = w.shape_of(w.in[1]);
    const Written before = w.slice(extents, {{0}, {axis}, {1}});
    const Written after = w.slice(extents, {{axis + w.shape(2).size()}, {Slicing::open_end}, {1}});
    return w.op("BroadcastTo", {w.in[0], w.concat({before, w.shape_of(w.in[3]), after}, 0)});
  });
  table.add("Stretch",
            [](const Writer& w) { return w.op("BroadcastTo", {w.in[0], w.integers(*w.node.shape)}); });
  table.add("BroadcastTo Holding",
            [](const Writer& w) { return w.op("BroadcastTo", {w.in[0], w.shape_of(w.in[1])}); });
  table.add("BroadcastAcross", [](const Writer& w) {
    Dims kept = Dims::filled(w.shape().size(), 1), added = Dims::filled(kept.size(), 0);
    std::swap(kept[only_axis(w)], added[only_axis(w)]);
    const Written other =
        w.op("AddV2", {w.op("Mul", {w.shape_of(w.in[1]), w.integers(kept)}), w.integers(added)});
    return w.op("BroadcastTo", {w.in[0], w.op("BroadcastArgs", {w.shape_of(w.in[0]), other})});
  });
  table.add("Positions", [](const Writer& w) {
    const Written all = count_to(w, w.op("Size", w.in, {}, DType::int32));
    return w.op("Reshape", {w.cast(all, DType::int64), w.shape_of(w.in[0])});
  });
  table.add("PositionsAlong", [](const Writer& w) {
    Dims shape = Dims::filled(w.shape().size(), 1);
    shape[only_axis(w)] = -1;
    return w.reshape(w.cast(count_to(w, w.extent(w.in[0], w.axis())), DType::int64), shape);
  });
}

/// One axis of a padded array, as indices into the operand's.
inline Written extended_indices(const Writer& w, const Written& extent, Index before, Index after,
                                PadMode mode) {
  const auto plus = [&](const Written& x, Index number) { return w.op("AddV2", {x, w.integer(number)}); };
  const Written place = plus(count_to(w, plus(extent, before + after)), -before);
  if (mode == PadMode::wrap) return w.op("FloorMod", {place, extent});
  if (mode == PadMode::edge)
    return w.op("Minimum", {w.op("Maximum", {place, w.integer(0)}), plus(extent, -1)});
  const Written round_trip = plus(w.times(extent, 2), mode == PadMode::reflect ? -2 : -1);
  const Written period =
      mode == PadMode::reflect ? w.op("Maximum", {round_trip, w.integer(1)}) : plus(round_trip, 1);
  const Written phase = w.op("FloorMod", {place, period});
  return w.op("Minimum", {phase, w.op("Sub", {round_trip, phase})});
}

WEFT_SHARED inline void add_rearranging_exporters(Exporters& table) {
  table.add("Flip", [](const Writer& w) { return w.op("ReverseV2", {w.in[0], listed_axes(w)}); });
  table.add("MoveAxis", [](const Writer& w) {
    return w.transpose(w.in[0], w.attributes<AxisMove>().order(w.shape().size()).axes);
  });
  table.add("Roll", [](const Writer& w) {
    const Written along = listed_axes(w);
    return w.op("Roll", {w.in[0], w.op("BroadcastTo", {w.in[1], w.shape_of(along)}), along},
                {{"Tshift", type_attr(DType::int64)}, {"Taxis", type_attr(DType::int32)}});
  });
  table.add("TrimFirst TrimLast", [](const Writer& w) {
    Slicing by;
    while (by.step.size() < only_axis(w)) by.add(weft::range());
    by.add(w.node.op == "TrimFirst" ? weft::range(1) : weft::range(0, -1));
    return w.slice(w.in[0], by);
  });
  table.add("Repeat", [](const Writer& w) {
    const Index count = w.attributes<Repetition>().number;
    const Written places = count_to(w, w.op("Mul", {w.extent(w.in[0], w.axis()), w.integer(count)}));
    return w.gather(w.in[0], w.op("FloorDiv", {places, w.integer(greater(count, 1))}), w.axis());
  });
  // MirrorPad would refuse a margin that is wider than the array.
  table.add("Extend", [](const Writer& w) {
    const auto by = w.attributes<Extension>();
    Written x = w.in[0];
    by.for_each_padded_axis([&](int axis, Index before, Index after) {
      x = w.gather(x, extended_indices(w, w.extent(x, axis), before, after, by.mode), axis);
    });
    return x;
  });
  table.add("Diagonal Diag", [](const Writer& w) {
    const Written offset = w.integer(w.attributes<WhichDiagonal>().offset), zero = w.number(w.node.dtype, 0);
    if (w.node.op == "Diagonal" || w.shape().size() == 2)
      return w.op("MatrixDiagPartV3", {w.in[0], offset, zero});
    return w.op("MatrixDiagV3", {w.in[0], offset, w.integer(-1), w.integer(-1), zero});
  });
}

/// TensorFlow scatters along the first axis alone.
inline Written write_scatter(const Writer& w, std::string_view kind, const Written& whole) {
  const int axis = only_axis(w, 2), rank = w.shape(2).size(), index_rank = w.shape(1).size();
  Dims picks_first;
  for (int each = 0; each < index_rank; ++each) picks_first.push_back(axis + each);
  for (int each = 0; each < rank - 1; ++each) picks_first.push_back(each < axis ? each : each + index_rank);
  const auto moved = [&](const Written& x, const Dims& order) {
    return axis == 0 ? x : w.transpose(x, order);
  };
  const Written indices = w.expand(index_rank == 0 ? w.expand(w.in[1], 0) : w.in[1], -1);
  const Written updates = index_rank == 0 ? w.expand(w.in[0], 0) : moved(w.in[0], picks_first);
  return moved(w.op(kind, {moved(whole, order_moving(rank, axis, 0)), indices, updates},
                    {{"Tindices", type_attr(indices.dtype)}}),
               order_moving(rank, 0, axis));
}

WEFT_SHARED inline void add_sorting_exporters(Exporters& table) {
  table.add("ScatterAdd", [](const Writer& w) {
    return write_scatter(w, "TensorScatterAdd",
                         w.op("BroadcastTo", {w.number(w.node.dtype, 0), w.shape_of(w.in[2])}));
  });
  table.add("Scatter", [](const Writer& w) { return write_scatter(w, "TensorScatterUpdate", w.in[2]); });
  table.add("Cumprod", [](const Writer& w) { return w.op("Cumprod", {w.in[0], w.integer(w.axis())}); });
  table.add("Sort ArgSort", [](const Writer& w) {
    const DType dtype = w.in[0].dtype;
    const auto ordered = [&](const Written& x) {
      if (w.attributes<Ordering>().descending) return x;
      return is_floating(dtype) ? w.op("Neg", {x}) : w.op("Sub", {w.number(dtype, -1), x});
    };
    const Dims order = selected_axis_last(w);
    const Written top = w.op("TopKV2", {ordered(w.transpose(w.in[0], order)), w.extent(w.in[0], w.axis())});
    return w.transpose(
        w.node.op == "Sort" ? ordered(top) : w.cast(w.result(top, 1, DType::int32), DType::int64), order);
  });
  table.add("SearchSorted", [](const Writer& w) {
    const bool is_left = w.attributes<SearchSorted::Attributes>().side == Side::left;
    const Written found =
        w.op(is_left ? "LowerBound" : "UpperBound", {w.expand(w.in[0], 0), w.reshape(w.in[1], {1, -1})},
             {{"out_type", type_attr(DType::int64)}}, DType::int64);
    return w.op("Reshape", {found, w.shape_of(w.in[1])});
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
