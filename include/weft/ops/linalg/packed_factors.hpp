#pragma once

#include <weft/ops/linalg/matrices.hpp>

// An op has one result, so a factorisation *packs* its factors into one matrix, one below the other. For an
// m x n operand each has k = min(m, n) columns:
//   QR: Q (m rows), R' (n rows)
//   SVD: U (m), V (n), the values (1)
//   eigh: the vectors (m), the values (1)
namespace weft::detail {

/// The shape of packed factors.
constexpr Shape packed_shape(const MatrixShape& a, bool has_first, bool has_second, bool has_values) {
  const Index first = has_first ? a.rows : 0;
  const Index second = has_second ? a.columns : 0;
  return a.with({first < 0 || second < 0 ? dynamic : first + second + (has_values ? 1 : 0), a.least()});
}

/// Which rows of packed factors are meant: the first m, or else the n or 1 that end before `rows_after` more.
struct WhichFactor {
  bool is_first{};
  bool is_values{};
  Index rows_after{};

  static constexpr void fields(auto& self, auto&& field) {
    field("is_first", self.is_first);
    field("is_values", self.is_values);
    field("rows_after", self.rows_after);
  }
};

/// One factor. The second operand is the matrix that was factored.
struct FactorRows : ViewOp {
  static constexpr std::string_view name = "FactorRows";
  static constexpr std::string_view gradient_name = "FactorRowsGradient";
  using Attributes = WhichFactor;
  static constexpr int arity = 2;
  static constexpr Flow flow = Flow::drops;

  static constexpr Shape shape(const WhichFactor& which, Shapes in) {
    Shape result = in[0];
    result[result.size() - 2] = which.is_values ? 1 : in[1][in[1].size() - (which.is_first ? 2 : 1)];
    return result;
  }

  static constexpr AxisSet cut_axes(const WhichFactor& /*which*/, int rank) { return {1U << (rank - 2)}; }

  static constexpr Placement place(const WhichFactor& which, Shapes in, const Dims& strides,
                                   const Shape& result) {
    const int rows = result.size() - 2;
    return {strides, which.is_first ? 0 : (in[0][rows] - result[rows] - which.rows_after) * strides[rows]};
  }

  template <class H>
  static constexpr H gradient(Recorded<WhichFactor> which, H g, H /*y*/, H packed, auto a) {
    return apply_with<ViewGradient<FactorRows>>(which, g, packed, a);
  }
};

template <class H>
constexpr H first_factor(H packed, H a) {
  return apply_with<FactorRows>(Given<WhichFactor>{{.is_first = true}}, packed, a);
}

template <class H>
constexpr H second_factor(H packed, H a, Index rows_after) {
  return apply_with<FactorRows>(Given<WhichFactor>{{.rows_after = rows_after}}, packed, a);
}

/// As a matrix of one row.
template <class H>
constexpr H packed_values(H packed, H a) {
  return apply_with<FactorRows>(Given<WhichFactor>{{.is_values = true}}, packed, a);
}

}  // namespace weft::detail
