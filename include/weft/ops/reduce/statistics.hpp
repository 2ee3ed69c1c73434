#pragma once

#include <tuple>

#include <weft/ops/nn/normalize.hpp>

namespace weft {
namespace detail {

template <int Count>
struct LostDegrees {};

template <class Option>
inline constexpr int lost_degrees = 0;
template <int Count>
inline constexpr int lost_degrees<LostDegrees<Count>> = Count;

template <Reduced Form, int Lost>
struct Variance {
  constexpr auto operator()(auto given, auto axes) const {
    const auto x = as_floating(given);
    auto spread = in_form<Form>(moments_along(x, axes).variance, axes);
    if constexpr (Lost != 0) {
      const auto count = apply_with<Count>(axes, x);
      spread = spread * (count / maximum(count - Lost, 0));
    }
    return spread;
  }
};

template <Reduced Form, int Lost>
struct Deviation {
  constexpr auto operator()(auto x, auto axes) const {
    const auto spread = Variance<Form, Lost>{}(x, axes);
    return where(spread == 0, 0, sqrt(spread));
  }
};

template <class Option>
constexpr auto unless_lost_degrees(const Option& option) {
  return std::tuple(option);
}
template <int Count>
constexpr auto unless_lost_degrees(const LostDegrees<Count>& /*option*/) {
  return std::tuple();
}

/// Calls a composite of the options of any reduction, and of `ddof`.
template <Name Label, template <Reduced, int> class Function, class X, class... Options>
WEFT_INLINE constexpr auto measure_spread(X&& x, const Options&... options) {
  return std::apply(
      [&]<class... Usual>(const Usual&... usual) WEFT_INLINE_LAMBDA {
        using Parsed = ReductionOptions<Usual...>;
        return Composite<Label, Function<Parsed::form, (0 + ... + lost_degrees<Options>)>>{}(
            std::forward<X>(x), Parsed::axes(usual...));
      },
      std::tuple_cat(unless_lost_degrees(options)...));
}

}  // namespace detail

/// Has `variance` and `stddev` divide by so many fewer than the count: `ddof<1>` for a sample.
template <int Count>
inline constexpr detail::LostDegrees<Count> ddof;

// These take the options of any reduction.

/// The mean squared distance from the mean.
template <detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto variance(X&& x, Options... options) {
  return detail::measure_spread<"variance", detail::Variance>(std::forward<X>(x), options...);
}

/// The square root of the variance. Where that is 0, so is the gradient.
template <detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto stddev(X&& x, Options... options) {
  return detail::measure_spread<"stddev", detail::Deviation>(std::forward<X>(x), options...);
}

template <detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto count_nonzero(X&& x, Options... options) {
  return weft::sum(weft::cast<bool>(std::forward<X>(x)), options...);
}

}  // namespace weft
