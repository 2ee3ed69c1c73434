#pragma once

#include <span>

#include <weft/interchange/onnx/export/writer.hpp>

// ONNX's spelling of the views that leave elements out, and of their gradients.
namespace weft::detail::onnx_export {

/// What a view shows along one axis.
struct Band {
  int axis;
  Term first;
  Term length;
};

/// `in` are the operands of the view itself.
using BandOf = Band (*)(const Writer& w, std::span<const Term> in);

inline Band concat_part(const Writer& w, std::span<const Term> in) {
  const int axis = axis_of(in[0], w.axis());
  Term first = size_like(in[0], 0);
  for (const Term& earlier : in.subspan(1, in.size() - 2)) first = first + extent(earlier, axis);
  return {axis, first, extent(in.back(), axis)};
}

/// A part is its op's variant, which shows only in the op's identity.
inline Index part_of_split(const Writer& w) {
  const auto id_for = [&](Index part) {
    auto id = static_cast<Hash>(part);
    for (const char letter : w.node.op) id = mix(id, static_cast<Hash>(letter));
    return id;
  };
  Index part = w.attributes<Splitting>().parts - 1;
  while (part > 0 && id_for(part) != w.node.info->id) --part;
  return part;
}

inline Band split_part(const Writer& w, std::span<const Term> in) {
  const auto by = w.attributes<Splitting>();
  const int axis = axis_of(in[0], by.axis[0]);
  const Index part = part_of_split(w);
  const Term even = extent(in[0], axis) / by.parts;
  if (by.sizes.empty()) return {axis, even * part, even};
  return {axis, size_like(even, std::accumulate(by.sizes.begin(), by.sizes.begin() + part, Index{0})),
          size_like(even, by.sizes.begin()[part])};
}

inline Band trimmed_part(const Writer& w, std::span<const Term> in) {
  const Term whole = extent(in[0], w.axis());
  const Term length = maximum(whole - 1, 0);
  return {axis_of(in[0], w.axis()), w.node.op.starts_with("TrimFirst") ? whole - length : size_like(whole, 0),
          length};
}

inline Band factor_rows(const Writer& w, std::span<const Term> in) {
  const auto which = w.attributes<WhichFactor>();
  const Term length = which.is_values ? size_like(in[0], 1) : extent(in[1], which.is_first ? -2 : -1);
  return {in[0].rank() - 2,
          which.is_first ? size_like(length, 0) : extent(in[0], -2) - length - which.rows_after, length};
}

/// `part`, with zeros around it up to the shape of `like`.
WEFT_SHARED inline Term put_back(const Term& part, const Term& like, const std::vector<Band>& bands) {
  Sizes before = margins_of(part, {});
  Sizes after = before;
  for (const auto& [axis, first, length] : bands) {
    before.begin()[axis] = first;
    after.begin()[axis] = extent(like, axis) - first - length;
  }
  return pad(part, before, after);
}

template <BandOf Find>
Term write_band(const Writer& w) {
  const Band shown = Find(w, w.in);
  return cut(w.in[0], shown.axis, shown.first, shown.length);
}

template <BandOf Find>
Term write_band_gradient(const Writer& w) {
  return put_back(w.in[0], w.in[1], {Find(w, std::span(w.in).subspan(1))});
}

/// Single indices are gathered, and the ranges are one Slice.
WEFT_SHARED inline Term sliced(Term x, const Slicing& by) {
  Integers begins, axes, steps;
  Sizes ends;
  Slicing ranges;
  for (int axis = 0; axis < by.step.size(); ++axis) {
    const bool is_cut = by.step[axis] != 0 && Slice::cut_axes(by, x.rank()).has(axis);
    ranges.add(is_cut ? range(by.begin[axis], by.end[axis], by.step[axis]) : range());
    if (!is_cut) continue;
    begins.push_back(by.begin[axis]);
    Term& end = ends.emplace_back(size_like(x, by.end[axis]));
    // Going backwards from before the axis gives nothing, where ONNX would start at the first element.
    if (by.step[axis] < 0 && by.begin[axis] < -greater(x.shape()[axis], 1))
      end = x.shape()[axis] == dynamic ? where(extent(x, axis) < -by.begin[axis], 0, end) : size_like(x, 0);
    axes.push_back(axis);
    steps.push_back(by.step[axis]);
  }
  Draft& draft = *x.draft;
  if (!axes.empty()) {
    x = call("Slice",
             {x, draft.integers(begins), as_vector(draft, ends), draft.integers(axes), draft.integers(steps)},
             Slice::shape(ranges, {&x.shape(), 1}));
  }
  for (int axis = by.step.size() - 1; axis >= 0; --axis) {
    if (by.step[axis] == 0) x = gather(x, draft.constant(Tensor(by.begin[axis])), axis);
  }
  return x;
}

/// A pad if the slice has no gaps. Otherwise slicing the positions tells where each element belongs.
WEFT_SHARED inline Term write_slice_gradient(const Writer& w) {
  const auto by = w.attributes<Slicing>();
  const Term& like = w.in[1];
  if (std::ranges::any_of(by.step, [](Index step) { return step != 0 && step != 1; }))
    return added_at(w.in[0], sliced(positions_in(w.draft, sizes_of(like)), by), sizes_of(like));
  Dims dropped;
  for (int axis = 0; axis < by.step.size(); ++axis) {
    if (by.step[axis] == 0) dropped.push_back(axis);
  }
  const Term part = unsqueeze(w.in[0], dropped);
  std::vector<Band> bands;
  for (const Index axis : listed(Slice::cut_axes(by, like.rank()))) {
    const Term whole = extent(like, axis);
    const Term begin = size_like(whole, by.begin.begin()[axis]);
    const Term first = by.begin.begin()[axis] < 0 ? maximum(whole + begin, 0) : minimum(begin, whole);
    bands.push_back({static_cast<int>(axis), first, extent(part, axis)});
  }
  return put_back(part, like, bands);
}

WEFT_SHARED inline Term write_split(const Writer& w) {
  const auto by = w.attributes<Splitting>();
  const int axis = axis_of(w.in[0], by.axis[0]);
  std::vector<ResultType> parts(static_cast<std::size_t>(by.parts), {w.node.dtype, w.result_shape()});
  for (int part = 0; part < by.sizes.size(); ++part) parts.begin()[part].shape[axis] = by.sizes[part];
  Step step{"Split", w.in, {{"axis", axis}}};
  if (by.sizes.empty()) {
    step.attributes.emplace_back("num_outputs", by.parts);
  } else {
    step.inputs.push_back(w.draft.integers(listed(by.sizes)));
  }
  return w.draft.add(std::move(step), parts).begin()[part_of_split(w)];
}

/// Every (columns + 1)th element of each matrix.
WEFT_SHARED inline Term diagonal(const Term& x, Index offset) {
  const Term rows = extent(x, -2);
  const Term columns = extent(x, -1);
  const Term length =
      maximum(offset < 0 ? minimum(rows + offset, columns) : minimum(rows, columns - offset), 0);
  const Term lines = reshape(x, joined({sizes_of(x, 0, x.rank() - 2), {rows * columns}}));
  return cut(lines, -1, offset < 0 ? columns * -offset : size_like(x, offset), length, columns + 1);
}

inline Term on_diagonal(const Term& values, Index offset, const Sizes& sizes) {
  return added_at(values, diagonal(positions_in(*values.draft, sizes), offset), sizes);
}

WEFT_SHARED inline void add_slicing_exporters(Exporters& table) {
  table.add("Slice", [](const Writer& w) { return sliced(w.in[0], w.attributes<Slicing>()); });
  table.add("SliceGradient", write_slice_gradient);
  table.add("Split", write_split);
  table.add("SplitGradient", write_band_gradient<split_part>);
  table.add("ConcatGradient", write_band<concat_part>);
  table.add("ConcatSecondGradient", write_band_gradient<concat_part>);
  table.add("TrimFirst TrimLast", write_band<trimmed_part>);
  table.add("TrimFirstGradient TrimLastGradient", write_band_gradient<trimmed_part>);
  table.add("FactorRows", write_band<factor_rows>);
  table.add("FactorRowsGradient", write_band_gradient<factor_rows>);
  table.add("PadGradient", [](const Writer& w) {
    const auto padding = w.attributes<PadOptions>();
    Slicing inside;
    for (int axis = 0; axis < w.in[0].rank(); ++axis) {
      const Index after = padding.after.empty() ? 0 : padding.after[axis];
      inside.add(
          range(padding.before.empty() ? 0 : padding.before[axis], after == 0 ? Slicing::open_end : -after));
    }
    return sliced(w.in[0], inside);
  });
  table.add("PadSecondGradient", [](const Writer& w) {
    const auto padding = w.attributes<PadOptions>();
    return w.pad(w.in[0], padding.before, padding.after, 0);
  });
  table.add("Diagonal Diag DiagonalGradient DiagGradient", [](const Writer& w) {
    const Term& x = w.in[0];
    const Index offset = w.attributes<WhichDiagonal>().offset;
    if (w.result_shape().size() < x.rank()) return diagonal(x, offset);
    return on_diagonal(
        x, offset, w.in.size() > 1 ? sizes_of(w.in[1]) : Sizes(2, extent(x, 0) + greater(offset, -offset)));
  });
  table.add(
      "tril triu",
      [](const Writer& w) {
        return w.as("Trilu", {w.in[0], cast(w.in[1], DType::int64)}, {{"upper", w.node.op == "triu"}});
      },
      [](const GraphBuilder& graph, int node, const List<int>& readers) {
        return keeps_floats(graph, node, readers) && graph[graph[node].inputs[1]].shape == Shape{};
      });
}

}  // namespace weft::detail::onnx_export
