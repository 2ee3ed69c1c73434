#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Ops that move pixels between space, depth and the batch, or resample them.
namespace weft::detail::inline WEFT_ISA::tensorflow {

inline bool has_channels_first(const NodeDefUse& op) {
  return op.choice("data_format", "NHWC NCHW") == "NCHW";
}

/// Calls `move(images, their shape, block_size)` with the first input as NHWC images.
Value move_blocks(const auto& op, auto move) {
  const Index size = op.integer("block_size");
  op.expect(size >= 2 && size < 1 << 20, "block_size is ", size);
  const auto x = has_channels_first(op) ? transpose(op.of_rank(0, 4), {0, 2, 3, 1}) : op.of_rank(0, 4);
  const auto moved = move(x, op.shape_of(x), size);
  return has_channels_first(op) ? transpose(moved, {0, 3, 1, 2}) : moved;
}

/// The block's extents, each with the paddings or crops of its axis.
struct Blocks {
  Dims size;
  Dims before;
  Dims after;

  explicit Blocks(const NodeDefUse& op) : size(op.dims(1)) {
    NodeDefUse::expect(size.size() < op.rank(0) && element_count(size) > 0, "the block shape ", size,
                       " does not suit the input");
    std::tie(before, after) = op.pairs(2, size.size());
    for (Dims* each : {&before, &after}) {
      each->insert(0, 0);
      while (each->size() < op.rank(0)) each->push_back(0);
    }
  }
};

/// Where each new pixel of an axis lies among the old ones, in TensorFlow's float arithmetic.
inline std::vector<float> sample_points(const NodeDefUse& op, int axis, float shift) {
  const Dims size = op.extents(1);
  const Index from = op.extent(0, axis);
  NodeDefUse::expect(size.size() == 2 && element_count(size) > 0 && size[axis - 1] <= 1 << 24 && from > 0,
                     "it cannot resize to ", size);
  const Index to = size[axis - 1];
  const Index lost = op.flag("align_corners") && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - lost) / static_cast<float>(to - lost);
  std::vector<float> points = op.buffer<float>(to);
  for (float place = 0; float& point : points) {
    const volatile float centre = (place + 0.5F) * scale;  // rounded before the shift
    point = op.flag("half_pixel_centers") ? centre - shift : place * scale;
    ++place;
  }
  return points;
}

Value pixels_at(const auto& op, Value x, int axis, const std::vector<float>& points,
                float (*rounded)(float)) {
  std::vector<Index> places;
  for (const float point : points)
    places.push_back(std::clamp<Index>(static_cast<Index>(rounded(point)), 0, op.extent(0, axis) - 1));
  return gather(x, op.indices(places), axes(axis));
}

WEFT_SHARED inline void add_image_ops(Converters& table) {
  // These two move one spatial axis at a time, which keeps the rank low.
  add<"SpaceToBatchND">(table, [](auto& op) {
    const Blocks blocks(op);
    auto x = pad(op[0], {blocks.before, blocks.after});
    Shape shape = op.shape_of(x);
    for (int axis = blocks.size.size(); axis > 0; --axis) {
      const Index size = blocks.size[axis - 1];
      if (shape[axis] % size != 0)
        fail<ShapeError>("the block ", blocks.size, " does not divide the padded shape ", shape);
      const AroundAxis parts(shape, axis);
      x = transpose(reshape(x, Shape{parts.outer, parts.length / size, size, parts.inner}), {2, 0, 1, 3});
      shape[0] *= size;
      shape[axis] /= size;
    }
    return reshape(x, shape);
  });
  add<"BatchToSpaceND">(table, [](auto& op) {
    const Blocks blocks(op);
    auto x = op[0];
    Shape shape = op.shape(0);
    if (shape[0] % element_count(blocks.size) != 0)
      fail<ShapeError>("the block ", blocks.size, " does not divide the batch of shape ", shape);
    Slicing crop;
    crop.add(weft::range());
    for (int axis = 1; axis <= blocks.size.size(); ++axis) {
      const Index size = blocks.size[axis - 1];
      shape[0] /= size;
      const AroundAxis parts(shape, axis);
      x = transpose(reshape(x, Shape{size, parts.outer, parts.length, parts.inner}), {1, 2, 0, 3});
      shape[axis] *= size;
      op.expect(blocks.before[axis] + blocks.after[axis] <= shape[axis], "the crops exceed axis ", axis);
      crop.add(weft::range(blocks.before[axis], shape[axis] - blocks.after[axis]));
    }
    return sliced(reshape(x, shape), crop);
  });
  add<"DepthToSpace">(table, [](auto& op) {
    return move_blocks(op, [](auto x, const Shape& in, Index size) {
      const Index depth = in[3] / (size * size);
      x = transpose(reshape(x, Shape{in[0], in[1], in[2], size, size, depth}), {0, 1, 3, 2, 4, 5});
      return reshape(x, Shape{in[0], in[1] * size, in[2] * size, depth});
    });
  });
  add<"SpaceToDepth">(table, [](auto& op) {
    return move_blocks(op, [](auto x, const Shape& in, Index size) {
      x = transpose(reshape(x, Shape{in[0], in[1] / size, size, in[2] / size, size, in[3]}),
                    {0, 1, 3, 2, 4, 5});
      return reshape(x, Shape{in[0], in[1] / size, in[2] / size, in[3] * size * size});
    });
  });
  add<"ResizeNearestNeighbor">(table, [](auto& op) {
    auto x = op.of_rank(0, 4);
    const auto rounded = op.flag("align_corners") ? +[](float at) { return std::round(at); }
                                                  : +[](float at) { return std::floor(at); };
    for (const int axis : {2, 1}) x = pixels_at(op, x, axis, sample_points(op, axis, 0), rounded);
    return x;
  });
  add<"ResizeBilinear">(table, [](auto& op) {
    auto x = as_type(op.of_rank(0, 4), DType::float32);
    if (op.dims(1) == Dims{op.extent(0, 1), op.extent(0, 2)}) {
      op.attributes.pass_over("align_corners half_pixel_centers");
      return x;  // interpolating would spread an infinity, as NaN
    }
    for (const int axis : {2, 1}) {
      std::vector<float> points = sample_points(op, axis, 0.5F);
      const auto lower = pixels_at(op, x, axis, points, [](float at) { return std::floor(at); });
      const auto upper = pixels_at(op, x, axis, points, [](float at) { return std::ceil(at); });
      for (float& point : points) point -= std::floor(point);
      const Shape along = axis == 2 ? Shape{points.size(), 1} : Shape{points.size(), 1, 1};
      x = lower + (upper - lower) * op.constant(DType::float32, along, points);
    }
    return x;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
