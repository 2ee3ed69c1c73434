#pragma once

#include <weft/nn/layers.hpp>

namespace weft::detail::inline WEFT_ISA {

WEFT_SHARED Value activate(Activation activation, Value x, LayerContext& context) {
  switch (activation) {
    case Activation::relu: return naming(context).one_op(relu(x), "_relu_fwd");
    case Activation::sigmoid: return naming(context).one_op(sigmoid(x), "_sigmoid_fwd");
    case Activation::tanh: return naming(context).one_op(tanh(x), "_tanh_fwd");
    case Activation::softplus: return naming(context).one_op(softplus(x), "_softrelu_fwd");
    default: return x;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
