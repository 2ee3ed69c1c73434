#pragma once

#include <cmath>
#include <tuple>

#include <weft/cpu/math.hpp>
#include <weft/ops/elementwise/piecewise.hpp>

// Remainders that are exact however large the quotient, which `a - floor(a / b) * b` is not.
namespace weft::detail::inline WEFT_ISA::importing {

/// The remainder of floats that has the sign of the divisor.
struct FloorMod : ElementwiseOp {
  static constexpr std::string_view name = "FloorMod";
  static constexpr int arity = 2;
  static constexpr int cost = 128;

  template <class V>
  static V compute(V a, V b) {
    typename V::value_type values[V::size];
    typename V::value_type divisors[V::size];
    a.store_unaligned(values);
    b.store_unaligned(divisors);
    for (std::size_t lane = 0; lane < V::size; ++lane) {
      const auto rest = std::fmod(values[lane], divisors[lane]);
      values[lane] = rest != 0 && (rest < 0) != (divisors[lane] < 0) ? rest + divisors[lane] : rest;
    }
    return V::load_unaligned(values);
  }

  static constexpr auto gradient(auto g, auto /*y*/, auto a, auto b) {
    return std::tuple{g, -g * floor(a / b)};
  }
};

/// C's remainder, which has the sign of `a`.
template <class V>
V truncated_remainder(V a, V b) {
  if (!is_floating(a.dtype())) return a - a / b * b;
  const V size = weft::apply<FloorMod>(where(a < 0, -a, a), abs(b));
  return where(a < 0, -size, size);
}

template <class V>
V has_other_sign(V remainder, V b) {
  return remainder != 0 && ((remainder < 0) ^ (b < 0));
}

/// Python's remainder, which has the sign of `b`.
template <class V>
V floored_remainder(V a, V b) {
  if (is_floating(a.dtype())) return weft::apply<FloorMod>(a, b);
  const V remainder = truncated_remainder(a, b);
  return where(has_other_sign(remainder, b), remainder + b, remainder);
}

}  // namespace weft::detail::inline WEFT_ISA::importing
