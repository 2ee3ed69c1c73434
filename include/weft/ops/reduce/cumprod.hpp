#pragma once

#include <weft/ops/elementwise/logic.hpp>
#include <weft/ops/reduce/broadcast.hpp>
#include <weft/ops/shape/reorder.hpp>
#include <weft/ops/sources/positions.hpp>

namespace weft {
namespace detail {

/// Each element's predecessor along an axis, or `first` where it has none.
template <Handle H>
constexpr H previous(H x, Recorded<Axes> along, int first) {
  const auto is_first = positions(x, along) == 0;
  return where(is_first, first, apply_with<Roll>(along, x, 1));
}

template <class Op>
struct ScanningOp : ArrayOp {
  using Attributes = Axes;
  static constexpr int shape_like = 0;

  static constexpr Shape shape(const Axes& along, Shapes in) {
    along.only(Op::name, in[0].size());
    return in[0];
  }
  static Index flops(const Axes& /*along*/, Shapes in, const Shape& result) {
    return std::ssize(in) * element_count(result);
  }
};

/// `y[i] = a[i] * y[i - 1] + b[i]`, or backwards `y[i] = a[i + 1] * y[i + 1] + b[i]`. Each is the other's
/// transpose. A `y` of 0 adds nothing to the next, even if `a` is NaN.
template <bool Backwards>
struct Recurrence : ScanningOp<Recurrence<Backwards>> {
  static constexpr std::string_view name = Backwards ? "CumprodGradient" : "CumprodSecondGradient";
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;

  template <Handle H>
  static constexpr std::tuple<H, H> gradient(Recorded<Axes> along, H g, H y, H a, H /*b*/) {
    const H by_b = apply_with<Recurrence<!Backwards>>(along, a, g);
    return {Backwards ? y * previous(by_b, along, 0) : by_b * previous(y, along, 0), by_b};
  }
};

struct Cumprod : ScanningOp<Cumprod> {
  static constexpr std::string_view name = "Cumprod";
  static constexpr Flow flow = Flow::scales;
  static constexpr DType operand_type(DType given) { return total_type(given); }

  // With no division, so that it is right where an element is 0.
  template <Handle H>
  static constexpr Contribution gradient(Recorded<Axes> along, H g, H y, H x) {
    const H later = apply_with<Recurrence<true>>(along, x, g);
    const H earlier = previous(y, along, 1);
    const H value = later * where(later == 0 && isnan(earlier * 0), 0, earlier);  // an unused element gets 0
    return by_route(apply_with<Recurrence<true>>(along, weft::apply<BroadcastTo>(typed_like(x, 1), x), g),
                    value);
  }
};

}  // namespace detail

/// Running products along an axis.
template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto cumprod(X&& x, const Axes& along) {
  return detail::apply_with<detail::Cumprod>(along, std::forward<X>(x));
}

/// The same of all elements, as one vector.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto cumprod(X&& x) {
  return weft::cumprod(weft::ravel(std::forward<X>(x)), axis<0>);
}

}  // namespace weft
