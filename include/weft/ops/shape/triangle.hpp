#pragma once

#include <weft/ops/elementwise/logic.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/sources/filled.hpp>
#include <weft/ops/sources/positions.hpp>

// Diagonals and triangles of the matrices in the last two axes. Diagonal 0 is the main one, and those above
// it count up.
namespace weft {
namespace detail {

struct WhichDiagonal {
  Index offset = 0;

  static constexpr void fields(auto& self, auto&& field) { field("offset", self.offset); }
};

struct Diagonal : ViewOp {
  static constexpr std::string_view name = "Diagonal";
  static constexpr std::string_view gradient_name = "DiagonalGradient";
  using Attributes = WhichDiagonal;
  static constexpr Flow flow = Flow::drops;

  static constexpr int rank(const WhichDiagonal& /*which*/, Ranks in) {
    return in[0] == dynamic ? dynamic : in[0] < 2 ? bad_axis : in[0] - 1;
  }

  static constexpr Shape shape(const WhichDiagonal& which, Shapes in) {
    const int last = in[0].size() - 1;
    if (last < 1) fail<ShapeError>(name, ": shape ", in[0], " has fewer than two axes");
    const Index rows = in[0][last - 1], columns = in[0][last];
    const Index length =
        which.offset < 0 ? lesser(rows + which.offset, columns) : lesser(rows, columns - which.offset);
    Shape result = in[0];
    result.erase(last);
    result[last - 1] = rows == dynamic || columns == dynamic ? dynamic : greater(length, 0);
    return result;
  }

  static constexpr AxisSet cut_axes(const WhichDiagonal& /*which*/, int rank) { return {3U << (rank - 2)}; }

  static constexpr Placement place(const WhichDiagonal& which, Shapes /*in*/, const Dims& strides,
                                   const Shape& result) {
    const int last = strides.size() - 1;
    Placement placement{strides};
    placement.strides.erase(last);
    placement.strides[last - 1] += strides[last];
    if (result.back() > 0)
      placement.offset = which.offset * (which.offset < 0 ? -strides[last - 1] : strides[last]);
    return placement;
  }

  static constexpr auto gradient(Recorded<WhichDiagonal> which, auto g, auto /*y*/, auto x) {
    return apply_with<ViewGradient<Diagonal>>(which, g, x);
  }
};

struct Diag;

/// `Diag` the other way, to the shape of its second operand.
struct DiagGradient : ArrayOp {
  static constexpr std::string_view name = "DiagGradient";
  using Attributes = WhichDiagonal;
  static constexpr int arity = 2;
  static constexpr int shape_like = 1;
  static constexpr Flow flow = Flow::drops;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }

  static constexpr auto gradient(Recorded<WhichDiagonal> which, auto g, auto /*y*/, auto /*x*/,
                                 auto /*like*/) {
    return apply_with<Diag>(which, g);
  }
};

/// Not a composite, since what it does depends on a rank that may be known only at run time.
struct Diag : ArrayOp {
  static constexpr std::string_view name = "Diag";
  using Attributes = WhichDiagonal;
  static constexpr Flow flow = Flow::drops;

  static constexpr int rank(const WhichDiagonal& /*which*/, Ranks in) {
    return in[0] == 1 ? 2 : in[0] == 2 ? 1 : dynamic;
  }

  static constexpr Shape shape(const WhichDiagonal& which, Shapes in) {
    if (in[0].size() == 2) return Diagonal::shape(which, in);
    if (in[0].size() != 1) fail<ShapeError>(name, ": shape ", in[0], " is neither a vector's nor a matrix's");
    constexpr Index furthest = Index{1} << 32;  // too far for any matrix, as `element_count` will say
    const Index margin = lesser(greater(which.offset, -greater(which.offset, -furthest)), furthest);
    const Shape square = Shape::filled(2, in[0][0] == dynamic ? dynamic : in[0][0] + margin);
    element_count(square);
    return square;
  }

