#pragma once

#include <limits>
#include <tuple>

#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/linalg/right_sides.hpp>
#include <weft/ops/linalg/spectra.hpp>
#include <weft/ops/reduce/reduce.hpp>

// What rests on the singular values that count: those above a tolerance times the largest. The tolerance is
// the type's epsilon times the greater extent, unless it is given.
namespace weft {
namespace detail {

/// Passes on the pseudo-inverse of its second operand, and gives it Golub and Pereyra's gradient. The SVD's
/// own would be wrong where singular values repeat.
struct AsPseudoInverse : MatrixOp {
  static constexpr std::string_view name = "AsPseudoInverse";
  static constexpr int arity = 2;
  static constexpr int shape_like = 0;

  template <class H>
  static constexpr std::tuple<NoGradient, H> gradient(H g, H y, H /*value*/, H a) {
    // Products are grouped so that none is square in the number of rows, which least squares has many of.
    const H yt = transposed(y);
    const H projection = matmul(y, a);
    const H total = stop_gradient(sum(abs(y), axis<-2, -1>, keepdims));  // keeps y y' within range
    const H scale = where(total == 0, 1, total);
    const H left = matmul(transposed(g), matmul(y / scale, yt));
    const H right = matmul(yt, matmul(y, transposed(g)));
    return {no_gradient, (left - matmul(a, matmul(y, left))) * scale + right - matmul(right, projection) -
                             matmul(yt, matmul(g, yt))};
  }
};

/// Which of the singular values of `a`, along the last axis, count.
template <class H>
constexpr auto counting_values(H values, H a, auto... tolerance) {
  const H first = where(positions(values, axis<-1>) == 0, values, 0);
  const H largest = sum(first, axis<-1>, keepdims);  // unlike `max`, also of no values
  if constexpr (sizeof...(tolerance) > 0) {
    return values > (largest * ... * typed_like(a, tolerance));
  } else {
    const double epsilon =
        by_precision(a, std::numeric_limits<float>::epsilon(), std::numeric_limits<double>::epsilon());
    return values >
           largest * (maximum(apply_with<Count>(axis<-2>, a), apply_with<Count>(axis<-1>, a)) * epsilon);
  }
}

struct PseudoInverse {
  template <class H>
  constexpr H operator()(H a, auto... tolerance) const {
    const H fixed = stop_gradient(a);
    const auto [u, values, v] = Svd<true>::unpack<H>(weft::apply<Svd<true>>(fixed), fixed);
    const H scaled = where(counting_values(values, fixed, tolerance...), v / values, 0);
    return weft::apply<AsPseudoInverse>(matmul(scaled, transposed(u)), a);
  }
};

struct LeastSquares {
  /// One step of refinement makes up for multiplying by an explicit inverse.
  template <class H>
  constexpr H operator()(H a, auto b, auto... tolerance) const {
    const H sides = ColumnAxis<true>::of<H>(b, a, b);
    const H inverse = PseudoInverse{}(a, tolerance...);
    const H rough = matmul(inverse, sides);
    return ColumnAxis<false>::of<H>(rough + matmul(inverse, sides - matmul(a, rough)), a, b);
  }
};

struct MatrixRank {
  constexpr auto operator()(auto a, auto... tolerance) const {
    return sum(counting_values(weft::apply<Svd<false>>(a), a, tolerance...), axis<-1>);
  }
};

template <class... Tolerance>
concept OptionalTolerance = sizeof...(Tolerance) <= 1 && (Scalar<Tolerance> && ...);

}  // namespace detail

/// The pseudo-inverse of Moore and Penrose.
template <detail::ArrayOperand A, class... Tolerance>
  requires detail::OptionalTolerance<Tolerance...>
WEFT_INLINE constexpr auto pinv(A&& a, Tolerance... tolerance) {
  return detail::Composite<"pinv", detail::PseudoInverse>{}(std::forward<A>(a), std::move(tolerance)...);
}

/// The shortest of the `x` that bring `a x` nearest to `b`. The shapes of `b` are as in `solve`.
template <detail::ArrayOperand A, detail::ArrayOperand B, class... Tolerance>
  requires detail::OptionalTolerance<Tolerance...>
WEFT_INLINE constexpr auto lstsq(A&& a, B&& b, Tolerance... tolerance) {
  return detail::Composite<"lstsq", detail::LeastSquares>{}(std::forward<A>(a), std::forward<B>(b),
                                                            std::move(tolerance)...);
}

/// As int64. It is 0 for a matrix that is not finite.
template <detail::ArrayOperand A, class... Tolerance>
  requires detail::OptionalTolerance<Tolerance...>
WEFT_INLINE constexpr auto matrix_rank(A&& a, Tolerance... tolerance) {
  return detail::Composite<"matrix_rank", detail::MatrixRank>{}(std::forward<A>(a), std::move(tolerance)...);
}

}  // namespace weft
