#pragma once

#include <cstddef>
#include <string_view>

#include <weft/core/text.hpp>
#include <weft/interchange/onnx/import/statement.hpp>

// A Graph's node has its type from the start, whether or not its shape can be known.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// Of a tensor, or of those in a sequence or an optional.
inline OnnxDataType element_type(const OnnxType* type) {
  while (type != nullptr && !type->tensor_type) {
    const auto& holding = type->sequence_type ? type->sequence_type : type->optional_type;
    type = holding && holding->elem_type ? &*holding->elem_type : nullptr;
  }
  return type == nullptr ? OnnxDataType::undefined : type->tensor_type->elem_type;
}

/// As the op's definition has it. For an op that is not listed, that of its first input.
WEFT_SHARED inline OnnxDataType result_type(const Program& program, const Statement& statement,
                                            std::size_t result) {
  using enum OnnxDataType;
  const auto is = [&](std::string_view ops) { return is_one_of(statement.op, ops); };
  const auto among = [&](const std::vector<int>& slots, std::size_t at, OnnxDataType otherwise) {
    return at < slots.size() && slots[at] != omitted ? program[slots[at]].type : otherwise;
  };
  const auto input = [&](std::size_t at) { return among(statement.inputs, at, float32); };
  const auto named = [&](std::string_view key, OnnxDataType otherwise) {
    const OnnxAttribute* attribute = statement.attribute(key);
    const std::int64_t code = attribute != nullptr ? attribute->i.value_or(0) : 0;
    return code > 0 && code < 256 ? static_cast<OnnxDataType>(code) : otherwise;
  };
  if (is("And Or Xor Not Equal Greater GreaterOrEqual Less LessOrEqual IsNaN IsInf OptionalHasElement") ||
      (is("Dropout") && result == 1 && statement.opset >= 10))
    return boolean;
  if (is("ArgMax ArgMin Shape Size NonZero NonMaxSuppression SequenceLength") ||
      (is("TopK MaxPool Unique") && result > 0))
    return int64;
  if (is("Cast")) return named("to", float32);
  if (is("CastLike Where RMSNormalization")) return input(1);
  if (is("OneHot com.microsoft.MatMulIntegerToFloat") || (is("Attention") && result == 2)) return input(2);
  if (is("EyeLike RandomNormalLike RandomUniformLike Bernoulli")) return named("dtype", input(0));
  if (is("RandomNormal RandomUniform SequenceEmpty")) return named("dtype", float32);
  if (is("Multinomial")) return named("dtype", int32);
  if (is("BlackmanWindow HammingWindow HannWindow MelWeightMatrix")) return named("output_datatype", float32);
  if (is("LayerNormalization") && result > 0) return named("stash_type", float32);
  if (is("MatMulInteger ConvInteger")) return int32;
  if (is("QLinearConv QLinearMatMul")) return input(7);
  if (is("QuantizeLinear")) return named("output_dtype", among(statement.inputs, 2, uint8));
  if (is("DequantizeLinear")) return named("output_dtype", input(1));
  if (is("DynamicQuantizeLinear")) return result == 1 ? float32 : uint8;
  if (is("ConstantOfShape")) {
    const OnnxAttribute* value = statement.attribute("value");
    return value != nullptr && value->t ? value->t->data_type : float32;
  }
  if (const OnnxAttribute* held = statement.attribute("type"); is("Optional") && held != nullptr && held->tp)
    return element_type(&*held->tp);
  if (is("If Loop Scan SequenceMap") && !statement.bodies.empty())
    return among(statement.bodies[0].outputs, result + (is("Loop") ? 1 : 0), float32);
  return input(0);
}

/// Of an input of one of a statement's bodies.
WEFT_SHARED inline OnnxDataType argument_type(const Program& program, const Statement& statement,
                                              std::size_t argument) {
  if (statement.op == "Loop" && argument < 2)
    return argument == 0 ? OnnxDataType::int64 : OnnxDataType::boolean;
  const std::size_t at = argument + (statement.op == "Scan" && statement.opset < 9 ? 1 : 0);
  return at < statement.inputs.size() && statement.inputs[at] != omitted ? program[statement.inputs[at]].type
                                                                         : OnnxDataType::float32;
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
