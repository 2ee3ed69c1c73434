#pragma once

#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {

/// TensorFlow's rewrite for quantization-aware training: each input of a MatMul or Conv2D outside `gradients`
/// goes through a QuantizeAndDequantizeV2 of 1 to 63 bits. Ranges that are not fixed become variables.
WEFT_SHARED GraphDef quantize_training(GraphDef graph, int num_bits);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/tensorflow/format/quantize_training_impl.hpp>
#endif
