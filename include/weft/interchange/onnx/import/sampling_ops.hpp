#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include <weft/interchange/onnx/import/node_use.hpp>

// Ops that read images at places which the data gives.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// One neighbour of each place: its int64 position, and its weight.
template <class V>
struct Tap {
  V place;
  V weight;
};

/// Every pair of a tap on the axes so far, and one on a further axis.
template <class V>
std::vector<Tap<V>> crossed(const std::vector<Tap<V>>& outer, const std::vector<Tap<V>>& inner,
                            Index inner_extent) {
  if (outer.empty()) return inner;
  std::vector<Tap<V>> taps;
  for (const Tap<V>& first : outer) {
    for (const Tap<V>& second : inner)
      taps.push_back({first.place * inner_extent + second.place, first.weight * second.weight});
  }
  return taps;
}

/// The neighbours along one axis of places in [-1, 1].
template <class V>
std::vector<Tap<V>> grid_taps(const NodeUse& op, V normalised, Index extent) {
  const std::string_view mode = op.choice("mode", "linear bilinear nearest cubic bicubic");
  const std::string_view padding = op.choice("padding_mode", "zeros border reflection");
  const bool aligns = op.flag("align_corners");
  const V unbounded = aligns ? (normalised + 1) / 2 * (extent - 1) : ((normalised + 1) * extent - 1) / 2;
  const V place = clip(unbounded, -0x1p40, 0x1p40);
  std::vector<Tap<V>> taps;
  const auto add_tap = [&](V at, V weight) {
    V index = as_type(at, DType::int64);
    if (padding == "zeros") weight = where(index >= 0 && index < extent, weight, 0);
    if (padding == "reflection" && extent > 1) {
      const Index period = aligns ? 2 * (extent - 1) : 2 * extent;
      index = remainder(index, period);
      index = minimum(index, (aligns ? period : period - 1) - index);
    }
    taps.push_back({clip(index, 0, extent - 1), weight});
  };
  const V below = floor(place);
  const V past = place - below;
  if (mode == "nearest") {
    add_tap(round(place), op.number(place.dtype(), 1));
  } else if (mode.ends_with("linear")) {
    add_tap(below, 1 - past);
    add_tap(below + 1, past);
  } else {
    static constexpr double a = -0.75;
    const auto inner = [](V distance) { return ((a + 2) * distance - (a + 3)) * square(distance) + 1; };
    const auto outer = [](V distance) { return a * (((distance - 5) * distance + 8) * distance - 4); };
    add_tap(below - 1, outer(past + 1));
    add_tap(below, inner(past));
    add_tap(below + 1, inner(1 - past));
    add_tap(below + 2, outer(2 - past));
  }
  return taps;
}

auto sampled_at_grid(const auto& op) {
  using V = decltype(op[0]);
  const Shape image = op.shape();
  const Shape grid = op.shape_of(op.of_rank(1, image.size()));
  const int count = image.size() - 2;
  op.expect(count > 0 && count <= 3 && grid[0] == image[0] && grid.back() == count &&
                extent_product(image, 2, count + 2) > 0,
            "a grid of shape ", grid, " does not suit data of shape ", image);
  const DType dtype = is_floating(op[0].dtype()) ? op[0].dtype() : op[1].dtype();
  const V points =
      reshape(as_type(op[1], dtype), Shape{grid[0], 1, extent_product(grid, 1, count + 1), count});
  std::vector<Tap<V>> taps;
  for (int axis = 0; axis < count; ++axis)
    taps = crossed(taps, grid_taps(op, sliced_along(points, 3, count - 1 - axis), image[axis + 2]),
                   image[axis + 2]);
  const V planes =
      reshape(as_type(op[0], dtype), Shape{image[0], image[1], extent_product(image, 2, count + 2)});
  V total;
  for (const auto& [place, weight] : taps) {
    const V term = take_along_axis(planes, place, axes(2)) * weight;
    total = is_live(total) ? total + term : term;
  }
  return reshape(total, joined({image[0], image[1]}, extents_between(grid, 1, count + 1)));
}

/// The samples of every region along one axis of the image, as (regions, bins, samples).
template <class V>
struct RegionSamples {
  std::vector<Tap<V>> taps;
  V is_used;  // small regions have fewer than the largest
  V count;

