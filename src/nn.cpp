#include <weft/core/convert_impl.hpp>
#include <weft/nn/layer_context_impl.hpp>
#include <weft/nn/layers_impl.hpp>
#include <weft/nn/losses_impl.hpp>
#include <weft/nn/sequential_impl.hpp>
#include <weft/nn/trainer.hpp>

template class weft::detail::Optimizer<weft::detail::SgdRule>;
template class weft::detail::Optimizer<weft::detail::AdamRule<weft::AdamOptions>>;
template class weft::detail::Optimizer<weft::detail::AdamRule<weft::AdamWOptions>>;
template class weft::Trainer<weft::Sgd>;
template class weft::Trainer<weft::Adam>;
template class weft::Trainer<weft::AdamW>;
