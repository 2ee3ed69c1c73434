#pragma once

#include <algorithm>
#include <concepts>
#include <limits>
#include <optional>

#include <weft/ops/array_op.hpp>

namespace weft {

/// Python's `start:stop:step` along one axis. `range()` is the whole axis, and `range(1, {})` has an open
/// end.
struct range {  // NOLINT(readability-identifier-naming): reads as a call
  constexpr explicit range(std::optional<Index> first = {}, std::optional<Index> last = {}, Index by = 1)
      : start(first), stop(last), step(by) {
    if (step == 0) detail::fail<ValueError>("range: the step is 0");
  }

  std::optional<Index> start;
  std::optional<Index> stop;
  Index step;
};

/// The open end of a `static_range`.
inline constexpr Index to_end = (std::numeric_limits<Index>::min)();

namespace detail {

template <Index Position>
struct StaticIndex {
  static constexpr Index part = Position;
};

template <Index Start, Index Stop, Index Step>
struct StaticRange {
  static_assert(Step != 0, "weft: the step of a static_range must not be 0");
  static constexpr range part{Start, Stop == to_end ? std::optional<Index>() : Stop, Step == 0 ? 1 : Step};
};

template <class T>
concept StaticPart = std::is_empty_v<T> && requires { T::part; };

/// A range or an index for each leading axis. A step of 0 marks an index, which drops its axis.
struct Slicing {
  Dims begin{};
  Dims end{};
  Dims step{};

  static constexpr Index open_end = (std::numeric_limits<Index>::max)() / 2;
  static constexpr Index unknown_end = open_end + 1;  // in a stand-in

  static constexpr void fields(auto& self, auto&& field) {
    field("begin", self.begin);
    field("end", self.end);
    field("step", self.step);
  }

  constexpr void add(const range& part) {
    begin.push_back(part.start.value_or(part.step > 0 ? 0 : open_end));
    end.push_back(part.stop.value_or(part.step > 0 ? open_end : -open_end));
    step.push_back(part.step);
  }

  constexpr void add(Integer index) {
    begin.push_back(index.value);
    end.push_back(0);
    step.push_back(0);
  }

  constexpr void add(StaticPart auto given) { add(given.part); }

  /// Where a range starts or stops on an axis of a known extent.
  constexpr Index clamped(Index bound, int axis, Index extent) const {
    const Index back = step[axis] < 0 ? 1 : 0;
    return std::clamp(bound < 0 ? bound + extent : bound, -back, extent - back);
  }
};

/// The parts themselves if all are static, and otherwise their stand-in.
template <class... Parts>
struct SlicingOf {
  using Attributes = Slicing;
  static constexpr Slicing value() {
    Slicing slicing;
    const auto add = [&]<class Part>(Part part) {
      slicing.add(part);
      if (std::same_as<Part, range>) slicing.end[slicing.end.size() - 1] = Slicing::unknown_end;
    };
    (add(Parts()), ...);
    return slicing;
  }
};

struct Slice : ViewOp {
  static constexpr std::string_view name = "Slice";
  static constexpr std::string_view gradient_name = "SliceGradient";
  using Attributes = Slicing;
  static constexpr Flow flow = Flow::drops;

  static constexpr int rank(const Slicing& by, Ranks in) {
    if (in[0] == dynamic) return dynamic;
    return by.step.size() > in[0] ? bad_axis
                                  : in[0] - static_cast<int>(std::count(by.step.begin(), by.step.end(), 0));
  }

  static constexpr Shape shape(const Slicing& by, Shapes in) {
    if (by.step.size() > in[0].size())
      fail<ShapeError>(name, ": shape ", in[0], " lacks ", by.step.size(), " axes");
    Shape result;
    for (int axis = 0; axis < in[0].size(); ++axis) {
      const Index extent = in[0][axis];
      if (axis < by.step.size() && by.step[axis] == 0) {
        if (extent == dynamic || (by.begin[axis] >= -extent && by.begin[axis] < extent)) continue;
        fail<ShapeError>(name, ": index ", by.begin[axis], " is out of range for axis ", axis, " of shape ",
                         in[0]);
      } else if (axis >= by.step.size() || extent == dynamic) {
        result.push_back(extent);
      } else {
        const Index span = by.clamped(by.end[axis], axis, extent) - by.clamped(by.begin[axis], axis, extent);
        const bool empty = span == 0 || (span < 0) != (by.step[axis] < 0);
        result.push_back(empty ? 0 : (span - (span < 0 ? -1 : 1)) / by.step[axis] + 1);
      }
    }
    return result;
  }

  static constexpr Shape partial_shape(const Slicing& by, Shapes in) {
    Shape known = in[0];
    for (int axis = 0; axis < by.end.size(); ++axis) {
      if (by.end[axis] == Slicing::unknown_end) known[axis] = dynamic;
    }
    return shape(by, {&known, 1});
  }

  static constexpr AxisSet cut_axes(const Slicing& by, int /*rank*/) {
    AxisSet cut;
    for (int axis = 0; axis < by.step.size(); ++axis) {
      if (by.begin[axis] != 0 || by.end[axis] != Slicing::open_end || by.step[axis] != 1) cut.add(axis);
    }
    return cut;
  }

  static constexpr Placement place(const Slicing& by, Shapes in, const Dims& strides, const Shape& result) {
    Placement placement;
    for (int axis = 0; axis < strides.size(); ++axis) {
      const Index step = axis < by.step.size() ? by.step[axis] : 1;
      if (axis < by.step.size())
        placement.offset += by.clamped(by.begin[axis], axis, in[0][axis]) * strides[axis];
      if (step != 0)
        placement.strides.push_back(result[placement.strides.size()] > 1 ? step * strides[axis] : 0);
    }
    return placement;
  }

  static constexpr auto gradient(Recorded<Slicing> by, auto g, auto /*y*/, auto x) {
    return apply_with<ViewGradient<Slice>>(by, g, x);
  }
};

}  // namespace detail

/// An index that is known at compile time.
template <Index Position>
inline constexpr detail::StaticIndex<Position> at;

/// A range that is known at compile time.
template <Index Start, Index Stop = to_end, Index Step = 1>
inline constexpr detail::StaticRange<Start, Stop, Step> static_range;

/// A whole axis, known at compile time.
inline constexpr detail::StaticRange<0, to_end, 1> whole;

/// Python's `x[a, b:c]`: for each leading axis an integer or a `range`, or else `at`, `static_range` or
/// `whole`.
template <detail::ArrayOperand X, class... Parts>
  requires((std::integral<Parts> || std::same_as<Parts, range> || detail::StaticPart<Parts>) && ...)
WEFT_INLINE constexpr auto slice(X&& x, [[maybe_unused]] const Parts&... parts) {
  if constexpr ((detail::StaticPart<Parts> && ...)) {
    return detail::apply_with<detail::Slice>(detail::SlicingOf<Parts...>{}, std::forward<X>(x));
  } else {
    detail::Given<detail::Slicing, detail::SlicingOf<Parts...>> by;
    (by.given.add(parts), ...);
    return detail::apply_with<detail::Slice>(by, std::forward<X>(x));
  }
}

}  // namespace weft
