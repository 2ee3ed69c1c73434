#pragma once

#include <tuple>

#include <weft/ops/linalg/packed_factors.hpp>
#include <weft/ops/linalg/solve.hpp>

namespace weft {
namespace detail {

struct Qr : MatrixOp {
  static constexpr std::string_view name = "Qr";

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    return packed_shape(MatrixShape(name, in[0]), true, true, false);
  }
  static constexpr Index flops(NoAttributes /*none*/, Shapes in, const Shape& /*result*/) {
    return cubic_flops(in[0], 8);
  }

  template <class H>
  static constexpr std::tuple<H, H> unpack(H packed, H a) {
    return {first_factor(packed, a), transposed(second_factor(packed, a, 0))};
  }

  /// Q depends only on the leading square of R, which a rectangular identity picks out.
  template <class H>
  static constexpr H gradient(H g, H y, H a) {
    const auto [q, r] = unpack(y, a);
    const auto [by_q, by_r] = unpack(g, a);
    const H along = matmul(transposed(q), by_q);
    const H turning = along - matmul(by_r, transposed(r));
    const H by_leading = by_q + matmul(q, tril(turning - transposed(turning), -1) - along);
    const H leading = weft::apply<BroadcastLike>(eye_like(r), r);
    const H inverse = weft::apply<SolveTriangular<true>>(matmul(leading, transposed(r)), leading);
    return matmul(q, by_r) + matmul(by_leading, inverse);
  }
};

struct QrFactors {
  static constexpr int results = 2;
  constexpr auto operator()(auto a) const { return Qr::unpack(weft::apply<Qr>(a), a); }
};

}  // namespace detail

/// For m x n matrices, with k the lesser: Q (m x k) with orthonormal columns, and the upper triangular R
/// (k x n). The signs are NumPy's.
template <detail::ArrayOperand A>
WEFT_INLINE constexpr auto qr(A&& a) {
  return detail::Composite<"qr", detail::QrFactors>{}(std::forward<A>(a));
}

}  // namespace weft
