#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include <weft/interchange/onnx/import/node_use.hpp>

// Resize goes one axis at a time. Places are worked out in float32, as ONNX Runtime's are, since the rounding
// decides which neighbour is the nearest.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// What becomes of one axis.
struct ResizedAxis {
  Index from;
  Index to = from;
  float scale = 1;
  float region_start = 0;
  float region_end = 1;

  bool changes() const { return to != from || scale != 1 || region_start != 0 || region_end != 1; }
};

class Resizing {
 public:
  std::vector<ResizedAxis> resized;

  explicit Resizing(const NodeUse& op) : op_(op) {
    for (const Index extent : op.shape()) resized.push_back({extent});
    for (const Index axis : op.has("axes") ? op.list("axes") : axes_between(0, op.rank()))
      named_.push_back(&resized[static_cast<std::size_t>(resolve_axis(op.node.op, axis, op.rank()))]);
    const std::string_view policy = op.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    op.has(3) && op.shape(3) != Shape{0} ? read_sizes(policy) : read_scales();
    if (transform_ != "tf_crop_and_resize") return;
    const std::vector<float> region = op.elements<float>(op[1]);
    op.expect(region.size() == 2 * named_.size(), "roi must be two numbers for each of ", named_.size(),
              " axes");
    for (std::size_t i = 0; i < named_.size(); ++i) {
      named_[i]->region_start = region[i];
      named_[i]->region_end = region[named_.size() + i];
      op.expect(std::abs(region[i]) + std::abs(region[named_.size() + i]) < 0x1p20F,
                "roi is far outside the data");
    }
  }

  bool is_nearest() const { return mode_ == "nearest"; }

  /// Where in the input an element of the result lies.
  float source(const ResizedAxis& axis, Index at) const {
    const auto place = static_cast<float>(at);
    const auto from = static_cast<float>(axis.from);
    const auto to = static_cast<float>(axis.to);
    if (transform_ == "asymmetric") return place / axis.scale;
    if (transform_ == "align_corners") return axis.to == 1 ? 0 : place * (from - 1) / (to - 1);
    if (transform_ == "tf_half_pixel_for_nn") return (place + 0.5F) / axis.scale;
    if (transform_ == "pytorch_half_pixel" && axis.to == 1) return 0;
    if (transform_ == "tf_crop_and_resize") {
      if (axis.to == 1) return (axis.region_start + axis.region_end) * (from - 1) / 2;
      return axis.region_start * (from - 1) +
             place * (axis.region_end - axis.region_start) * (from - 1) / (to - 1);
    }
    const float offset = transform_ == "half_pixel_symmetric" ? from / 2 * (1 - to / (axis.scale * from)) : 0;
    return offset + (place + 0.5F) / axis.scale - 0.5F;
  }

  bool extrapolates(const ResizedAxis& axis, Index at) const {
    return transform_ == "tf_crop_and_resize" &&
           (source(axis, at) < 0 || source(axis, at) > static_cast<float>(axis.from - 1));
  }

  Index nearest(const ResizedAxis& axis, Index at) const {
    const float place = source(axis, at);
    const std::string_view rounding = !is_old_ ? rounding_ : axis.scale < 1 ? "ceil" : "floor";
    const float rounded = rounding == "floor"                ? std::floor(place)
                          : rounding == "ceil"               ? std::ceil(place)
                          : rounding == "round_prefer_floor" ? std::ceil(place - 0.5F)
                                                             : std::floor(place + 0.5F);
    return std::clamp<Index>(static_cast<Index>(rounded), 0, axis.from - 1);
  }

  /// How many neighbours on each side of a place count.
  Index reach(const ResizedAxis& axis) const {
    return static_cast<Index>(std::ceil((mode_ == "cubic" ? 2 : 1) / narrowing(axis)));
  }

  /// It may lie outside the axis.
  Index neighbour(const ResizedAxis& axis, Index at, Index tap) const {
    return static_cast<Index>(std::floor(source(axis, at))) - reach(axis) + 1 + tap;
  }

  /// Before the weights of a place are scaled to add up to 1.
  double weight(const ResizedAxis& axis, Index at, Index tap) const {
    const Index place = neighbour(axis, at, tap);
    if (excludes_outside_ && (place < 0 || place >= axis.from)) return 0;
    const double distance = std::abs(static_cast<double>(place) - source(axis, at)) * narrowing(axis);
    if (mode_ != "cubic") return (std::max)(1 - distance, 0.0);
    if (distance <= 1) return ((cubic_ + 2) * distance - (cubic_ + 3)) * distance * distance + 1;
    return distance < 2 ? cubic_ * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

 private:
  double narrowing(const ResizedAxis& axis) const {
    return antialiases_ ? (std::min)(double{axis.scale}, 1.0) : 1;
  }

  void read_scales() {
    const std::vector<float> scales =
        op_.has("scales") ? op_.reals("scales") : op_.elements<float>(op_[is_old_ ? 1 : 2]);
    op_.expect(scales.size() == named_.size(), "scales must have a number for each of ", named_.size(),
               " axes");
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const float extent = scales[i] * static_cast<float>(named_[i]->from);
      op_.expect(scales[i] > 0 && extent < 0x1p31F, "it cannot resize by ", scales[i]);
      // ONNX's definition and its runtimes disagree on this one.
      op_.expect(transform_ != "align_corners" || extent == std::floor(extent),
                 "with align_corners, weft needs scales that give whole extents, or else sizes");
      named_[i]->scale = scales[i];
      named_[i]->to = static_cast<Index>(extent);
    }
  }

