#pragma once

#include <type_traits>

#include <weft/ops/linalg/einsum.hpp>
#include <weft/ops/linalg/group_axes.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/shape/concat.hpp>
#include <weft/ops/shape/unstack.hpp>

// Products of vectors and tensors, in terms of `matmul` and of elementwise ops.
namespace weft {
namespace detail {

template <int Count>
struct TensorDot {
  static_assert(Count >= 0,
                "weft: tensordot needs a number of axes that is known at compile time; list them "
                "as weft::axis<...> or weft::axes(i, j)");

  template <class H>
  constexpr H operator()(H a, auto b) const {
    const AxisGroups groups{0, Count, true};
    const H left = regrouped<JoinGroups>(groups, a);
    const H product = matmul(left, regrouped<JoinGroups>({0, Count}, b));
    return regrouped<PartGroups>(groups, product, a, b);
  }
};

template <class Axes>
inline constexpr int axis_count = dynamic;
template <int... Each>
inline constexpr int axis_count<StaticAxes<Each...>> = sizeof...(Each);
template <int Count>
inline constexpr int axis_count<Given<Axes, CountedAxes<Count>>> = Count;

struct Dot {
  template <class H>
  constexpr H operator()(H a, auto b) const {
    const int rank = known_rank(b);
    if (rank == 0 || known_rank(a) == 0) return a * b;
    if (rank == 1 || rank == 2) return matmul(a, b);
    return TensorDot<1>{}(a, Moved<Moving::if_any_to_front>{}(b, axis<-2>));
  }
};

template <class Axes>
inline constexpr bool counts_from_end = false;
template <int Axis>
inline constexpr bool counts_from_end<StaticAxes<Axis>> = Axis < 0;

/// An axis that counts from the start is each operand's own, whatever their ranks.
template <bool CountsFromEnd>
struct VecDot {
  constexpr auto operator()(auto a, auto b, auto along) const {
    if constexpr (CountsFromEnd) {
      return sum(as_summed(a) * as_summed(b), along);
    } else {
      const auto left = Moved<Moving::to_end>{}(a, along);
      return VecDot<true>{}(left, Moved<Moving::to_end>{}(b, along), axis<-1>);
    }
  }
};

struct Outer {
  constexpr auto operator()(auto a, auto b) const {
    return expand_dims(a, axis<-1>) * expand_dims(b, axis<-2>);
  }
};

template <class Along>
struct Cross {
  constexpr auto operator()(auto a, auto b) const {
    const auto [ax, ay, az] = Unstack<3, Along>{}(a);
    const auto [bx, by, bz] = Unstack<3, Along>{}(b);
    return Stack{}(Along{}, ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx);
  }
};

}  // namespace detail

/// Sums products over the last `Count` axes of `a` and the first of `b`.
template <int Count = 2, detail::ArrayOperand A, detail::ArrayOperand B>
WEFT_INLINE constexpr auto tensordot(A&& a, B&& b) {
  return detail::Composite<"tensordot", detail::TensorDot<Count>>{}(std::forward<A>(a), std::forward<B>(b));
}

/// The same over pairs of axes: `tensordot(a, b, axis<0, 2>, axis<1, 0>)`.
template <detail::ArrayOperand A, detail::ArrayOperand B, detail::AxesArgument OfA, detail::AxesArgument OfB>
WEFT_INLINE constexpr auto tensordot(A&& a, B&& b, const OfA& of_a, const OfB& of_b) {
  using detail::Composite, detail::Moved, detail::Moving;
  static_assert(detail::axis_count<OfA> == detail::axis_count<OfB>,
                "weft: tensordot needs as many axes of one operand as of the other");
  return weft::tensordot<detail::axis_count<OfA>>(
      Composite<"tensordot", Moved<Moving::to_end>>{}(std::forward<A>(a), of_a),
      Composite<"tensordot", Moved<Moving::to_front>>{}(std::forward<B>(b), of_b));
}

/// As `numpy.dot`: over the last axis of `a`, and the last but one, or the only one, of `b`. For a batch of
/// pairs of vectors, use `vecdot`.
template <detail::ArrayOperand A, detail::ArrayOperand B>
WEFT_INLINE constexpr auto dot(A&& a, B&& b) {
  return detail::Composite<"dot", detail::Dot>{}(std::forward<A>(a), std::forward<B>(b));
}

/// The sum of products along an axis of each operand. Integers are multiplied and added in 64 bits.
template <detail::ArrayOperand A, detail::ArrayOperand B, detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto vecdot(A&& a, B&& b, const Axes& along = {}) {
  return detail::Composite<"vecdot", detail::VecDot<detail::counts_from_end<Axes>>>{}(
      std::forward<A>(a), std::forward<B>(b), along);
}

/// Of the vectors along the last axes. The other axes broadcast, as in `numpy.matmul`, and are not flattened.
template <detail::ArrayOperand A, detail::ArrayOperand B>
WEFT_INLINE constexpr auto outer(A&& a, B&& b) {
  return detail::Composite<"outer", detail::Outer>{}(std::forward<A>(a), std::forward<B>(b));
}

/// Of the vectors along an axis of extent 3. The other axes broadcast.
template <detail::ArrayOperand A, detail::ArrayOperand B, int Axis = -1>
WEFT_INLINE constexpr auto cross(A&& a, B&& b, detail::StaticAxes<Axis> /*along*/ = {}) {
  return detail::Composite<"cross", detail::Cross<detail::StaticAxes<Axis>>>{}(std::forward<A>(a),
                                                                               std::forward<B>(b));
}

}  // namespace weft
