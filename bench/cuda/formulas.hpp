#pragma once

#include <numbers>
#include <string_view>
#include <tuple>

#include <weft/cuda.hpp>

// The formulas that are timed on a GPU. The tests assert their launches and their traffic.
namespace bench {

using Matrix = weft::cuda::Array<float, 2>;
using Vector = weft::cuda::Array<float, 1>;

/// Matrices of one shape, a column, and two rows.
struct DeviceOperands {
  Matrix a, b, c, d, e, column;
  Vector row, bias;
};

inline constexpr auto call_price =
    weft::fuse([](auto spot, auto strike, auto time, auto rate, auto volatility) {
      const auto normal_cdf = [](auto x) { return 0.5 + 0.5 * weft::erf(x * (std::numbers::sqrt2 / 2)); };
      const auto spread = volatility * weft::sqrt(time);
      const auto d1 = (weft::log(spot / strike) + (rate + 0.5 * volatility * volatility) * time) / spread;
      return spot * normal_cdf(d1) - strike * weft::exp(-rate * time) * normal_cdf(d1 - spread);
    });

inline constexpr auto adam = weft::fuse([](auto p, auto m, auto v, auto g) {
  m = 0.9 * m + 0.1 * g;
  v = 0.999 * v + 0.001 * g * g;
  return std::tuple(p - 1e-2 * m / (weft::sqrt(v) + 1e-8), m, v);
});

/// Calls `visit(name, whole matrices that it must read or write, formula, arrays that it updates...)`.
void for_each_formula(DeviceOperands& o, auto visit) {
  using weft::axis;
  using weft::keepdims;
  const auto x = weft::input<"x">(o.a);
  const auto weights = exp(x - weft::max(x, axis<-1>, keepdims));
  const auto softmax = weights / sum(weights, axis<-1>, keepdims);
  const auto centred = x - mean(x, axis<-1>, keepdims);
  const auto deviation = sqrt(mean(centred * centred, axis<-1>, keepdims) + 1e-5);
  const auto layer_norm = centred / deviation * weft::input<"scale">(o.row) + weft::input<"bias">(o.bias);
  const auto price =
      call_price(weft::input<"spot">(o.a), weft::input<"strike">(o.b), weft::input<"time">(o.c),
                 weft::input<"rate">(o.d), weft::input<"volatility">(o.e));

  visit("multiply_add", 5, x * o.b + o.c * o.d);
  visit("gelu", 2, 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))));
  visit("broadcast", 2, relu(x * o.column + o.row));
  visit("squared_distance", 2, sum(square(x - o.b)));
  visit("column_dot", 2, sum(x * o.b, axis<0>));
  visit("softmax", 2, softmax);
  visit("layer_norm", 2, layer_norm);
  visit("softmax_gradient", 3, weft::grad<"x">(softmax, o.b));
  visit("layer_norm_gradient", 3, weft::grad<"x">(layer_norm, o.b));
  visit("layer_norm_all_gradients", 3, weft::grad<"x", "scale", "bias">(layer_norm, o.b));
  visit("black_scholes_greeks", 11,
        weft::value_and_grad<"spot", "strike", "time", "rate", "volatility">(price));
  visit("adam", 7, adam(o.c, o.d, o.e, o.a), o.c, o.d, o.e);
}

}  // namespace bench
