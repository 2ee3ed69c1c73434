#pragma once

#include <tuple>

#include <weft/ops/linalg/solve.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/shape/unstack.hpp>

namespace weft {
namespace detail {

/// `det(a) * inv(a)`, which a singular matrix has too. Only its own gradient needs the inverse.
struct Adjugate : SquareMatrixOp<Adjugate, 8> {
  static constexpr std::string_view name = "Adjugate";

  template <class H>
  static constexpr H gradient(H g, H y, H a) {
    const H inverse = transposed(H(weft::apply<Inverse>(a)));
    return sum(g * y, axis<-2, -1>, keepdims) * inverse - matmul(inverse, matmul(g, transposed(y)));
  }
};

/// With `AsLogarithm`, the result has a last axis of two: the sign, and the logarithm of the magnitude.
template <bool AsLogarithm>
struct Determinant : MatrixOp {
  static constexpr std::string_view name = AsLogarithm ? "LogDeterminant" : "Determinant";
  static constexpr int result_axes = AsLogarithm ? 1 : 0;

  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    return in[0] < 2 ? dynamic : in[0] - 2 + result_axes;
  }
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    return MatrixShape::square(name, in[0]).with(AsLogarithm ? Dims{2} : Dims{});
  }
  static constexpr Index flops(NoAttributes /*none*/, Shapes in, const Shape& /*result*/) {
    return cubic_flops(in[0], 2);
  }

  template <class H>
  static constexpr H gradient(H g, H /*y*/, H a) {
    if constexpr (AsLogarithm) {
      const H by_logarithm = apply_with<SplitPart<1>>(EqualParts<2, StaticAxes<-1>>{}, g);
      return expand_dims(by_logarithm, axis<-1>) * transposed(H(weft::apply<Inverse>(a)));
    } else {
      return expand_dims(g, axis<-2, -1>) * transposed(H(weft::apply<Adjugate>(a)));
    }
  }
};

struct SignAndLogDeterminant {
  static constexpr int results = 2;
  constexpr auto operator()(auto a) const {
    return Unstack<2, StaticAxes<-1>>{}(weft::apply<Determinant<true>>(a));
  }
};

}  // namespace detail

/// The product of the pivots does not overflow on the way. Its gradient is right at a singular matrix too.
WEFT_UNARY(det, Determinant<false>)

/// The determinant's sign, and the logarithm of its magnitude: 0 and -infinity for a singular matrix.
template <detail::ArrayOperand A>
WEFT_INLINE constexpr auto slogdet(A&& a) {
  return detail::Composite<"slogdet", detail::SignAndLogDeterminant>{}(std::forward<A>(a));
}

}  // namespace weft
