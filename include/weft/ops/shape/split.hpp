#pragma once

#include <tuple>
#include <utility>

#include <weft/expr/fuse.hpp>
#include <weft/ops/array_op.hpp>

namespace weft {
namespace detail {

struct Splitting {
  Dims axis{};
  Index parts{};
  Dims sizes{};  // empty for equal parts

  static constexpr void fields(auto& self, auto&& field) {
    field("axis", self.axis);
    field("parts", self.parts);
    field("sizes", self.sizes);
  }
};

template <int Part>
struct SplitPart : ViewOp {
  static constexpr std::string_view name = "Split";
  static constexpr std::string_view gradient_name = "SplitGradient";
  static constexpr int variant = Part;
  using Attributes = Splitting;
  static constexpr Flow flow = Flow::drops;

  static void describe(const Splitting& /*by*/, KnownShapes /*in*/, auto& spelled) {
    spelled["part"] = text(Part);
  }

  static constexpr Shape shape(const Splitting& by, Shapes in) {
    const int axis = Axes{by.axis}.only(name, in[0].size());
    Shape result = in[0];
    if (by.sizes.empty()) {
      if (result[axis] == dynamic) return result;
      if (result[axis] % by.parts != 0)
        fail<ShapeError>(name, ": axis ", axis, " of shape ", in[0], " has no ", by.parts, " equal parts");
      result[axis] /= by.parts;
      return result;
    }
    Index total = 0;
    for (const Index size : by.sizes) total += size;
    if (!is_known(by.sizes) || !may_equal(total, result[axis])) {
      fail<ShapeError>(name, ": sizes ", by.sizes, " do not add up to axis ", axis, " of shape ", in[0]);
    }
    result[axis] = by.sizes[Part];
    return result;
  }

  static constexpr AxisSet cut_axes(const Splitting& by, int rank) {
    return resolve_axes(name, by.axis, rank);
  }

  static constexpr Placement place(const Splitting& by, Shapes /*in*/, const Dims& strides,
                                   const Shape& result) {
    const int axis = Axes{by.axis}.only(name, result.size());
    Index start = 0;
    for (int earlier = 0; earlier < Part; ++earlier)
      start += by.sizes.empty() ? result[axis] : by.sizes[earlier];
    return {strides, start * strides[axis]};
  }

  static constexpr auto gradient(Recorded<Splitting> by, auto g, auto /*y*/, auto x) {
    return apply_with<ViewGradient<SplitPart>>(by, g, x);
  }
};

template <int Count>
struct Split {
  static constexpr int results = Count;
  constexpr auto operator()(auto x, auto by) const {
    return [&]<int... Part>(std::integer_sequence<int, Part...>) {
      return std::tuple{apply_with<SplitPart<Part>>(by, x)...};
    }(std::make_integer_sequence<int, Count>{});
  }
};

template <int Count, class Along>
struct EqualParts {
  using Attributes = Splitting;
  static constexpr Splitting value() { return {Along::value().axis, Count}; }
};

template <int Count, class Along>
constexpr auto equal_parts([[maybe_unused]] const Along& along) {
  if constexpr (std::is_empty_v<Along>) {
    return EqualParts<Count, Along>{};
  } else {
    return Given<Splitting>{{along.value().axis, Count}};
  }
}

template <int Count, class X>
WEFT_INLINE constexpr auto split_by(X&& x, const auto& by) {
  static_assert(Count > 0, "weft: split needs at least one part");
  return Composite<"split", Split<Count>>{}(std::forward<X>(x), by);
}

}  // namespace detail

/// Equal parts along an axis, as views: `auto [a, b] = split<2>(x, axis<1>)`.
template <int Count, detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<0>>
WEFT_INLINE constexpr auto split(X&& x, const Axes& along = {}) {
  return detail::split_by<Count>(std::forward<X>(x), detail::equal_parts<Count>(along));
}

/// Parts of the given sizes.
template <detail::ArrayOperand X, std::size_t Count, detail::AxesArgument Axes = detail::StaticAxes<0>>
WEFT_INLINE constexpr auto split(X&& x, const detail::Integer (&sizes)[Count], const Axes& along = {}) {
  return detail::split_by<int{Count}>(
      std::forward<X>(x), detail::Given<detail::Splitting>{{along.value().axis, Count, Dims(sizes)}});
}

}  // namespace weft