  RegionSamples(const NodeUse& op, int axis, Index bins) {
    const bool is_centred = op.node.opset >= 16 && op.choice("coordinate_transformation_mode",
                                                             "half_pixel output_half_pixel") == "half_pixel";
    const auto bound = [&](int column) {
      return along_axis(sliced_along(V(op[1]), 1, column), 0, 3) * op.real("spatial_scale", 1) -
             (is_centred ? 0.5 : 0.0);
    };
    const V start = bound(3 - axis);
    const V length = bound(5 - axis) - start;
    const V bin = (is_centred ? length : maximum(length, 1)) / bins;
    const Index ratio = op.integer("sampling_ratio", 0);
    count = ratio > 0 ? V(op.filled(bin.dtype(), {1, 1, 1}, ratio)) : maximum(ceil(bin), 0);
    const double most =
        ratio > 0 ? static_cast<double>(ratio) : op.only<double>((weft::max)(count, axes(Dims{0}), keepdims));
    op.expect(most < 0x1p20, "a region is far larger than the image");
    const V sample = as_type(V(op.counting({greater(static_cast<Index>(most), 1)})), bin.dtype());
    const V given = start + as_type(V(op.counting({bins, 1})), bin.dtype()) * bin +
                    (sample + 0.5) * bin / maximum(count, 1);
    const Index extent = op.extent(0, axis);
    is_used = sample < count;
    const V counts = is_used && given >= -1 && given <= extent;
    const V place = where(counts, clip(given, 0, extent - 1), 0);
    const V below = as_type(floor(place), DType::int64);
    const V past = place - floor(place);
    taps = {{below, where(counts, 1 - past, 0)}, {minimum(below + 1, extent - 1), past}};
  }
};

auto aligned_regions(const auto& op) {
  using V = decltype(op[0]);
  const Shape image = op.shape_of(op.of_rank(0, 4));
  const Shape pooled{op.extent(2, 0), image[1], op.positive("output_height", 1),
                     op.positive("output_width", 1)};
  op.expect(op.shape(1) == Shape{pooled[0], 4}, "rois must be four numbers for each of ", pooled[0],
            " regions");
  const bool averages = op.choice("mode", "avg max") == "avg";
  op.attributes.pass_over("coordinate_transformation_mode spatial_scale sampling_ratio");
  if (pooled[0] == 0) return op.filled(op[0].dtype(), pooled, 0);
  RegionSamples<V> down(op, 2, pooled[2]);
  RegionSamples<V> across(op, 3, pooled[3]);
  // The axes become regions, rows, their samples, columns, their samples, and channels.
  const auto as_rows = [](V each) { return expand_dims(each, axes(Dims{3, 4})); };
  const auto as_columns = [](V each) { return expand_dims(each, axes(Dims{1, 2})); };
  const auto on_channels = [](V each) { return expand_dims(each, axes(Dims{5})); };
  const V first_row = along_axis(gather(op.counting({image[0]}), op[2], axes(0)), 0, 3) * image[2];
  for (Tap<V>& tap : down.taps) tap = {as_rows(first_row + tap.place), as_rows(tap.weight)};
  for (Tap<V>& tap : across.taps) tap = {as_columns(tap.place), as_columns(tap.weight)};
  const V pixels =
      reshape(transpose(op[0], Dims{0, 2, 3, 1}), Shape{image[0] * image[2] * image[3], image[1]});
  V samples;
  for (const auto& [place, weight] : crossed(down.taps, across.taps, image[3])) {
    const V term = gather(pixels, place, axes(0)) * on_channels(weight);
    samples = !is_live(samples) ? term : averages ? samples + term : maximum(samples, term);
  }
  const auto both = axes(Dims{2, 4});
  const V count = on_channels(as_rows(down.count) * as_columns(across.count));
  const V is_used = on_channels(as_rows(down.is_used) && as_columns(across.is_used));
  const V bins = averages
                     ? sum(samples, both, keepdims) / maximum(count, 1)
                     : where(count > 0, (weft::max)(where(is_used, samples, -infinity), both, keepdims), 0);
  return transpose(squeeze(bins, both), Dims{0, 3, 1, 2});
}

WEFT_SHARED inline void add_sampling_ops(Converters& table) {
  add<"GridSample">(table, [](auto& op) { return sampled_at_grid(op); });
  add<"RoiAlign">(table, [](auto& op) { return aligned_regions(op); });
  add<"AffineGrid">(table, [](auto& op) {
    const Shape size = op.extents(1);
    const Shape image = extents_between(size, 2, size.size());
    const int count = image.size();
    op.expect(count > 0 && op.shape() == Shape{size[0], count, count + 1}, "theta of shape ", op.shape(),
              " does not suit the size ", size);
    const bool aligns = op.flag("align_corners");
    const Dims strides = row_major_strides(image);
    const auto points = op.table(op[0].dtype(), {element_count(image), count + 1}, [&](Index at) {
      const int axis = count - 1 - static_cast<int>(at % (count + 1));
      if (axis < 0) return 1.0;
      const auto place = static_cast<double>(at / (count + 1) / strides[axis] % image[axis]);
      const auto extent = static_cast<double>(image[axis]);
      return aligns ? 2 * place / (std::max)(extent - 1, 1.0) - 1 : (2 * place + 1) / extent - 1;
    });
    return reshape(matmul(points, op[0], {.transpose_b = true}), joined(joined({size[0]}, image), {count}));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
