#pragma once

#include <weft/ops/ops.hpp>

// The ops that are in neither list of ops.hpp. The CPU compiles these only where they are added to a Graph.
namespace weft::detail {

using UnlistedLinalgOps =
    OpSet<GroupAxes<Moving::to_end>, GroupAxes<Moving::to_end, true>, ColumnAxis<true>, ColumnAxis<false>,
          Solve, SolveTriangular<true>, SolveTriangular<false>, Inverse, Cholesky, Adjugate,
          Determinant<false>, Determinant<true>, FactorRows, ViewGradient<FactorRows>, Qr, Eigh<true>,
          Eigh<false>, Svd<true>, Svd<false>, AsPseudoInverse>;

using OtherUnlistedOps =
    OpSet<SplitPart<0>, ViewGradient<SplitPart<0>>, ViewGradient<Diagonal>, Outline, Holding, Positions,
          PositionsAlong, RandomBits, BitsToFraction<float>, BitsToFraction<double>, BitsToNormal<float>,
          BitsToNormal<double>, BitsBelow, BroadcastTo, BroadcastAcross, Flip, MoveAxis<false>,
          MoveAxis<true>, Roll, RepeatEach, RepeatGradient, Extend, ExtendGradient, Diagonal, Diag,
          DiagGradient, Trim<true>, Trim<false>, ViewGradient<Trim<true>>, ViewGradient<Trim<false>>, Cumprod,
          Recurrence<true>, Recurrence<false>, ScatterAdd, Overwrite<Gather>, Overwrite<TakeAlong>,
          SegmentsOutline, Sort, ArgSort, SearchSorted>;

using AllUnlistedOps = decltype(UnlistedElementwiseOps{} + OtherUnlistedOps{} + UnlistedLinalgOps{});
using AllOps = decltype(ListedOps{} + AllUnlistedOps{});

// By parts, since Clang limits the length of a fold.
template <class Op>
inline constexpr bool is_own_op =
    position_in_list<Op>(ListedOps{}) >= 0 || position_in_list<Op>(AllUnlistedOps{}) >= 0;

}  // namespace weft::detail
