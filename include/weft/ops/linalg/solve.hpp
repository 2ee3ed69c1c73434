#pragma once

#include <tuple>

#include <weft/ops/linalg/right_sides.hpp>

// Systems of equations with square matrices.
namespace weft {
namespace detail {

template <class Op, Index Thirds>
struct Solving : MatrixOp {
  static constexpr int arity = 2;

  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    if (in[0] < 2 || in[1] < 1) return dynamic;
    return are_vectors(in[0], in[1]) ? in[0] - 1 : static_cast<int>(greater(in[0], in[1]));
  }

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    return solution_shape(Op::name, MatrixShape::square(Op::name, in[0]), in);
  }

  static constexpr Index flops(NoAttributes /*none*/, Shapes in, const Shape& result) {
    return cubic_flops(in[0], Thirds) + (Thirds > 0 ? 2 : 1) * element_count(result) * in[0].back();
  }

  /// The gradient by every element of `a`, from that by `b` before its batch axes are summed.
  template <class H>
  static constexpr H by_matrix(H by_sides, H y, H a, H b) {
    const H columns = ColumnAxis<true>::of(-by_sides, a, b);
    return weft::apply<SumLike>(matmul(columns, transposed(ColumnAxis<true>::of(y, a, b))), a);
  }
};

struct Solve : Solving<Solve, 2> {
  static constexpr std::string_view name = "Solve";

  template <class H>
  static constexpr std::tuple<H, H> gradient(H g, H y, H a, H b) {
    const H by_sides = weft::apply<Solve>(transposed(a), g);
    return {by_matrix(by_sides, y, a, b), weft::apply<SumLike>(by_sides, b)};
  }
};

template <bool Lower>
struct SolveTriangular : Solving<SolveTriangular<Lower>, 0> {
  static constexpr std::string_view name = Lower ? "SolveLower" : "SolveUpper";

  template <class H>
  static constexpr std::tuple<H, H> gradient(H g, H y, H a, H b) {
    const H by_sides = weft::apply<SolveTriangular<!Lower>>(transposed(a), g);
    const H whole = SolveTriangular::by_matrix(by_sides, y, a, b);
    return {Lower ? tril(whole) : triu(whole), weft::apply<SumLike>(by_sides, b)};
  }
};

struct Inverse : SquareMatrixOp<Inverse, 8> {
  static constexpr std::string_view name = "Inverse";

  template <class H>
  static constexpr H gradient(H g, H y, H /*a*/) {
    return matmul(transposed(y), matmul(-g, transposed(y)));
  }
};

struct Cholesky : SquareMatrixOp<Cholesky, 1> {
  static constexpr std::string_view name = "Cholesky";

  /// `inv(y') * P * inv(y)`, where P is the lower triangle of `y' g` with half its diagonal.
  template <class H>
  static constexpr H gradient(H g, H y, H /*a*/) {
    const auto divided = [&](H x) -> H { return weft::apply<SolveTriangular<false>>(transposed(y), x); };
    const H product = matmul(transposed(y), g);
    return folded_into_lower(divided(transposed(divided((tril(product) + tril(product, -1)) * 0.5))));
  }
};

template <bool Lower>
struct TriangleTag {};

template <int Exponent>
struct MatrixPower {
  template <class H>
  constexpr H operator()(H a) const {
    a = Moved<Moving::equals_to_end>{}(a, axis<-2, -1>);  // changes nothing, but refuses other shapes
    if constexpr (Exponent == 0) {
      return weft::apply<BroadcastLike>(eye_like(a), a);
    } else if constexpr (Exponent < 0) {
      return by_squaring(H(weft::apply<Inverse>(a)), -Index{Exponent});
    } else {
      return by_squaring(a, Exponent);
    }
  }

 private:
  template <class H>
  static constexpr H by_squaring(H a, Index exponent) {
    if (exponent == 1) return a;
    const H even = by_squaring(H(matmul(a, a)), exponent / 2);
    return exponent % 2 == 0 ? even : matmul(even, a);
  }
};

}  // namespace detail

inline constexpr detail::TriangleTag<true> lower_triangle;
inline constexpr detail::TriangleTag<false> upper_triangle;

/// The `x` of `a x = b`, by elimination with partial pivoting. `b` holds vectors if it has one axis, or one
/// less than `a`, and otherwise matrices. Batch axes broadcast.
template <detail::ArrayOperand A, detail::ArrayOperand B>
WEFT_INLINE constexpr auto solve(A&& a, B&& b) {
  return weft::apply<detail::Solve>(std::forward<A>(a), std::forward<B>(b));
}

/// As `solve`, but reads only the `lower_triangle` or the `upper_triangle` of `a`.
template <detail::ArrayOperand A, detail::ArrayOperand B, bool Lower>
WEFT_INLINE constexpr auto solve_triangular(A&& a, B&& b, detail::TriangleTag<Lower> /*which*/) {
  return weft::apply<detail::SolveTriangular<Lower>>(std::forward<A>(a), std::forward<B>(b));
}

WEFT_UNARY(inv, Inverse)

/// The lower triangular L with `L L' = a`. It reads the lower triangle of `a`.
WEFT_UNARY(cholesky, Cholesky)

/// A negative power is that of the inverse.
template <int Exponent, detail::ArrayOperand A>
WEFT_INLINE constexpr auto matrix_power(A&& a) {
  return detail::Composite<"matrix_power", detail::MatrixPower<Exponent>>{}(std::forward<A>(a));
}

}  // namespace weft