  void read_sizes(std::string_view policy) {
    const Shape sizes = op_.extents(3);
    op_.expect(sizes.size() == std::ssize(named_), "sizes must have a number for each of ", named_.size(),
               " axes");
    float common = policy == "not_larger" ? (std::numeric_limits<float>::max)() : 0;
    for (int i = 0; ResizedAxis * axis : named_) {
      axis->to = sizes[i++];
      op_.expect(axis->from > 0 || axis->to == 0, "it cannot resize an empty axis");
      axis->scale = axis->from == 0 ? 1 : static_cast<float>(axis->to) / static_cast<float>(axis->from);
      common = policy == "not_larger" ? (std::min)(common, axis->scale) : (std::max)(common, axis->scale);
    }
    if (policy == "stretch") return;
    for (ResizedAxis* axis : named_) {
      axis->scale = common;
      axis->to = op_.bounded(std::llround(common * static_cast<float>(axis->from)));
    }
  }

  const NodeUse& op_;
  bool is_old_ = op_.node.opset < 11 || op_.node.op == "Upsample";
  std::string_view mode_ = op_.choice("mode", "nearest linear bilinear cubic");
  std::string_view transform_ =
      is_old_ ? "asymmetric"
              : op_.choice("coordinate_transformation_mode",
                           "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
                           "tf_half_pixel_for_nn tf_crop_and_resize");
  std::string_view rounding_ = op_.choice("nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
  double cubic_ = op_.real("cubic_coeff_a", -0.75F);
  bool excludes_outside_ = op_.flag("exclude_outside");
  bool antialiases_ = op_.flag("antialias");
  std::vector<ResizedAxis*> named_;
};

auto nearest_along(const auto& op, const Resizing& resizing, auto x, int axis) {
  const ResizedAxis& along = resizing.resized[static_cast<std::size_t>(axis)];
  const auto places =
      op.table(DType::int64, {along.to}, [&](Index at) { return resizing.nearest(along, at); });
  const Index times = along.to / greater(along.from, 1);
  bool repeats = times > 0 && times * along.from == along.to;
  for (Index at = 0; repeats && at < along.to; ++at) repeats = resizing.nearest(along, at) == at / times;
  return repeats ? repeat(x, times, axes(axis)) : gather(x, places, axes(axis));
}

auto interpolated_along(const auto& op, const Resizing& resizing, auto x, int axis) {
  const ResizedAxis& along = resizing.resized[static_cast<std::size_t>(axis)];
  if (along.to == 0) return sliced_along(x, axis, range(0, 0));
  const Index taps = 2 * resizing.reach(along);
  op.expansion.budget().count_nodes(static_cast<std::uint64_t>(taps));
  op.expansion.budget().expect_declarable(x.dtype(), {taps, along.to});
  std::vector<double> totals = op.template buffer<double>(along.to);
  for (Index at = 0; double& total : totals) {
    for (Index tap = 0; tap < taps; ++tap) total += resizing.weight(along, at, tap);
    ++at;
  }
  decltype(x) result;
  for (Index tap = 0; tap < taps; ++tap) {
    const auto places = op.table(DType::int64, {along.to}, [&](Index at) {
      return std::clamp<Index>(resizing.neighbour(along, at, tap), 0, along.from - 1);
    });
    const auto weights = op.table(x.dtype(), {along.to}, [&](Index at) {
      const double total = totals[static_cast<std::size_t>(at)];
      return total == 0 ? 0 : resizing.weight(along, at, tap) / total;
    });
    const auto term = gather(x, places, axes(axis)) * along_axis(weights, axis, op.rank());
    result = tap == 0 ? term : result + term;
  }
  return result;
}

/// Rounds to the nearest number that integers of a type can hold.
auto saturated(auto x, DType dtype) {
  const auto [least, most] = visit_dtype(dtype, []<class T>(T) {
    return std::pair<double, double>(std::numeric_limits<T>::lowest(), (std::numeric_limits<T>::max)());
  });
  return clip(round(x), least, most);
}

WEFT_SHARED inline void add_resize_ops(Converters& table) {
  add<"Resize Upsample">(table, [](auto& op) {
    const Resizing resizing(op);
    const double outside = op.real("extrapolation_value", 0);
    const bool rounds = !is_floating(op[0].dtype()) && !resizing.is_nearest();
    auto x = rounds ? as_type(op[0], DType::float64) : op[0];
    // The last axis is the slowest to gather along, so it goes while there is least of it to do.
    for (int axis = op.rank(); axis-- > 0;) {
      const ResizedAxis& along = resizing.resized[static_cast<std::size_t>(axis)];
      if (!along.changes()) continue;
      x = resizing.is_nearest() ? nearest_along(op, resizing, x, axis)
                                : interpolated_along(op, resizing, x, axis);
      if (along.to == 0 || !(resizing.extrapolates(along, 0) || resizing.extrapolates(along, along.to - 1)))
        continue;
      const auto is_outside =
          op.table(DType::boolean, {along.to}, [&](Index at) { return resizing.extrapolates(along, at); });
      x = where(along_axis(is_outside, axis, op.rank()), op.number(x.dtype(), outside), x);
    }
    return rounds ? saturated(x, op[0].dtype()) : x;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
