#pragma once

// Every op.

#include <tuple>

#include <weft/ops/accumulate.hpp>
#include <weft/ops/activations.hpp>
#include <weft/ops/argmax.hpp>
#include <weft/ops/batch_norm.hpp>
#include <weft/ops/bias_add.hpp>
#include <weft/ops/binary_cross_entropy.hpp>
#include <weft/ops/concat.hpp>
#include <weft/ops/cumsum.hpp>
#include <weft/ops/fake_quantize.hpp>
#include <weft/ops/gather.hpp>
#include <weft/ops/gradient.hpp>
#include <weft/ops/heavy.hpp>
#include <weft/ops/losses.hpp>
#include <weft/ops/normalize.hpp>
#include <weft/ops/one_hot.hpp>
#include <weft/ops/pad.hpp>
#include <weft/ops/prod.hpp>
#include <weft/ops/random.hpp>
#include <weft/ops/slice.hpp>
#include <weft/ops/split.hpp>
#include <weft/ops/tile.hpp>
#include <weft/ops/top_k.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class... A, class... B, class... C>
std::tuple<A..., B..., C...>* join_lists(std::tuple<A...>*, std::tuple<B...>*, std::tuple<C...>*);

// Through pointers, since instantiating such long tuples is slow.
template <class... Lists>
using Joined = std::remove_pointer_t<decltype(detail::join_lists(static_cast<Lists*>(nullptr)...))>;

template <template <Reduced> class... Op>
using InEachForm = std::tuple<Op<Reduced::all_dropped>..., Op<Reduced::dropped>..., Op<Reduced::kept>...>;

template <Reduced Form>
using ArgMax = ArgExtreme<true, Form>;

template <Reduced Form>
using ArgMin = ArgExtreme<false, Form>;

/// The ops whose kernels a Session takes from its table, so that building a Graph does not compile them. A
/// node of any other op carries its own.
template <class... Types>
using TabledOps = Joined<
    std::tuple<Add, Sub, Mul, Div, DivNoNan, Neg, Square, Minimum, Maximum, Clip, Abs, Sign, Floor, Ceil,
               Round, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Pow, Sin, Cos, Atan2, Tanh, TanhSlope, Erf, Erfc,
               Gelu, Relu, Sigmoid, Softplus, BinaryCrossEntropy, BinaryCrossEntropyWithLogits, ProdGradient,
               Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, IsNan, LogicalAnd, LogicalOr,
               LogicalXor, LogicalNot, Where, Identity, StopGradient, PreventGradient, BroadcastLike, SumLike,
               Count, Concat, Pad, Tile, TileGradient, Gather, AddBack<Gather>, PickLabel, AddBack<PickLabel>,
               TopIndices, TakeAlong, AddBack<TakeAlong>, Cumsum<false>, Cumsum<true>, RandomUniform,
               Cast<Types>..., OneHot<Types>...>,
    InEachForm<Sum, Mean, Prod, Max, Min, All, Any, ArgMax, ArgMin>, HeavyOps>;

}  // namespace weft::detail::inline WEFT_ISA
