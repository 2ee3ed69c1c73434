#pragma once

#include <tuple>

#include <weft/ops/linalg/packed_factors.hpp>

// Eigenvalues of symmetric matrices, and singular values. The gradients divide by the gaps between values,
// and leave out a term whose gap is 0. So those of the values alone are finite.
namespace weft {
namespace detail {

template <bool WithVectors>
struct Eigh : MatrixOp {
  static constexpr std::string_view name = WithVectors ? "Eigh" : "Eigenvalues";
  static constexpr int result_axes = WithVectors ? 2 : 1;

  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    return in[0] < 2 ? dynamic : in[0] - 2 + result_axes;
  }
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    const MatrixShape a = MatrixShape::square(name, in[0]);
    return WithVectors ? packed_shape(a, true, false, true) : a.with({a.rows});
  }
  static constexpr Index flops(NoAttributes /*none*/, Shapes in, const Shape& /*result*/) {
    return cubic_flops(in[0], WithVectors ? 27 : 4);
  }

  template <class H>
  static constexpr H gradient(H g, H y, H a) {
    if constexpr (WithVectors) {
      const H v = first_factor(y, a);
      const H values = packed_values(y, a);
      const H turning = div_no_nan(matmul(transposed(v), first_factor(g, a)), values - transposed(values));
      return folded_into_lower<H>(matmul(v * packed_values(g, a) + matmul(v, turning), transposed(v)));
    } else {
      const H v = first_factor<H>(weft::apply<Eigh<true>>(a), a);
      return folded_into_lower<H>(matmul(v * expand_dims(g, axis<-2>), transposed(v)));
    }
  }
};

template <bool WithVectors>
struct Svd : MatrixOp {
  static constexpr std::string_view name = WithVectors ? "Svd" : "SingularValues";
  static constexpr int result_axes = WithVectors ? 2 : 1;

  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    return in[0] < 2 ? dynamic : in[0] - 2 + result_axes;
  }
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    const MatrixShape a(name, in[0]);
    return WithVectors ? packed_shape(a, true, true, true) : a.with({a.least()});
  }
  static constexpr Index flops(NoAttributes /*none*/, Shapes in, const Shape& /*result*/) {
    return cubic_flops(in[0], WithVectors ? 63 : 8);
  }

  /// U, the values as a matrix of one row, and V.
  template <class H>
  static constexpr std::tuple<H, H, H> unpack(H packed, H a) {
    return {first_factor(packed, a), packed_values(packed, a), second_factor(packed, a, 1)};
  }

  template <class H>
  static constexpr H gradient(H g, H y, H a) {
    if constexpr (WithVectors) {
      const auto [u, values, v] = unpack(y, a);
      const auto [by_u, by_values, by_v] = unpack(g, a);
      const H along_u = matmul(transposed(u), by_u);
      const H along_v = matmul(transposed(v), by_v);
      const H skew_u = along_u - transposed(along_u);
      const H skew_v = along_v - transposed(along_v);
      const H turning = div_no_nan(skew_u + skew_v, values - transposed(values)) +
                        div_no_nan(skew_u - skew_v, values + transposed(values));
      // Nothing lies outside a square factor but rounding error, which a tiny value would blow up.
      const H excess = apply_with<Count>(axis<-2>, a) - apply_with<Count>(axis<-1>, a);
      const H outside_u = where(excess > 0, div_no_nan(by_u - matmul(u, along_u), values), 0);
      const H outside_v = where(excess < 0, div_no_nan(by_v - matmul(v, along_v), values), 0);
      return matmul(u * by_values + matmul(u, turning * 0.5) + outside_u, transposed(v)) +
             matmul(u, transposed(outside_v));
    } else {
      const auto [u, values, v] = unpack<H>(weft::apply<Svd<true>>(a), a);
      return matmul(u * expand_dims(g, axis<-2>), transposed(v));
    }
  }
};

struct EighFactors {
  static constexpr int results = 2;
  constexpr auto operator()(auto a) const {
    const auto packed = weft::apply<Eigh<true>>(a);
    return std::tuple{squeeze(packed_values(packed, a), axis<-2>), first_factor(packed, a)};
  }
};

struct SvdFactors {
  static constexpr int results = 3;
  constexpr auto operator()(auto a) const {
    const auto [u, values, v] = Svd<true>::unpack(weft::apply<Svd<true>>(a), a);
    return std::tuple{u, squeeze(values, axis<-2>), transposed(v)};
  }
};

}  // namespace detail

/// The eigenvalues of symmetric matrices in rising order, and the eigenvectors as columns. The largest
/// element of each vector is positive. It reads the lower triangle.
template <detail::ArrayOperand A>
WEFT_INLINE constexpr auto eigh(A&& a) {
  return detail::Composite<"eigh", detail::EighFactors>{}(std::forward<A>(a));
}

WEFT_UNARY(eigvalsh, Eigh<false>)

/// For m x n matrices, with k the lesser: U (m x k), the k singular values in falling order, and V' (k x n).
/// The largest element of each row of V' is positive.
template <detail::ArrayOperand A>
WEFT_INLINE constexpr auto svd(A&& a) {
  return detail::Composite<"svd", detail::SvdFactors>{}(std::forward<A>(a));
}

WEFT_UNARY(svdvals, Svd<false>)

}  // namespace weft
