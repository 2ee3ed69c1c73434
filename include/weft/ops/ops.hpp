#pragma once

#include <weft/ops/elementwise/accumulate.hpp>
#include <weft/ops/elementwise/activations.hpp>
#include <weft/ops/elementwise/bitwise.hpp>
#include <weft/ops/elementwise/floating_point.hpp>
#include <weft/ops/elementwise/gamma.hpp>
#include <weft/ops/elementwise/hyperbolic.hpp>
#include <weft/ops/elementwise/ndtr.hpp>
#include <weft/ops/elementwise/operator_names.hpp>
#include <weft/ops/elementwise/powers.hpp>
#include <weft/ops/elementwise/remainder.hpp>
#include <weft/ops/elementwise/round_narrow.hpp>
#include <weft/ops/elementwise/trigonometry.hpp>
#include <weft/ops/index/bins.hpp>
#include <weft/ops/index/gather.hpp>
#include <weft/ops/index/one_hot.hpp>
#include <weft/ops/index/top_k.hpp>
#include <weft/ops/linalg/determinant.hpp>
#include <weft/ops/linalg/einsum.hpp>
#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/linalg/norm.hpp>
#include <weft/ops/linalg/products.hpp>
#include <weft/ops/linalg/pseudo_inverse.hpp>
#include <weft/ops/linalg/qr.hpp>
#include <weft/ops/mistaken_calls.hpp>
#include <weft/ops/nn/batch_norm.hpp>
#include <weft/ops/nn/bias_add.hpp>
#include <weft/ops/nn/binary_cross_entropy.hpp>
#include <weft/ops/nn/convolution.hpp>
#include <weft/ops/nn/convolution_3d.hpp>
#include <weft/ops/nn/fake_quantize.hpp>
#include <weft/ops/nn/fully_connected.hpp>
#include <weft/ops/nn/losses.hpp>
#include <weft/ops/nn/normalize.hpp>
#include <weft/ops/nn/pooling.hpp>
#include <weft/ops/nn/random.hpp>
#include <weft/ops/nn/recurrent.hpp>
#include <weft/ops/other_names.hpp>
#include <weft/ops/reduce/argmax.hpp>
#include <weft/ops/reduce/cumprod.hpp>
#include <weft/ops/reduce/cumsum.hpp>
#include <weft/ops/reduce/prod.hpp>
#include <weft/ops/reduce/statistics.hpp>
#include <weft/ops/shape/concat.hpp>
#include <weft/ops/shape/joined_list.hpp>
#include <weft/ops/shape/pad.hpp>
#include <weft/ops/shape/reorder.hpp>
#include <weft/ops/shape/repeat.hpp>
#include <weft/ops/shape/slice.hpp>
#include <weft/ops/shape/stretch.hpp>
#include <weft/ops/shape/tile.hpp>
#include <weft/ops/shape/triangle.hpp>
#include <weft/ops/shape/unstack.hpp>
#include <weft/ops/sources/random.hpp>
#include <weft/ops/sources/ranges.hpp>

// The list of all ops.
namespace weft::detail {

template <class... Op>
struct OpSet {
  template <class... More>
  OpSet<Op..., More...> operator+(OpSet<More...> /*more*/) const;
};

template <template <class...> class List>
using WithEveryType = List<float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                           std::uint16_t, std::uint32_t, std::uint64_t, bool>;
template <class... T>
using ByResultType = OpSet<Cast<T>..., OneHot<T>...>;
template <template <Reduced> class... Op>
using InEachForm = OpSet<Op<Reduced::all_dropped>..., Op<Reduced::dropped>..., Op<Reduced::kept>...>;
template <class... Op>
using PartialsOf = OpSet<Partial<Op, Factor::y>..., Partial<Op, Factor::x>..., Partial<Op, Factor::w>...>;

using ElementwiseOps =
    OpSet<Add, Sub, Mul, Div, DivNoNan, Neg, Square, Minimum, Maximum, Clip, Abs, Sign, Floor, Ceil, Round,
          Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Pow, Sin, Cos, Tan, FloorMod, StraightThrough, Atan2, Tanh,
          TanhSlope, Erf, Erfc, Gelu, Relu, Sigmoid, Softplus, BinaryCrossEntropy,
          BinaryCrossEntropyWithLogits, Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, IsNan,
          LogicalAnd, LogicalOr, LogicalXor, LogicalNot, Where, Identity, StopGradient, PreventGradient,
          BroadcastLike, Weight>;
using ViewOps = OpSet<JoinGroups, PartGroups, Reshape, ReshapeLike, Flatten, ExpandDims, Squeeze,
                      Transpose<false>, Transpose<true>, Slice, ConcatPart, Unpad, AlongAxis, AlongChannels,
                      Seed, PlaceholderWithDefault, RefusedGradient>;
using OtherOps = OpSet<SumLike, Peak, RoundNarrow, Count, ProdGradient, Concat, Pad, Tile, TileGradient,
                       ViewGradient<Slice>, ViewGradient<ConcatPart>, ViewGradient<Unpad>, Gather,
                       AddBack<Gather>, PickLabel, AddBack<PickLabel>, TopIndices, TakeAlong,
                       AddBack<TakeAlong>, Cumsum<false>, Cumsum<true>, RandomUniform, MatMul, FullyConnected,
                       Convolution, Deconvolution, Pooling<true>, PoolingGradient<true, true>,
                       PoolingGradient<true, false>, Pooling<false>, PoolingGradient<false, true>>;

/// Every Session has kernels for these, and weft::compiled has them built. Any other op, such as a user's, is
/// compiled where it is added to a Graph.
using ListedOps = decltype(ElementwiseOps{} + ViewOps{} + OtherOps{} + WithEveryType<ByResultType>{} +
                           InEachForm<Sum, Mean, Prod, Max, Min, All, Any, ArgMax, ArgMin>{} +
                           PartialsOf<MatMul, FullyConnected, ConvolvingOp>{});

/// weft::compiled has these built too. Without it they are compiled only where they are added to a Graph.
using UnlistedElementwiseOps =
    OpSet<Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Exp2, Log2, Log10, Cbrt, Hypot, Xlogy, Erfinv,
          Ndtr, LogNdtr, LogNdtrSlope, Ndtri, Lgamma, Digamma, Trigamma, Tetragamma, Silu, Trunc, CopySign,
          SignBit, NextAfter, IsInf, IsFinite, BitwiseAnd, BitwiseOr, BitwiseXor, Invert, LeftShift,
          RightShift>;

/// Returns -1 for an op that is not in the list.
template <class Wanted, class... Op>
consteval int position_in_list(OpSet<Op...> /*list*/) {
  int position = 0;
  return ((std::is_same_v<Wanted, Op> || (++position, false)) || ...) ? position : -1;
}

}  // namespace weft::detail
