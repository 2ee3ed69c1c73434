#pragma once

#include <weft/ops/reduce/reduction.hpp>

namespace weft {

struct CumsumOptions {
  bool exclusive{};  ///< Each total leaves out its own element.
  bool reverse{};    ///< Totals run from the end.
};

namespace detail {

struct Scanning {
  Dims axis{};
  bool exclusive{};
  bool reverse{};

  static constexpr void fields(auto& self, auto&& field) {
    field("axis", self.axis);
    field("exclusive", self.exclusive);
    field("reverse", self.reverse);
  }
};

template <class Along>
struct PlainScan {
  using Attributes = Scanning;
  static constexpr Scanning value() { return {Along::value().axis}; }
};

/// Flipped, it runs the other way, and is the gradient of the other.
template <bool Flipped>
struct Cumsum : ArrayOp {
  static constexpr std::string_view name = Flipped ? "CumsumGradient" : "Cumsum";
  using Attributes = Scanning;
  static constexpr int shape_like = 0;
  static constexpr Flow flow = Flow::drops;  // the last element, if it is exclusive
  static constexpr DType operand_type(DType given) { return total_type(given); }

  static constexpr Shape shape(const Scanning& scan, Shapes in) {
    Axes{scan.axis}.only(name, in[0].size());
    return in[0];
  }

  static Index flops(const Scanning& /*scan*/, Shapes /*in*/, const Shape& result) {
    return element_count(result);
  }

  static constexpr auto gradient(Recorded<Scanning> scan, auto g, auto /*y*/, auto /*x*/) {
    return apply_with<Cumsum<!Flipped>>(scan, g);
  }
};

}  // namespace detail

/// Running totals along an axis.
template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto cumsum(X&& x, const Axes& along, const CumsumOptions& options) {
  const detail::Given<detail::Scanning> scan{{along.value().axis, options.exclusive, options.reverse}};
  return detail::apply_with<detail::Cumsum<false>>(scan, std::forward<X>(x));
}

template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto cumsum(X&& x, [[maybe_unused]] const Axes& along) {
  if constexpr (std::is_empty_v<Axes>) {
    return detail::apply_with<detail::Cumsum<false>>(detail::PlainScan<Axes>{}, std::forward<X>(x));
  } else {
    return weft::cumsum(std::forward<X>(x), along, {});
  }
}

/// The same of all elements, as one vector.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto cumsum(X&& x) {
  return weft::cumsum(weft::ravel(std::forward<X>(x)), axis<0>);
}

}  // namespace weft
