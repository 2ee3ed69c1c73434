#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include <weft/core/widen.hpp>
#include <weft/interchange/onnx/import/interpreter.hpp>

// Ops that fill, count or draw.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// It differs from run to run, from turn to turn of a loop, and from node to node unless they have one seed.
auto random_key(const auto& op) {
  const OnnxAttribute* seed = op.node.attribute("seed");
  op.attributes.pass_over("seed");
  op.expect(op.wants(0), "it has no result");
  const Index own = seed == nullptr ? -1 - Index{op.node.outputs[0]}
                    : seed->f       ? Index{std::bit_cast<std::uint32_t>(*seed->f)}
                                    : seed->i.value_or(0);
  auto key = fold_in(op.number(DType::int64, own), op.expansion.run_number());
  for (const Value turn : op.caller.turn_numbers) key = fold_in(key, turn);
  return key;
}

/// In [0, 1).
auto fractions(const auto& op, DType dtype, const Shape& shape) {
  return dtype == DType::float64 ? random_uniform<double>(random_key(op), shape)
                                 : random_uniform<float>(random_key(op), shape);
}

inline Shape drawn_shape(const NodeUse& op) {
  op.attributes.pass_over("dtype");
  const Shape shape = op.node.op.ends_with("Like") ? op.shape() : op.list("shape");
  if (!is_known(shape)) fail<ShapeError>("shape ", shape, " has a negative extent");
  return shape;
}

/// Of integers it fixes only the distance, so that a window may move without another preparation.
Index range_length(const auto& op) {
  const auto step = op.template scalar<double>(2);
  op.expect(step != 0, "delta is 0");
  const double distance =
      is_floating(op[0].dtype())
          ? op.template scalar<double>(1) - op.template scalar<double>(0)
          : op.template only<double>(as_type(op[1], DType::int64) - as_type(op[0], DType::int64));
  const double length = std::ceil(distance / step);
  op.expect(length < 0x1p40, "the range is too long");
  return length > 0 ? static_cast<Index>(length) : 0;
}

WEFT_SHARED inline void add_source_ops(Converters& table) {
  add<"ConstantOfShape">(table, [](auto& op) {
    const OnnxAttribute* value = op.attribute("value", OnnxAttributeType::t, "a tensor");
    const auto element = value != nullptr && value->t ? op.expansion.constant(widened(to_tensor(*value->t)))
                                                      : op.number(DType::float32, 0);
    return spread(op, as_scalar(element), op.extents(0));
  });
  add<"EyeLike">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    const Shape shape = op.shape_of(op.of_rank(0, 2));
    return op.counting({shape[0], 1}) + op.integer("k", 0) == op.counting({shape[1]});
  });
  add<"Range">(table, [](auto& op) {
    op.attributes.pass_over("stash_type");  // narrow floats are computed as float32
    return as_scalar(op[0]) + as_type(op.counting({range_length(op)}), op[0].dtype()) * as_scalar(op[2]);
  });

  add<"RandomUniform RandomUniformLike">(table, [](auto& op) {
    const double low = op.real("low", 0);
    const Shape shape = drawn_shape(op);
    return low + (op.real("high", 1) - low) * fractions(op, op.result_dtype(), shape);
  });
  add<"RandomNormal RandomNormalLike">(table, [](auto& op) {
    const Shape shape = drawn_shape(op);
    const auto drawn = op.result_dtype() == DType::float64 ? random_normal<double>(random_key(op), shape)
                                                           : random_normal<float>(random_key(op), shape);
    return op.real("mean", 0) + op.real("scale", 1) * drawn;
  });
  add<"Bernoulli">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    return fractions(op, op[0].dtype(), op.shape()) < op[0];
  });
  add<"Multinomial">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    const Shape shape = op.shape_of(op.of_rank(0, 2));
    const auto bounds = expand_dims(cumsum(softmax(op[0], axes(Dims{1})), axes(1)), axes(Dims{1}));
    const auto drawn = fractions(op, op[0].dtype(), {shape[0], op.positive("sample_size", 1), 1});
    return sum(as_type(bounds <= drawn * sliced_along(bounds, 2, range(-1, {})), DType::int64), axes(2));
  });
  add<"Dropout">(table, [](auto& op) {
    op.attributes.pass_over("ratio seed is_test");
    if (!op.has(2) || !op.template only<bool>(op[2]))
      return Values{op[0], op.wants(1) ? spread(op, op.number(DType::boolean, true), op.shape()) : Value()};
    const auto rate = op.has(1) ? as_type(as_scalar(op[1]), op[0].dtype()) : op.number(op[0].dtype(), 0.5);
    const auto is_kept = fractions(op, op[0].dtype(), op.shape()) >= rate;
    return Values{where(is_kept, op[0] / (1 - rate), 0), is_kept};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
