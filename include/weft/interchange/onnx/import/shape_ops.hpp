#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <weft/interchange/onnx/import/node_use.hpp>

// Ops that reshape, cut, join and pad.
namespace weft::detail::inline WEFT_ISA::from_onnx {

inline Slicing whole_axes(int count) {
  Slicing whole;
  while (whole.step.size() < count) whole.add(range());
  return whole;
}

inline Slicing slicing_of(const NodeUse& op) {
  const std::vector<Index> starts = op.listed("starts", 1);
  const std::vector<Index> ends = op.listed("ends", 2);
  const std::vector<Index> steps = op.has(4) ? op.integers(4) : std::vector<Index>(starts.size(), 1);
  Dims along = op.listed("axes", 3);
  if (along.empty()) along = axes_between(0, static_cast<int>(lesser(std::ssize(starts), max_rank + 1)));
  op.expect(
      ends.size() == starts.size() && steps.size() == starts.size() && along.size() == std::ssize(starts),
      "starts, ends, axes and steps must be equally long");
  resolve_axes(op.node.op, along, op.rank());
  const auto within = [](Index bound) { return std::clamp(bound, -Slicing::open_end, Slicing::open_end); };
  Slicing by = whole_axes(op.rank());
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis = resolve_axis(op.node.op, along[static_cast<int>(i)], op.rank());
    op.expect(steps[i] != 0, "a step is 0");
    // Unlike Python's, a backward slice from before the start has the first element.
    by.begin[axis] = steps[i] < 0 && starts[i] < -op.extent(0, axis) ? 0 : within(starts[i]);
    // Exporters write the greatest integer for an open end, whichever way the slice goes.
    const bool is_open = ends[i] == (std::numeric_limits<Index>::max)() ||
                         ends[i] == (std::numeric_limits<std::int32_t>::max)();
    by.end[axis] = within(is_open && steps[i] < 0 ? -Slicing::open_end : ends[i]);
    by.step[axis] = within(steps[i]);
  }
  return by;
}

/// Consecutive parts of an axis.
Values parts_along(const auto& op, int axis, const std::vector<Index>& sizes) {
  Values parts;
  Index first = 0;
  for (const Index size : sizes) {
    op.expect(size >= 0 && size <= op.extent(0, axis), "a part cannot have the size ", size);
    parts.push_back(sliced_along(op[0], axis, range(first, first + size)));
    first += size;
  }
  op.expect(first == op.extent(0, axis), "the parts add up to ", first, ", not to ", op.extent(0, axis));
  return parts;
}

/// `count` sizes that add up to `extent`, all as near to `size` as they can be, from the first on.
inline std::vector<Index> equal_sizes(Index extent, Index size, Index count) {
  std::vector<Index> sizes;
  for (Index part = 0; part < count; ++part)
    sizes.push_back(std::clamp<Index>(extent - part * size, 0, size));
  return sizes;
}

/// Negative widths are cut off, and become 0.
auto cropped(auto x, PadOptions& widths) {
  const Shape shape = NodeUse::partial_shape(x);
  Slicing kept = whole_axes(shape.size());
  bool crops = false;
  for (int axis = 0; axis < shape.size(); ++axis) {
    crops = crops || widths.before[axis] < 0 || widths.after[axis] < 0;
    if (shape[axis] != dynamic &&
        shape[axis] + lesser(widths.before[axis], 0) + lesser(widths.after[axis], 0) < 0)
      fail<ShapeError>("it cuts more off axis ", axis, " than shape ", shape, " has");
    if (widths.before[axis] < 0) kept.begin[axis] = -std::exchange(widths.before[axis], 0);
    if (widths.after[axis] < 0) kept.end[axis] = std::exchange(widths.after[axis], 0);
  }
  return crops ? sliced(x, kept) : x;
}

inline bool adds_nothing(const PadOptions& widths) {
  return widths.before == widths.after && widths.before == Dims::filled(widths.before.size(), 0);
}

auto padded_or_cropped(auto x, PadOptions widths) {
  x = cropped(x, widths);
  return adds_nothing(widths) ? x : pad(x, widths);
}

auto padded(const auto& op) {
  const std::vector<Index> pads = op.listed("pads", 1);
  const Dims along = op.has(3) ? op.dims(3) : axes_between(0, op.rank());
  op.expect(std::ssize(pads) == 2 * Index{along.size()}, "pads must be two numbers for each of ",
            along.size(), " axes");
  PadOptions widths{Dims::filled(op.rank(), 0), Dims::filled(op.rank(), 0), op.real("value", 0)};
  for (std::size_t i = 0; const Index given : along) {
    const int axis = resolve_axis(op.node.op, given, op.rank());
    widths.before[axis] = op.bounded(pads[i]);
    widths.after[axis] = op.bounded(pads[pads.size() / 2 + i++]);
  }
  const std::string_view mode = op.choice("mode", "constant reflect edge wrap");
  const auto x = cropped(op[0], widths);
  if (adds_nothing(widths)) return x;
  if (mode != "constant")
    return pad(x, widths,
               mode == "reflect" ? PadMode::reflect
               : mode == "edge"  ? PadMode::edge
                                 : PadMode::wrap);
  if (!op.has(2) || op.shape(2) == Shape{0}) return pad(x, widths);
  const std::optional<double> value = op.constant_number(2);
  if (value && (is_floating(x.dtype()) || std::abs(*value) < 0x1p53))
    return pad(x, {widths.before, widths.after, *value});
  const auto is_inside = pad(spread(op, op.number(DType::boolean, true), op.shape_of(x)), widths);
  return where(is_inside, pad(x, widths), as_scalar(op[2]));
}

