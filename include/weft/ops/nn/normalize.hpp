#pragma once

#include <weft/core/floats.hpp>
#include <weft/expr/fuse.hpp>
#include <weft/ops/elementwise/identity.hpp>
#include <weft/ops/elementwise/math.hpp>
#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/reduce/reduce.hpp>

// Composites of reductions and elementwise ops.
namespace weft {
namespace detail {

/// The `exp` of a log-probability. An impossible state adds nothing to a gradient, not even NaN.
struct Weight : Exp {
  using RunsAs = Exp;
  static constexpr auto gradient(auto g, auto y, auto x) { return only_where(x != -infinity, g * y); }
};

/// The maximum that a softmax subtracts, whose gradient is 0 but for rounding. Where one element holds most
/// of the weight, its own gradient cancels to just that rounding error, so passing this one on restores its
/// digits.
struct Peak : Max<Reduced::kept> {
  using RunsAs = Max<Reduced::kept>;
  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto y, auto x) {
    return only_where(x == y && sum(weft::apply<Weight>(x - y), axes, keepdims) < 2, g);
  }
};

/// `log(sum(exp(x)))` where the greatest element is 0, with the digits that the others add to its 1. It is 0
/// if all are -infinity.
template <Reduced Form>
constexpr auto log_total(auto shifted, auto axes) {
  const auto tops = typed_like(shifted, shifted == 0);
  const auto below = apply_with<Sum<Form>>(axes, weft::apply<Weight>(shifted) - tops);
  return log1p(below + (maximum(apply_with<Sum<Form>>(axes, tops), 1) - 1));
}

template <class H>
struct Moments {
  H mean;
  H centred;
  H variance;
};

/// The first mean is rounded, so the distances from it have a mean too, and taking that away makes a constant
/// exactly 0. `average` keeps its axes.
template <class H>
constexpr Moments<H> moments(H x, auto average) {
  const H rough = stop_gradient(average(x));
  const H distance = x - rough;
  const H error = average(distance);
  const H variance = average(square(distance)) - minimum(square(error), by_precision(x, 1e38, 1e308));
  return {rough + error, distance - error, where(variance < 0, 0, variance)};
}

constexpr auto moments_along(auto x, auto axes) {
  return moments(x, [&](auto terms) { return mean(terms, axes, keepdims); });
}

template <Reduced Form>
constexpr auto in_form(auto kept, [[maybe_unused]] auto axes) {
  if constexpr (Form == Reduced::kept) {
    return kept;
  } else {
    return squeeze(kept, axes);
  }
}

template <Reduced Form>
struct LogSumExp {
  constexpr auto operator()(auto x, auto axes) const {
    const auto top = stop_gradient((weft::max)(x, axes, keepdims));
    const auto shifted = x - where(abs(top) == infinity, 0, top);
    return in_form<Form>(log_total<Reduced::kept>(shifted, axes) + top, axes);
  }
};

struct Softmax {
  constexpr auto operator()(auto x, auto axes) const {
    const auto weights = weft::apply<Weight>(x - apply_with<Peak>(axes, x));
    return weights / sum(weights, axes, keepdims);
  }
};

struct LogSoftmax {
  constexpr auto operator()(auto x, auto axes) const {
    const auto shifted = x - apply_with<Peak>(axes, x);
    return shifted - log_total<Reduced::kept>(shifted, axes);
  }
};

struct LayerNorm {
  constexpr auto operator()(auto x, auto axes, auto epsilon) const {
    const auto found = moments_along(x, axes);
    return found.centred * rsqrt(found.variance + epsilon);
  }
};

}  // namespace detail

/// `log(sum(exp(x)))` without overflow. It takes the options of any reduction.
template <detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto logsumexp(X&& x, Options... options) {
  using Parsed = detail::ReductionOptions<Options...>;
  return detail::Composite<"logsumexp", detail::LogSumExp<Parsed::form>>{}(std::forward<X>(x),
                                                                           Parsed::axes(options...));
}

template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto softmax(X&& x, const Axes& axes = {}) {
  return detail::Composite<"softmax", detail::Softmax>{}(std::forward<X>(x), axes);
}

template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto log_softmax(X&& x, const Axes& axes = {}) {
  return detail::Composite<"log_softmax", detail::LogSoftmax>{}(std::forward<X>(x), axes);
}

/// Zero mean and unit variance along the axes. Scale and shift it with `*` and `+`, which fuse.
template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>,
          detail::Operand Epsilon = Constant<1e-5>>
WEFT_INLINE constexpr auto layer_norm(X&& x, const Axes& axes = {}, const Epsilon& epsilon = {}) {
  return detail::Composite<"layer_norm", detail::LayerNorm>{}(std::forward<X>(x), axes, epsilon);
}

}  // namespace weft
