#pragma once

#include <weft/interchange/onnx/export/writer.hpp>
#include <weft/ops/loops/outlines.hpp>

// ONNX's spelling of the ops that keep every element: reshapes, transposes and broadcasts.
namespace weft::detail::onnx_export {

WEFT_SHARED inline Term write_reshape(const Writer& w) {
  const Dims wanted = w.attributes<Reshape::Attributes>().shape;
  Sizes sizes;
  for (int axis = 0; axis < wanted.size(); ++axis) {
    const Index known = w.result_shape()[axis];
    sizes.push_back(known == dynamic && wanted[axis] == same_extent ? extent(w.in[0], axis)
                                                                    : size_like(w.in[0], known));
  }
  return reshape(w.in[0], sizes);
}

/// `order` gives the node's own, and its gradient has the inverse.
inline Term permuted(const Writer& w, const Permutation& order) {
  Dims axes;
  while (axes.size() < w.in[0].rank()) axes.push_back(axes.size());
  const bool is_inverse = w.node.op.ends_with("Gradient");
  return transpose(
      w.in[0], is_inverse ? Transpose<true>::permuted(order, axes) : Transpose<false>::permuted(order, axes));
}

/// With axes of extent 1 from `first` on, up to the result's rank.
inline Term with_ones_at(const Writer& w, int first) {
  Dims added;
  while (w.in[0].rank() + added.size() < w.result_shape().size()) added.push_back(first + added.size());
  return unsqueeze(w.in[0], added);
}

WEFT_SHARED inline void add_view_exporters(Exporters& table) {
  table.add("Reshape", write_reshape);
  table.add("ReshapeLike", [](const Writer& w) {
    return are_twins(w.in[0], w.in[1]) ? w.in[0] : reshape_like(w.in[0], w.in[1]);
  });
  table.add("Flatten", [](const Writer& w) { return w.in[0].rank() == 2 ? w.in[0] : w.as("Flatten", w.in); });
  table.add("Squeeze", [](const Writer& w) { return squeeze(w.in[0], w.axes_in()); });
  table.add("ExpandDims", [](const Writer& w) { return unsqueeze(w.in[0], w.attributes<Axes>().axis); });
  table.add("AlongAxis", [](const Writer& w) { return laid_along(w.in[0], w.axis_in(1), w.in[1].rank()); });
  table.add("AlongChannels", [](const Writer& w) {
    const int rank = w.in[1].rank();
    return laid_along(w.in[0], w.attributes<ConvolutionOptions>().layout == Layout::nchw ? 1 : rank - 1,
                      rank);
  });
  table.add("AlignItems", [](const Writer& w) { return with_ones_at(w, 1); });
  table.add("AlignLeading", [](const Writer& w) { return with_ones_at(w, w.in[0].rank()); });
  table.add("JoinGroups", [](const Writer& w) {
    const Term& x = w.in[0];
    const auto groups = w.attributes<AxisGroups>();
    const int end = groups.end(x.rank());
    const Sizes matrix{product(w.draft, sizes_of(x, groups.batch, end)), product(w.draft, sizes_of(x, end))};
    return reshape(x, joined({sizes_of(x, 0, groups.batch), matrix}));
  });
  table.add("PartGroups", [](const Writer& w) {
    const auto groups = w.attributes<AxisGroups>();
    const int end = groups.end(w.in[1].rank());
    return reshape(w.in[0], joined({sizes_of(w.in[0], 0, groups.batch), sizes_of(w.in[1], groups.batch, end),
                                    sizes_of(w.in[2], groups.batch + w.in[1].rank() - end)}));
  });

  table.add("Transpose TransposeGradient",
            [](const Writer& w) { return permuted(w, w.attributes<Permutation>()); });
  table.add("MoveAxis MoveAxisGradient",
            [](const Writer& w) { return permuted(w, w.attributes<AxisMove>().order(w.in[0].rank())); });
  // A Graph that knows the rank makes any other grouping a Transpose.
  table.add("GroupAxes GroupAxesGradient", [](const Writer& w) {
    return permuted(w, GroupAxes<Moving::equals_to_end>::order(w.attributes<Axes>(), w.in[0].rank()));
  });
  table.add("Flip", [](const Writer& w) { return flip(w.in[0], w.axes_in()); });

  table.add("BroadcastLike BroadcastTo Seed Holding",
            [](const Writer& w) { return expand_like(w.in[0], w.in[1]); });
  table.add("Stretch", [](const Writer& w) {
    return expand_to(w.in[0], w.draft.integers(listed(w.result_shape())), w.result_shape());
  });
  table.add("BroadcastAcross", [](const Writer& w) {
    Sizes sizes = sizes_of(w.in[1]);
    sizes.begin()[w.axis_in()] = size_like(w.in[0], 1);
    return expand(w.in[0], sizes);
  });
}

}  // namespace weft::detail::onnx_export