  static constexpr auto gradient(Recorded<WhichDiagonal> which, auto g, auto /*y*/, auto x) {
    return apply_with<DiagGradient>(which, g, x);
  }
};

/// The diagonal that each element of some matrices is on.
constexpr auto diagonal_numbers(auto matrices) {
  const auto rows = positions(matrices, axis<-2>);
  return positions(matrices, axis<-1>) - rows;
}

/// Identity matrices that broadcast against these, and have their type.
constexpr auto eye_like(auto matrices) { return typed_like(matrices, diagonal_numbers(matrices) == 0); }

template <bool Lower>
struct Triangle {
  constexpr auto operator()(auto x, auto offset) const {
    const auto zero = typed_like(x, 0);
    return where(Lower ? diagonal_numbers(x) <= offset : diagonal_numbers(x) >= offset, x, zero);
  }
};

template <class T>
struct Eye {
  constexpr auto operator()(auto like, auto offset) const {
    return weft::cast<T>(diagonal_numbers(like) == offset);
  }
};

struct SumOfDiagonal {
  constexpr auto operator()(auto x, auto which) const {
    return sum(apply_with<Diagonal>(which, x), axis<-1>);
  }
};

/// With no offset, the attributes are static.
template <std::integral... Offset>
  requires(sizeof...(Offset) <= 1)
constexpr auto which_diagonal([[maybe_unused]] Offset... offset) {
  if constexpr (sizeof...(Offset) == 0) {
    return Defaults<WhichDiagonal>{};
  } else {
    return Given<WhichDiagonal>{{static_cast<Index>(offset)...}};
  }
}

}  // namespace detail

/// Zeroes what lies above a diagonal.
template <detail::ArrayOperand X, detail::Operand Offset = Constant<0>>
WEFT_INLINE constexpr auto tril(X&& x, Offset&& offset = {}) {
  return detail::Composite<"tril", detail::Triangle<true>>{}(
      std::forward<X>(x), detail::whole_number(std::forward<Offset>(offset)));
}

/// Zeroes what lies below a diagonal.
template <detail::ArrayOperand X, detail::Operand Offset = Constant<0>>
WEFT_INLINE constexpr auto triu(X&& x, Offset&& offset = {}) {
  return detail::Composite<"triu", detail::Triangle<false>>{}(
      std::forward<X>(x), detail::whole_number(std::forward<Offset>(offset)));
}

/// A view of one diagonal, the main one unless an offset is given.
template <detail::ArrayOperand X, std::integral... Offset>
WEFT_INLINE constexpr auto diagonal(X&& x, Offset... offset) {
  return detail::apply_with<detail::Diagonal>(detail::which_diagonal(offset...), std::forward<X>(x));
}

/// The sum of one diagonal.
template <detail::ArrayOperand X, std::integral... Offset>
WEFT_INLINE constexpr auto trace(X&& x, Offset... offset) {
  return detail::Composite<"trace", detail::SumOfDiagonal>{}(std::forward<X>(x),
                                                             detail::which_diagonal(offset...));
}

/// The matrix that has a vector as a diagonal, or that diagonal of a matrix.
template <detail::ArrayOperand X, std::integral... Offset>
WEFT_INLINE constexpr auto diag(X&& x, Offset... offset) {
  return detail::apply_with<detail::Diag>(detail::which_diagonal(offset...), std::forward<X>(x));
}

/// A matrix with ones on a diagonal. Each extent is an integer, or comes from `extent_of`.
template <Element T = float, detail::ExtentArgument Rows, detail::ExtentArgument Columns,
          detail::Operand Offset = Constant<0>>
constexpr auto eye(const Rows& rows, const Columns& columns, Offset&& offset = {}) {
  return detail::Composite<"eye", detail::Eye<detail::Canonical<T>>>{}(
      detail::outline_of_parts(rows, columns), detail::whole_number(std::forward<Offset>(offset)));
}

template <Element T = float, detail::ExtentArgument Size>
constexpr auto eye(const Size& size) {
  return weft::eye<T>(size, size);
}

/// The same with static extents: `eye<3>()`.
template <Index Size, Element T = float>
constexpr auto eye() {
  return detail::Composite<"eye", detail::Eye<detail::Canonical<T>>>{}(
      detail::apply_with<detail::Outline>(detail::Outline::Static<Size, Size>{}, constant<false>),
      detail::whole_number(constant<0>));
}

}  // namespace weft