WEFT_SHARED inline void add_shape_ops(Converters& table) {
  add<"Shape">(table, [](auto& op) {
    const auto bound = [&](Index given) {
      return std::clamp<Index>(given < 0 ? given + op.rank() : given, 0, op.rank());
    };
    const Index first = bound(op.integer("start", 0));
    const Index count = greater(bound(op.integer("end", op.rank())) - first, 0);
    return op.table(DType::int64, {count}, [&](Index at) { return op.extent(0, first + at); });
  });
  add<"Size">(table, [](auto& op) { return op.number(DType::int64, element_count(op.shape())); });
  add<"Reshape">(table, [](auto& op) {
    Shape shape = op.dims(1);
    if (!op.flag("allowzero")) std::ranges::replace(shape, 0, same_extent);
    return reshape(op[0], shape);
  });
  add<"Flatten">(table, [](auto& op) {
    const Index given = op.integer("axis", 1);
    const int axis = given == op.rank() ? op.rank() : op.axis(1);
    const Shape shape = op.partial_shape(op[0]);
    return reshape(op[0], Shape{element_count(extents_between(shape, 0, axis)),
                                element_count(extents_between(shape, axis, shape.size()))});
  });
  add<"Squeeze">(table, [](auto& op) {
    Dims along = op.listed("axes", 1);
    for (int axis = 0, end = along.empty() ? op.rank() : 0; axis < end; ++axis) {
      if (op.extent(0, axis) == 1) along.push_back(axis);
    }
    return along.empty() ? op[0] : squeeze(op[0], axes(along));
  });
  add<"Unsqueeze">(table, [](auto& op) { return expand_dims(op[0], axes(Dims(op.listed("axes", 1)))); });
  add<"Transpose">(table, [](auto& op) {
    Dims order = op.list("perm");
    for (int axis = order.empty() ? op.rank() : 0; axis > 0; --axis) order.push_back(axis - 1);
    return transpose(op[0], order);
  });
  add<"Expand">(table, [](auto& op) {
    const Shape wanted = op.extents(1);
    const Shape given = op.partial_shape(op[0]);
    return is_known(given) && weft::broadcast_shapes({given, wanted}) == given ? op[0]
                                                                               : spread(op, op[0], wanted);
  });
  add<"Tile">(table, [](auto& op) {
    op.expect(op.extents(1).size() == op.rank(), "repeats must have a number for each of ", op.rank(),
              " axes");
    return tile(op[0], op.extents(1));
  });

  add<"Slice">(table, [](auto& op) { return sliced(op[0], slicing_of(op)); });
  add<"Split">(table, [](auto& op) {
    const int axis = op.axis(0);
    const auto count = std::ssize(op.node.outputs);
    op.expect(count > 0 && op.integer("num_outputs", count) == count,
              "num_outputs must be the number of its results");
    std::vector<Index> sizes = op.listed("split", 1);
    if (sizes.empty()) sizes = equal_sizes(op.extent(0, axis), ceil_div(op.extent(0, axis), count), count);
    op.expect(std::ssize(sizes) == count, "it has ", count, " results, but ", sizes.size(), " sizes");
    return parts_along(op, axis, sizes);
  });
  add<"Concat">(table, [](auto& op) {
    // Exporters join empty arrays of any shape to others.
    std::vector<decltype(op[0])> parts = op.all();
    std::erase_if(parts, [&](Value part) { return element_count(op.partial_shape(part)) == 0; });
    const auto along = axes(op.integer("axis"));
    if (parts.empty()) parts = op.all();
    return parts.size() == 1 ? parts[0] : concat(along, parts);
  });
  add<"Pad">(table, [](auto& op) { return padded(op); });
  add<"CenterCropPad">(table, [](auto& op) {
    const Shape wanted = op.extents(1);
    const Dims along = op.has("axes") ? op.list("axes") : axes_between(0, op.rank());
    op.expect(wanted.size() == along.size(), "shape must have a number for each of ", along.size(), " axes");
    PadOptions widths{Dims::filled(op.rank(), 0), Dims::filled(op.rank(), 0)};
    for (int i = 0; i < along.size(); ++i) {
      const int axis = resolve_axis(op.node.op, along[i], op.rank());
      const Index growth = wanted[i] - op.extent(0, axis);
      widths.before[axis] = growth / 2;
      widths.after[axis] = growth - growth / 2;
    }
    return padded_or_cropped(op[0], widths);
  });

  add<"DepthToSpace">(table, [](auto& op) {
    const Shape in = op.shape_of(op.of_rank(0, 4));
    const Index side = op.positive("blocksize");
    const Index channels = in[1] / side / side;
    const auto blocks = op.choice("mode", "DCR CRD") == "DCR"
                            ? transpose(reshape(op[0], Shape{in[0], side, side, channels, in[2], in[3]}),
                                        Dims{0, 3, 4, 1, 5, 2})
                            : transpose(reshape(op[0], Shape{in[0], channels, side, side, in[2], in[3]}),
                                        Dims{0, 1, 4, 2, 5, 3});
    return reshape(blocks, Shape{in[0], channels, in[2] * side, in[3] * side});
  });
  add<"SpaceToDepth">(table, [](auto& op) {
    const Shape in = op.shape_of(op.of_rank(0, 4));
    const Index side = op.positive("blocksize");
    const auto blocks = reshape(op[0], Shape{in[0], in[1], in[2] / side, side, in[3] / side, side});
    return reshape(transpose(blocks, Dims{0, 3, 5, 1, 2, 4}),
                   Shape{in[0], in[1] * side * side, in[2] / side, in[3] / side});
  });
  add<"Trilu">(table, [](auto& op) {
    const auto offset = op.has(1) ? as_scalar(op[1]) : op.number(DType::int64, 0);
    return op.flag("upper", true) ? triu(op[0], offset) : tril(op[0], offset);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
