#pragma once

// Matrix products, convolution and pooling.

#include <tuple>

#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/nn/convolution.hpp>
#include <weft/ops/nn/fully_connected.hpp>
#include <weft/ops/nn/pooling.hpp>

namespace weft::detail::inline WEFT_ISA {

/// These ops, and those that only their gradients use.
using HeavyOps =
    std::tuple<MatMul, Partial<MatMul, Factor::y>, Partial<MatMul, Factor::x>, Partial<MatMul, Factor::w>,
               FullyConnected, Partial<FullyConnected, Factor::y>, Partial<FullyConnected, Factor::x>,
               Partial<FullyConnected, Factor::w>, Convolution, Deconvolution,
               Partial<ConvolvingOp, Factor::y>, Partial<ConvolvingOp, Factor::x>,
               Partial<ConvolvingOp, Factor::w>, AlongChannels, Pooling<true>, PoolingGradient<true, true>,
               PoolingGradient<true, false>, Pooling<false>, PoolingGradient<false, true>>;

}  // namespace weft::detail::inline WEFT_ISA
