#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <weft/core/broadcast.hpp>

namespace weft {

/// Where the channels of an image lie: just after the batch axis, or last. The same names serve for one
/// spatial axis.
enum class Layout : std::uint8_t { nchw, nhwc };

constexpr std::string_view name_of(Layout layout) { return layout == Layout::nchw ? "NCHW" : "NHWC"; }

namespace detail {

/// A half-open range of positions.
struct Interval {
  Index begin;
  Index end;

  constexpr Index size() const { return greater(end - begin, 0); }
  friend constexpr bool operator==(const Interval&, const Interval&) = default;
};

/// A window that slides along one spatial axis. Negative padding skips elements.
struct Sliding {
  Index size = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_before = 0;
  Index pad_after = 0;

  constexpr Index span() const { return (size - 1) * dilation + 1; }
  constexpr Index start(Index place) const { return place * stride - pad_before; }
  /// The padded extent that `places` windows cover.
  constexpr Index reach(Index places) const { return (places - 1) * stride + span(); }

  /// The taps of one window that fall inside an axis.
  constexpr Interval taps(Index place, Index extent) const {
    const Index first = start(place);
    return {first >= 0 ? 0 : ceil_div(-first, dilation),
            first + span() <= extent ? size : ceil_div(greater(extent - first, 0), dilation)};
  }
};

struct Window {
  Sliding rows;
  Sliding columns;
};

/// Keeps the arithmetic on a window's options from overflowing.
constexpr void check_option_range(std::string_view op, const char* name, const Dims& given) {
  for (const Index value : given) {
    if (value > Index{1} << 30) fail<ValueError>(op, ": ", name, ' ', given, " is too large");
  }
}

/// The axes of a batch of images with one or two spatial axes. It reads the options of the op that it names.
struct ImageAxes {
  std::string_view op;
  int spatial_count;
  int first_spatial;
  int channel;

  constexpr ImageAxes(std::string_view op_name, const Shape& shape, Layout layout, int most = 2)
      : op(op_name),
        spatial_count(shape.size() - 2),
        first_spatial(layout == Layout::nchw ? 2 : 1),
        channel(layout == Layout::nchw ? 1 : shape.size() - 1) {
    if (spatial_count < 1 || spatial_count > most)
      fail<ShapeError>(op, ": shape ", shape, " must have 3 or 4 axes");
  }

  /// One axis's value of an option that has a value per spatial axis, or none.
  constexpr Index option(const char* name, const Dims& given, int axis, Index usual) const {
    if (given.empty()) return usual;
    if (given.size() != spatial_count || given[axis] < 1) {
      fail<ValueError>(op, ": ", name, ' ', given, " must be ", spatial_count, " positive numbers");
    }
    check_option_range(op, name, given);
    return given[axis];
  }

  /// Pads a window over an axis of `extent`, as `options.pad` and `options.same_padding` say.
  constexpr Sliding padded(Sliding window, const auto& options, int axis, Index extent) const {
    const Dims& pad = options.pad;
    if (options.same_padding) {
      if (!pad.empty()) fail<ValueError>(op, ": pad ", pad, " and same_padding exclude each other");
      if (extent == dynamic || window.size == dynamic) return window;
      const Index total = greater(window.reach(ceil_div(extent, window.stride)) - extent, 0);
      window.pad_before = total / 2;
      window.pad_after = total - total / 2;
    } else if (!pad.empty()) {
      if ((pad.size() != spatial_count && pad.size() != 2 * spatial_count) || !is_known(pad)) {
        fail<ValueError>(op, ": pad ", pad, " must be ", spatial_count, " or ", 2 * spatial_count,
                         " numbers, none negative");
      }
      check_option_range(op, "pad", pad);
      window.pad_before = pad[axis];
      window.pad_after = pad[pad.size() - spatial_count + axis];
    }
    return window;
  }

  /// How many places a window takes along a spatial axis of `shape`.
  constexpr Index places(const Shape& shape, int axis, const Sliding& window) const {
    const Index extent = shape[first_spatial + axis];
    if (extent == dynamic || window.size == dynamic) return dynamic;
    const Index room = extent + window.pad_before + window.pad_after - window.span();
    if (room < 0) {
      fail<ShapeError>(op, ": a window of ", window.span(), " does not fit axis ", first_spatial + axis,
                       " of shape ", shape);
    }
    return room / window.stride + 1;
  }

  /// The window whose side along each spatial axis is `sliding(axis)`.
  Window window(const auto& sliding) const {
    return {spatial_count == 2 ? sliding(0) : Sliding{}, sliding(spatial_count - 1)};
  }
};

/// MXNet has other names for the layouts of one spatial axis.
inline void respell_layout(Layout layout, const std::optional<Shape>& data, auto& spelled) {
  if (layout == Layout::nhwc && data && data->size() == 3) spelled["layout"] = "NWC";
}

}  // namespace detail
}  // namespace weft
