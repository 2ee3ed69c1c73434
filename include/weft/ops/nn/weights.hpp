#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <weft/expr/apply.hpp>

// Ops that make their own weights, as variables named after the op.
namespace weft::detail {

struct WeightSpec {
  const char* suffix;
  std::optional<Shape> shape;
};

/// `Op` has `weights(attributes, shape of the data)`.
template <class Op, class Builder>
Traced<Builder, void> append_with_weights(Traced<Builder, void> data, typename Op::Attributes attributes) {
  Builder& builder = data.builder();
  const std::lock_guard lock(builder.mutex);
  if (attributes.name.empty()) attributes.name = builder.names.next(Op::name);
  std::vector<Traced<Builder, void>> operands{data};
  for (const WeightSpec& weight : Op::weights(attributes, builder[data.node()].shape)) {
    operands.emplace_back(
        builder, builder.input(text(attributes.name, '_', weight.suffix), data.dtype(), weight.shape));
  }
  const auto result = append_list<Op>(Given<typename Op::Attributes>{attributes}, operands.data(),
                                      static_cast<int>(operands.size()));
  operands[0] = result;
  for (const auto& each : operands) {
    builder[each.node()].group = attributes.name;
    builder[each.node()].attributes = builder[result.node()].attributes;
  }
  return result;
}

/// Copies of this node share its weights. Another made from equal arguments has its own.
template <class Op, class Data>
struct WithWeights : BranchOf<Data> {
  using Types = typename Data::Types;
  static constexpr TreeFacts facts = TreeFacts::above({Data::facts, {.has_data = false}});

  std::shared_ptr<const typename Op::Attributes> attributes;

  template <class Builder>
  static HandleOf<Builder, Types> replay(Builder& builder, const WithWeights* self) {
    return WithWeights::template replay_into<HandleOf<Builder, Types>>(builder, self, [&](auto data) {
      const auto make = [&] { return append_with_weights<Op>(data, *self->attributes).node(); };
      return HandleOf<Builder, Types>(builder, builder.once(self->attributes.get(), make));
    });
  }
};

template <class Op, class X>
auto with_weights(X&& x, const typename Op::Attributes& attributes) {
  if constexpr (Handle<X>) {
    return append_with_weights<Op>(x, attributes);
  } else {
    report<signature_of<Op, std::remove_cvref_t<X>>.mistake>();
    auto data = to_expression(std::forward<X>(x)).node;
    return as_expression(WithWeights<Op, decltype(data)>{
        {{std::move(data)}}, std::make_shared<const typename Op::Attributes>(attributes)});
  }
}

}  // namespace weft::detail
