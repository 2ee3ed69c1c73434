#pragma once

#include <weft/core/floats.hpp>
#include <weft/expr/fuse.hpp>
#include <weft/ops/identity.hpp>
#include <weft/ops/math.hpp>
#include <weft/ops/piecewise.hpp>
#include <weft/ops/reduce.hpp>

// Composites of reductions and elementwise ops.
namespace weft {
namespace detail::inline WEFT_ISA {

/// The greatest element along some axes, which the composites below subtract and whose gradient cancels.
constexpr auto peak(auto x, auto axes) { return stop_gradient((weft::max)(x, axes, keepdims)); }

template <Reduced Form>
struct Variance {
  constexpr auto operator()(auto given, auto axes) const {
    const auto x = as_floating(given);
    return apply_with<Mean<Form>>(axes, square(x - mean(x, axes, keepdims)));
  }
};

template <Reduced Form>
struct LogSumExp {
  constexpr auto operator()(auto x, auto axes) const {
    const auto top = peak(x, axes);
    const auto shift = where(abs(top) == infinity, 0, top);
    const auto result = log(sum(exp(x - shift), axes, keepdims)) + shift;
    if constexpr (Form == Reduced::kept) {
      return result;
    } else {
      return squeeze(result, axes);
    }
  }
};

struct Softmax {
  constexpr auto operator()(auto x, auto axes) const {
    const auto weights = exp(x - peak(x, axes));
    return weights / sum(weights, axes, keepdims);
  }
};

struct LogSoftmax {
  constexpr auto operator()(auto x, auto axes) const {
    const auto shifted = x - peak(x, axes);
    return shifted - log(sum(exp(shifted), axes, keepdims));
  }
};

struct LayerNorm {
  constexpr auto operator()(auto x, auto axes, auto epsilon) const {
    const auto centred = x - mean(x, axes, keepdims);
    return centred * rsqrt(mean(square(centred), axes, keepdims) + epsilon);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The mean squared distance from the mean. It takes the options of any reduction.
template <detail::ArrayOperand X, class... Options>
constexpr auto variance(X&& x, Options... options) {
  using Parsed = detail::ReductionOptions<Options...>;
  return detail::Fused<"variance", detail::Variance<Parsed::form>>{}(std::forward<X>(x),
                                                                     Parsed::axes(options...));
}

/// `log(sum(exp(x)))` without overflow. It takes the options of any reduction.
template <detail::ArrayOperand X, class... Options>
constexpr auto logsumexp(X&& x, Options... options) {
  using Parsed = detail::ReductionOptions<Options...>;
  return detail::Fused<"logsumexp", detail::LogSumExp<Parsed::form>>{}(std::forward<X>(x),
                                                                       Parsed::axes(options...));
}

template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
constexpr auto softmax(X&& x, const Axes& axes = {}) {
  return detail::Fused<"softmax", detail::Softmax>{}(std::forward<X>(x), axes);
}

template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
constexpr auto log_softmax(X&& x, const Axes& axes = {}) {
  return detail::Fused<"log_softmax", detail::LogSoftmax>{}(std::forward<X>(x), axes);
}

/// Zero mean and unit variance along the axes. Scale and shift it with `*` and `+`, which fuse.
template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>,
          detail::Operand Epsilon = Constant<1e-5>>
constexpr auto layer_norm(X&& x, const Axes& axes = {}, const Epsilon& epsilon = {}) {
  return detail::Fused<"layer_norm", detail::LayerNorm>{}(std::forward<X>(x), axes, epsilon);
}

}  // namespace WEFT_ISA
}  // namespace weft
