#pragma once

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Ops that work along axes.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// TensorFlow keeps the type of an integer's sum, where weft widens it.
template <template <Reduced> class Op>
Value reduced(const auto& op, Value x) {
  const auto along = axes(op.dims(1));
  const bool keeps_axes = op.flag("keep_dims");
  if (along.given.axis.empty()) return x;
  return as_type(keeps_axes ? reduce<Op>(x, along, keepdims) : reduce<Op>(x, along), x.dtype());
}

/// The extreme of no elements is the far end of the type's range.
template <bool Greatest, template <Reduced> class Op>
Value extreme(const auto& op) {
  if (element_count(op.partial_shape(op[0])) != 0) return reduced<Op>(op, op[0]);
  return reduced<Sum>(op, op[0]) + visit_dtype(op[0].dtype(), [&]<class T>(T) {
           return op.number(dtype_of<T>, Selecting<Greatest>::template identity<T>());
         });
}

WEFT_SHARED inline void add_reductions(Converters& table) {
  add<"Sum">(table, [](auto& op) { return reduced<Sum>(op, op[0]); });
  add<"Prod">(table, [](auto& op) { return reduced<Prod>(op, op[0]); });
  add<"Max">(table, [](auto& op) { return extreme<true, Max>(op); });
  add<"Min">(table, [](auto& op) { return extreme<false, Min>(op); });
  add<"All">(table, [](auto& op) { return reduced<All>(op, op[0]); });
  add<"Any">(table, [](auto& op) { return reduced<Any>(op, op[0]); });
  add<"Mean">(table, [](auto& op) {
    if (is_floating(op[0].dtype())) return reduced<Mean>(op, op[0]);
    const auto total = reduced<Sum>(op, as_type(op[0], total_type(op[0].dtype())));  // checks the axes
    Index count = 1;
    for (const Index each : op.dims(1)) count *= op.extent(0, each);
    return as_type(total / count, op[0].dtype());
  });
  add<"ArgMax">(table, [](auto& op) {
    return as_type(argmax(op[0], axes(op.scalar(1))), op.type("output_type", DataType::DT_INT64));
  });
  add<"ArgMin">(table, [](auto& op) {
    return as_type(argmin(op[0], axes(op.scalar(1))), op.type("output_type", DataType::DT_INT64));
  });
  add<"Cumsum">(table, [](auto& op) {
    return as_type(
        cumsum(op[0], axes(op.scalar(1)), {.exclusive = op.flag("exclusive"), .reverse = op.flag("reverse")}),
        op[0].dtype());
  });
  add<"TopK TopKV2">(table, [](auto& op) {
    const auto [values, positions] = top_k(op[0], op.size() > 1 ? op.scalar(1) : op.integer("k"));
    return Values{values, as_type(positions, op.type("index_type", DataType::DT_INT32))};
  });
  add<"Softmax">(table, [](auto& op) { return softmax(op[0]); });
  add<"LogSoftmax">(table, [](auto& op) { return log_softmax(op[0]); });
  add<"SoftmaxCrossEntropyWithLogits">(table, [](auto& op) {
    const auto logits = weft::apply<BroadcastLike>(op[0], op[1]);
    return Values{softmax_cross_entropy_with_logits(logits, op[1]), softmax(logits) - op[1]};
  });
  add<"SparseSoftmaxCrossEntropyWithLogits">(table, [](auto& op) {
    const auto labels = as_type(one_hot(op[1], {.depth = op.extent(0, -1)}), op[0].dtype());
    return Values{sparse_softmax_cross_entropy_with_logits(op[0], op[1]), softmax(op[0]) - labels};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
