#pragma once

#include <tuple>
#include <utility>

#include <weft/interchange/onnx/import/convolution_ops.hpp>

// Integers that stand for `(q - zero_point) * scale`.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// A scale or a zero point, shaped to broadcast over the first input: one in all, one for each index of an
/// axis, or one for each block along it.
auto spread_parameter(const auto& op, int input) {
  const Index block = op.integer("block_size", 0);
  op.attributes.pass_over("axis");
  if (element_count(op.shape(input)) == 1) return as_scalar(op[input]);
  const int axis = op.axis(1);
  if (block <= 0) return along_axis(op.of_rank(input, 1), axis, op.rank());
  return sliced_along(repeat(op.of_rank(input, op.rank()), block, axes(axis)), axis,
                      range(0, op.extent(0, axis)));
}

inline std::pair<double, double> integer_range(OnnxDataType type) {
  switch (type) {
    case OnnxDataType::uint2: return {0, 3};
    case OnnxDataType::int2: return {-2, 1};
    case OnnxDataType::uint4: return {0, 15};
    case OnnxDataType::int4: return {-8, 7};
    case OnnxDataType::uint8: return {0, 255};
    case OnnxDataType::int8: return {-128, 127};
    case OnnxDataType::uint16: return {0, 65535};
    case OnnxDataType::int16: return {-32768, 32767};
    default: fail<ValueError>("weft does not quantize to ", onnx::type_name(type));
  }
}

/// `steps` is the value over its scale. The zero point may be empty.
template <class V>
V quantized(const NodeUse& op, V steps, V zero) {
  const auto [least, most] = integer_range(op.result_type());
  return clip(is_live(zero) ? round(steps) + as_type(zero, steps.dtype()) : round(steps), least, most);
}

/// One number, or a vector along the first of the last `rank` axes. More axes than one broadcast as they are.
auto per_line(auto parameter, int rank) {
  const Shape shape = NodeUse::shape_of(parameter);
  return element_count(shape) == 1 ? as_scalar(parameter)
         : shape.size() == 1       ? along_axis(parameter, 0, rank)
                                   : parameter;
}

auto less_zero_point(const auto& op, int input, int zero_point, int rank, DType dtype) {
  const auto x = as_type(op[input], dtype);
  return op.has(zero_point) ? x - as_type(per_line(op[zero_point], rank), dtype) : x;
}

/// A Session runs this form on the bytes themselves.
auto integer_product(const auto& op, int a, int a_zero, int b, int b_zero) {
  return matmul(less_zero_point(op, a, a_zero, 2, DType::int32),
                less_zero_point(op, b, b_zero, 1, DType::int32));
}

/// With the scale and the zero point that span its range and 0.
auto as_bytes(const auto& op, auto x) {
  const bool is_empty = element_count(op.partial_shape(x)) == 0;
  const auto least = is_empty ? op.number(x.dtype(), 0) : minimum((weft::min)(x), 0);
  const auto span = is_empty ? least : maximum((weft::max)(x), 0) - least;
  const auto scale = where(span == 0, 1, span) / 255;
  const auto zero = round(clip(-least / scale, 0, 255));
  return std::tuple(as_type(clip(round(x / scale) + zero, 0, 255), DType::uint8), scale,
                    as_type(zero, DType::uint8));
}

/// Floats, made bytes on the way, times int32 weights that are bytes less their zero points.
template <class V>
V product_in_bytes(const NodeUse& op, V x, V weights, V weight_scale) {
  const auto [bytes, scale, zero] = as_bytes(op, x);
  const V sums = matmul(V(as_type(bytes, DType::int32)) - as_type(zero, DType::int32), weights);
  return V(as_type(sums, DType::float32)) * (scale * weight_scale);
}

/// In floats wide enough to hold every sum exactly.
auto integer_convolution(const auto& op, int x, int x_zero, int weight, int weight_zero) {
  constexpr Index most_terms_in_float32 = (1 << 24) / (255 * 255);
  const Index terms = extent_product(op.shape(weight), 1, op.rank(weight));
  const DType dtype = terms <= most_terms_in_float32 ? DType::float32 : DType::float64;
  return round(convolved(op, less_zero_point(op, x, x_zero, 1, dtype),
                         less_zero_point(op, weight, weight_zero, op.rank(weight), dtype), {}));
}

WEFT_SHARED inline void add_quantized_ops(Converters& table) {
  add<"QuantizeLinear">(table, [](auto& op) {
    op.attributes.pass_over("output_dtype saturate precision");  // the last two are for narrow floats
    const auto steps = as_type(op[0], DType::float32) / as_type(spread_parameter(op, 1), DType::float32);
    return quantized(op, steps, op.has(2) ? spread_parameter(op, 2) : Value());
  });
  add<"DequantizeLinear">(table, [](auto& op) {
    op.attributes.pass_over("output_dtype");
    const auto x = as_type(op[0], DType::float32);
    return (op.has(2) ? x - as_type(spread_parameter(op, 2), DType::float32) : x) * spread_parameter(op, 1);
  });
  add<"DynamicQuantizeLinear">(table, [](auto& op) {
    const auto [bytes, scale, zero] = as_bytes(op, op[0]);
    return Values{bytes, scale, zero};
  });
  add<"MatMulInteger">(table, [](auto& op) { return integer_product(op, 0, 2, 1, 3); });
  add<"QLinearMatMul">(table, [](auto& op) {
    const auto factor = per_line(op[1], 2) * per_line(op[4], 1) / per_line(op[6], 1);
    return quantized(op, as_type(integer_product(op, 0, 2, 3, 5), DType::float32) * factor,
                     per_line(op[7], 1));
  });
  add<"ConvInteger">(table, [](auto& op) { return integer_convolution(op, 0, 2, 1, 3); });
  add<"QLinearConv">(table, [](auto& op) {
    auto sums = integer_convolution(op, 0, 2, 3, 5);
    if (op.has(8)) sums = as_type(sums, DType::int32) + along_axis(op[8], 1, op.rank());
    const auto factor = as_scalar(op[1]) * per_line(op[4], op.rank() - 1) / as_scalar(op[6]);
    return quantized(op, as_type(sums, DType::float32) * factor, as_scalar(op[7]));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
