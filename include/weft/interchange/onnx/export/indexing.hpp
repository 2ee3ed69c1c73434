#pragma once

#include <numbers>

#include <weft/interchange/onnx/export/writer.hpp>

// ONNX's spelling of the ops that pick, scatter, repeat and sort.
namespace weft::detail::onnx_export {

inline Term zeros_like(const Term& like, DType dtype) {
  return filled(like.draft->number(dtype, 0), sizes_of(like));
}

/// Puts `updates` where a gather along `axis` of `x` would take them from.
WEFT_SHARED inline Term scatter(const Term& x, const Term& indices, const Term& updates, int axis,
                                const char* reduction) {
  Sizes sizes = sizes_of(x);
  sizes.begin()[axis] = count_of(indices);
  const Term places = expand(laid_along(flat(indices), axis, x.rank()), sizes);
  return put_along(x, places, reshape(updates, sizes), axis, reduction);
}

/// With a last axis of extent 1.
inline Term label_column(const Term& labels, const Term& logits) {
  return labels.rank() < logits.rank() ? unsqueeze(labels, {-1}) : labels;
}

/// One axis of a padded array, as indices into the operand's.
WEFT_SHARED inline Term extended_indices(const Term& size, Index before, Index after, PadMode mode) {
  const Term place = count_to(size + (before + after)) - before;
  if (mode == PadMode::wrap) return modulo(place, size);
  if (mode == PadMode::edge) return minimum(maximum(place, 0), size - 1);
  const Term round_trip = 2 * size - (mode == PadMode::reflect ? 2 : 1);
  const Term phase = modulo(place, mode == PadMode::reflect ? maximum(round_trip, 1) : round_trip + 1);
  return minimum(phase, round_trip - phase);
}

/// ONNX's Pad has no symmetric mode, and runtimes refuse a margin that is as wide as the array.
WEFT_SHARED inline Term write_extend(const Writer& w) {
  const auto by = w.attributes<Extension>();
  Term x = w.in[0];
  bool fits = by.mode != PadMode::symmetric;
  by.for_each_padded_axis([&](int axis, Index before, Index after) {
    fits = fits && (by.mode == PadMode::edge || greater(before, after) < x.shape()[axis]);
  });
  if (fits)
    return pad(x, margins_of(x, by.before), margins_of(x, by.after), 0,
               std::string(name_of(by.mode)).c_str());
  by.for_each_padded_axis([&](int axis, Index before, Index after) {
    x = gather(x, extended_indices(extent(x, axis), before, after, by.mode), axis);
  });
  return x;
}

WEFT_SHARED inline Term write_extend_gradient(const Writer& w) {
  const auto by = w.attributes<Extension>();
  Term g = w.in[0];
  by.for_each_padded_axis([&](int axis, Index before, Index after) {
    Sizes sizes = sizes_of(g);
    const Term size = sizes.begin()[axis] = extent(w.in[1], axis);
    g = scatter(filled(number_like(g, 0), sizes), extended_indices(size, before, after, by.mode), g, axis,
                "add");
  });
  return g;
}

/// Parts an axis into two of these sizes, and sums over one of them.
inline Term sum_of_copies(const Term& x, int axis, const Sizes& parts, int summed) {
  return reduce("ReduceSum", reshape(x, joined({sizes_of(x, 0, axis), parts, sizes_of(x, axis + 1)})),
                {axis + summed}, false);
}

WEFT_SHARED inline Term write_tile_gradient(const Writer& w) {
  const auto repeats = w.attributes<Repeats>();
  Term g = w.in[0];
  for (int axis = 0, lead = g.rank() - w.in[1].rank(); axis < g.rank(); ++axis) {
    const Index count = repeats.along(axis, g.rank());
    if (count != 1)
      g = sum_of_copies(
          g, axis, {size_like(g, count), axis < lead ? size_like(g, 1) : extent(w.in[1], axis - lead)}, 0);
  }
  return reshape_like(g, w.in[1]);
}

/// A binary search, for all values at once. NaN is greater than any number.
WEFT_SHARED inline Term write_search(const Writer& w) {
  const Term& values = w.in[1];
  const Term size = extent(w.in[0], 0);
  const Term rounds =
      cast(elementwise("Ceil", {log(cast(size + 1, DType::float64)) / std::numbers::ln2}), DType::int64);
  const auto is_less = [](const Term& a, const Term& b) {
    return is_floating(a.dtype) ? (a < b) | (is_nan(b) & !is_nan(a)) : a < b;
  };
  const bool is_left = w.attributes<SearchSorted::Attributes>().side == Side::left;
  const Term none = zeros_like(values, DType::int64);
  return repeat(rounds, {none, none + as_scalar(size)}, [&](const Term& /*done*/, const Terms& bounds) {
    const Term middle = minimum((bounds[0] + bounds[1]) / 2, as_scalar(size - 1));
    const Term found = gather(w.in[0], middle, 0);
    const Term is_above = is_left ? is_less(found, values) : !is_less(values, found);
    return Turn{{where(is_above, middle + 1, bounds[0]), where(is_above, bounds[1], middle)}};
  })[0];
}

WEFT_SHARED inline void add_indexing_exporters(Exporters& table) {
  table.add("Gather", [](const Writer& w) { return gather(w.in[0], w.in[1], w.axis()); });
  table.add("GatherGradient ScatterAdd", [](const Writer& w) {
    return scatter(zeros_like(w.in[2], w.node.dtype), w.in[1], w.in[0], w.axis_in(2), "add");
  });
  table.add("Scatter",
            [](const Writer& w) { return scatter(w.in[2], w.in[1], w.in[0], w.axis_in(2), "none"); });
  table.add("TakeAlong", [](const Writer& w) { return take_along(w.in[0], w.in[1], w.axis()); });
  table.add("TakeAlongGradient", [](const Writer& w) {
    return put_along(zeros_like(w.in[2], w.node.dtype), w.in[1], w.in[0], w.axis(), "add");
  });
  table.add("PutAlong",
            [](const Writer& w) { return put_along(w.in[2], w.in[1], w.in[0], w.axis(), "none"); });
  table.add("PickLabel", [](const Writer& w) {
    return squeeze(take_along(w.in[0], label_column(w.in[1], w.in[0]), -1), {-1});
  });
  table.add("PickLabelGradient", [](const Writer& w) {
    return put_along(zeros_like(w.in[2], w.node.dtype), label_column(w.in[1], w.in[2]),
                     unsqueeze(w.in[0], {-1}), -1, "add");
  });
  // ONNX's own would count a negative index from the end.
  table.add("OneHot", [](const Writer& w) {
    const auto hot = w.attributes<OneHotOptions>();
    const Term indices = unsqueeze(cast(w.in[0], DType::int64), {hot.axis});
    const Term places =
        laid_along(count_to(size_like(indices, hot.depth)), axis_of(indices, hot.axis), indices.rank());
    return where(equal(indices, places), w.draft.number(w.node.dtype, hot.on_value), hot.off_value);
  });

  table.add("Roll", [](const Writer& w) {
    Term x = w.in[0];
    for (const Index axis : w.axes_in()) {
      const Term size = extent(x, axis);
      x = gather(x, modulo(count_to(size) - cast(w.in[1], DType::int64), maximum(size, 1)), axis);
    }
    return x;
  });
  table.add("Extend", write_extend);
  table.add("ExtendGradient", write_extend_gradient);
  table.add("Tile", [](const Writer& w) {
    const int rank = w.result_shape().size();
    Integers counts;
    for (int axis = 0; axis < rank; ++axis) counts.push_back(w.attributes<Repeats>().along(axis, rank));
    return w.as("Tile", {unsqueeze(w.in[0], listed(AxisSet{(1U << (rank - w.in[0].rank())) - 1})),
                         w.draft.integers(counts)});
  });
  table.add("TileGradient", write_tile_gradient);
  table.add("Repeat", [](const Writer& w) {
    const Index count = w.attributes<Repetition>().number;
    return gather(w.in[0], count_to(extent(w.in[0], w.axis()) * count) / greater(count, 1), w.axis());
  });
  table.add("RepeatGradient", [](const Writer& w) {
    return sum_of_copies(w.in[0], w.axis_in(),
                         {extent(w.in[1], w.axis()), size_like(w.in[0], w.attributes<Repetition>().number)},
                         1);
  });

  table.add("Sort ArgSort", [](const Writer& w) {
    return top(w.in[0], extent(w.in[0], w.axis()), w.axis(),
               w.attributes<Ordering>().descending)[w.node.op == "Sort" ? 0 : 1];
  });
  const auto write_top = [](const Writer& w) {
    const Term count = size_like(w.in[0], w.attributes<Selection>().number);
    return top(w.in[0], count, w.axis(), true)[w.node.parts ? w.node.result : 1];
  };
  table.add("TopIndices", write_top);
  table.add("top_k", write_top,
            [](const GraphBuilder& /*graph*/, int /*node*/, const List<int>& /*readers*/) { return true; });
  table.add("SearchSorted", write_search);
}

}  // namespace weft::detail::onnx_export
