#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <weft/core/adaptors/located.hpp>

// Eigen's types are known by their members, so that weft need not include it. Its `Dynamic` equals `dynamic`.
namespace weft::detail {

// Bits of an expression's `Flags`.
inline constexpr unsigned eigen_lvalue_bit = 0x20;
inline constexpr unsigned eigen_direct_access_bit = 0x40;

/// Any dense matrix or array, in memory or not.
template <class A>
concept EigenDense = requires {
  typename A::PlainObject;
  A::InnerStrideAtCompileTime;
} && Element<typename A::Scalar>;

template <class A>
concept EigenArray = EigenDense<A> && (unsigned{A::Flags} & eigen_direct_access_bit) != 0;

/// A `Matrix` or an `Array`, and not a map, block, `Ref` or wrapper.
template <class A>
concept EigenContainer = EigenArray<A> && requires { typename A::MapType; };

template <EigenContainer A>
inline constexpr bool is_inline<A> = int{A::SizeAtCompileTime} != dynamic;

/// A view that Eigen reads through the array inside it: a transpose, a wrapper, a diagonal or `m(rows,
/// columns)`. Blocks and maps have their own pointer.
template <class A>
concept EigenNesting = !requires { typename A::PointerType; } && requires(const A& array) {
  { array.nestedExpression().data() } -> std::convertible_to<const typename A::Scalar*>;
};

/// From row to row, and from column to column. Eigen's own answer is wrong for some nesting views, such as
/// `m(2, seq(0, 4, 2))` and the diagonal of a strided map.
template <class A>
WEFT_INLINE PerAxis<2> eigen_strides(const A& array) {
  if constexpr (EigenNesting<A>) {
    using Nested = std::remove_cvref_t<decltype(array.nestedExpression())>;
    const auto [down, across] = eigen_strides(array.nestedExpression());
    if constexpr (requires { array.rowIncrement(); }) {
      return {down * array.rowIncrement(), across * array.colIncrement()};
    } else if constexpr (requires { array.index(); }) {
      return {down + across, 0};
    } else if constexpr (bool{A::IsRowMajor} != bool{Nested::IsRowMajor}) {
      return {across, down};
    } else {
      return {down, across};
    }
  } else {
    return {array.rowStride(), array.colStride()};
  }
}

/// What is a vector at compile time has one axis, and all else has two.
template <EigenArray A>
WEFT_INLINE auto locate(A& array) {
  constexpr bool is_writable = !std::is_const_v<A> && (unsigned{A::Flags} & eigen_lvalue_bit) != 0;
  using T = std::conditional_t<is_writable, typename A::Scalar, const typename A::Scalar>;
  T* data = const_cast<T*>(std::as_const(array).data());  // some read-only views have no other that compiles
  const auto [down, across] = eigen_strides(array);
  if constexpr (A::IsVectorAtCompileTime != 0) {
    const Index stride = A::ColsAtCompileTime == 1 ? down : across;
    return Located<T, Extents<1, Index{A::SizeAtCompileTime}>>{data, {array.size()}, {stride}};
  } else {
    using Known = ExtentsInOrder<!A::IsRowMajor, Index{A::RowsAtCompileTime}, Index{A::ColsAtCompileTime}>;
    return Located<T, Known>{data, {array.rows(), array.cols()}, {down, across}};
  }
}

}  // namespace weft::detail
