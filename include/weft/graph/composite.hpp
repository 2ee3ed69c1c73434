#pragma once

#include <memory>
#include <numeric>
#include <tuple>

#include <weft/graph/builder.hpp>

// A composite in a Graph. Its function is called on a small graph of its own, whose first nodes stand in for
// the operands, and the composite's nodes hold that graph as their `parts`. A graph that does not keep the
// composite whole gets the parts themselves, under a scope.
namespace weft::detail {

template <Name Label, class Function>
inline constexpr OpInfo composite_info{Label.view(), Kind::composite};

template <Name Label, class Function, class... Arguments>
void GraphBuilder::append_composite(int* results, Arguments... arguments) {
  const NameScope scope(*this, names.depth());
  const std::shared_ptr<GraphBuilder> parts = begin_composite(composite_info<Label, Function>);
  NodeRecord whole{{{}, Label.view()}, &composite_info<Label, Function>};
  whole.parts = parts;
  const auto pass = [&]<class A>(const A& argument) {
    if constexpr (Handle<A>) {
      expect_own(argument);
      const NodeRecord& operand = (*this)[whole.inputs.emplace_back(argument.node())];
      return parts ? A(*parts, parts->stand_in(operand, operand.shape)) : argument;
    } else {
      whole.words = argument.ref;
      whole.attributes =
          spell_attributes(decode<typename A::Attributes>(words.begin() + argument.ref.words.first, true));
      return parts ? A{parts->copy_words(*this, argument.ref)} : argument;
    }
  };
  int* end = results;
  const auto made = std::apply(Named<Label, Function>{}, std::tuple{pass(arguments)...});
  if constexpr (is_tuple<std::remove_const_t<decltype(made)>>)
    static_assert(std::tuple_size_v<decltype(made)> == Function::results);
  for_each_result(made, [&](int node) { *end++ = node; });
  if (!parts) return;
  parts->outputs.assign(results, end);
  std::iota(results, end, finish_composite(std::move(whole), *parts));
}

/// Declares, or with an empty `prefix` builds, the composites that weft::compiled holds.
#define WEFT_COMPILED_COMPOSITES(prefix)                                                                    \
  prefix template void GraphBuilder::append_composite<"softmax", Softmax>(int*, Value, Recorded<Axes>);     \
  prefix template void GraphBuilder::append_composite<"log_softmax", LogSoftmax>(int*, Value,               \
                                                                                 Recorded<Axes>);           \
  prefix template void GraphBuilder::append_composite<"layer_norm", LayerNorm>(int*, Value, Recorded<Axes>, \
                                                                               Value);                      \
  prefix template void GraphBuilder::append_composite<"softmax_cross_entropy", SoftmaxCrossEntropy>(        \
      int*, Value, Value);                                                                                  \
  prefix template void GraphBuilder::append_composite<"sparse_softmax_cross_entropy",                       \
                                                      SparseSoftmaxCrossEntropy>(int*, Value, Value)

#ifdef WEFT_COMPILED
WEFT_COMPILED_COMPOSITES(extern);
#endif

}  // namespace weft::detail
