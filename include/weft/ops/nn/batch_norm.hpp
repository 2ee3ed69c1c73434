#pragma once

#include <tuple>

#include <weft/ops/nn/bias_add.hpp>
#include <weft/ops/nn/normalize.hpp>
#include <weft/ops/reduce/broadcast.hpp>

namespace weft {
namespace detail {

struct BatchNormInference {
  constexpr auto operator()(auto x, auto gamma, auto beta, auto mean, auto variance, auto channel,
                            auto epsilon) const {
    const auto along = [&](auto vector) { return apply_with<AlongAxis>(channel, vector, x); };
    return (x - along(mean)) * along(gamma * rsqrt(variance + epsilon)) + along(beta);
  }
};

struct BatchNormTraining {
  static constexpr int results = 3;
  constexpr auto operator()(auto x, auto gamma, auto beta, auto channel, auto epsilon) const {
    const auto scale = apply_with<AlongAxis>(channel, gamma, x);
    const auto count = apply_with<Count>(AllAxes{}, x) / apply_with<Count>(AllAxes{}, gamma);
    const auto [mean, centred, variance] =
        moments(x, [&](auto terms) { return weft::apply<SumLike>(terms, scale) / count; });
    return std::tuple{centred * (scale * rsqrt(variance + epsilon)) + apply_with<AlongAxis>(channel, beta, x),
                      weft::apply<ReshapeLike>(mean, gamma), weft::apply<ReshapeLike>(variance, gamma)};
  }
};

}  // namespace detail

/// Normalises by given statistics. All but `x` have one value for each index on the channel axis.
template <detail::ArrayOperand X, detail::ArrayOperand Gamma, detail::ArrayOperand Beta,
          detail::ArrayOperand Mean, detail::ArrayOperand Variance,
          detail::AxesArgument Axes = detail::StaticAxes<1>, detail::Operand Epsilon = Constant<1e-5>>
WEFT_INLINE constexpr auto batch_norm(X&& x, Gamma&& gamma, Beta&& beta, Mean&& mean, Variance&& variance,
                                      const Axes& channel = {}, const Epsilon& epsilon = {}) {
  return detail::Composite<"batch_norm", detail::BatchNormInference>{}(
      std::forward<X>(x), std::forward<Gamma>(gamma), std::forward<Beta>(beta), std::forward<Mean>(mean),
      std::forward<Variance>(variance), channel, epsilon);
}

/// Normalises by the batch's own statistics, and has three results: `auto [y, mean, variance] = ...`.
template <detail::ArrayOperand X, detail::ArrayOperand Gamma, detail::ArrayOperand Beta,
          detail::AxesArgument Axes = detail::StaticAxes<1>, detail::Operand Epsilon = Constant<1e-5>>
WEFT_INLINE constexpr auto batch_norm_training(X&& x, Gamma&& gamma, Beta&& beta, const Axes& channel = {},
                                               const Epsilon& epsilon = {}) {
  return detail::Composite<"batch_norm", detail::BatchNormTraining>{}(
      std::forward<X>(x), std::forward<Gamma>(gamma), std::forward<Beta>(beta), channel, epsilon);
}

}  // namespace weft
