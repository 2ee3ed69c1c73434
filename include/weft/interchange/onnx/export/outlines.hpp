#pragma once

#include <weft/interchange/onnx/export/writer.hpp>
#include <weft/ops/loops/outlines.hpp>

// Operands that are there for their shapes, and the positions in them. An outline's readers take its sizes,
// so the array itself stays out of the file.
namespace weft::detail::onnx_export {

inline Term outline_with(const Writer& w, Sizes sizes) {
  for (int axis = 0; Term & size : sizes) {
    if (const Index known = w.result_shape()[axis++]; known != dynamic) size = size_like(size, known);
  }
  return filled(w.draft.number(w.node.dtype, 0), sizes);
}

WEFT_SHARED inline void add_outline_exporters(Exporters& table) {
  table.add("Outline", [](const Writer& w) {
    const auto wanted = w.attributes<Outline::Attributes>();
    Sizes sizes;
    for (int followed = 0; const Index each : wanted.shape) {
      if (each == dynamic) ++followed;
      sizes.push_back(each == dynamic ? extent(w.in.begin()[followed], wanted.axes[followed - 1])
                                      : w.draft.integers({each}));
    }
    return outline_with(w, sizes);
  });
  table.add("SegmentsOutline", [](const Writer& w) {
    const int axis = w.axis_in(1);
    return outline_with(
        w, joined({sizes_of(w.in[1], 0, axis), sizes_of(w.in[3]), sizes_of(w.in[1], axis + w.in[2].rank())}));
  });
  table.add("Turns", [](const Writer& w) { return outline_with(w, {extent(w.in[0], 0)}); });
  table.add("ItemOutline", [](const Writer& w) { return outline_with(w, sizes_of(w.in[0], 1)); });
  table.add("JoinedOutline",
            [](const Writer& w) { return outline_with(w, joined({sizes_of(w.in[0]), sizes_of(w.in[1])})); });
  table.add("RoundsOutline", [](const Writer& w) {
    const Term turns = extent(w.in[0], 0);
    const Term length = maximum(cast(sqrt(cast(turns, DType::float64)), DType::int64), 1);
    return outline_with(w, {(turns + length - 1) / length, length});
  });
  table.add("Directions", [](const Writer& w) {
    const Term count = count_of(w.in[0]);
    if (w.in.size() == 1) return outline_with(w, {count});
    Term inputs = size_like(count, 0);
    for (std::size_t at = 2; at < w.in.size(); ++at) inputs = inputs + count_of(w.in[at]);
    const Term is_forward = inputs <= count_of(w.in[1]);
    return outline_with(
        w, {where(w.attributes<Directions::Attributes>().forward ? is_forward : !is_forward, count, 0)});
  });
  table.add("Positions", [](const Writer& w) { return positions_in(w.draft, sizes_of(w.in[0])); });
  table.add("PositionsAlong", [](const Writer& w) {
    return laid_along(count_to(extent(w.in[0], w.axis())), w.axis_in(), w.in[0].rank());
  });
}

}  // namespace weft::detail::onnx_export
