#pragma once

// Every op.

#include <tuple>

#include <weft/ops/elementwise/accumulate.hpp>
#include <weft/ops/elementwise/activations.hpp>
#include <weft/ops/heavy.hpp>
#include <weft/ops/index/gather.hpp>
#include <weft/ops/index/one_hot.hpp>
#include <weft/ops/index/top_k.hpp>
#include <weft/ops/nn/batch_norm.hpp>
#include <weft/ops/nn/bias_add.hpp>
#include <weft/ops/nn/binary_cross_entropy.hpp>
#include <weft/ops/nn/fake_quantize.hpp>
#include <weft/ops/nn/losses.hpp>
#include <weft/ops/nn/normalize.hpp>
#include <weft/ops/nn/random.hpp>
#include <weft/ops/reduce/argmax.hpp>
#include <weft/ops/reduce/cumsum.hpp>
#include <weft/ops/reduce/prod.hpp>
#include <weft/ops/shape/concat.hpp>
#include <weft/ops/shape/pad.hpp>
#include <weft/ops/shape/slice.hpp>
#include <weft/ops/shape/split.hpp>
#include <weft/ops/shape/tile.hpp>
#include <weft/transforms/gradient.hpp>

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
