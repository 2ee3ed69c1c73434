#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/onnx/format/elements.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>

// A model as its importer holds it: in order, with its functions inlined, and a numbered *slot* in place of
// each value's name.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// The slot of an operand or a result that is left out.
inline constexpr int omitted = -1;

struct Slot {
  std::string name;
  OnnxDataType type{};         // of the elements, also in a sequence
  const OnnxType* declared{};  // if the file says
  bool is_output{};            // of the model
};

using Attributes = std::map<std::string_view, const OnnxAttribute*>;

struct Statement;

struct Body {
  std::string_view attribute{};
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<Statement> statements;
};

struct Statement {
  std::string name;
  std::string op;
  const OnnxNode* source{};  // none for an initializer, or for a function's result
  std::int64_t opset{};      // of the standard ops
  Attributes attributes{};
  std::vector<int> inputs{};
  std::vector<int> outputs{};
  std::vector<int> reads{};  // the inputs that are given, and then what the bodies read from outside
  std::vector<Body> bodies{};
  std::shared_ptr<Tensor> constant{};
  bool is_initializer{};

  const OnnxAttribute* attribute(std::string_view key) const {
    const auto found = attributes.find(key);
    return found == attributes.end() ? nullptr : found->second;
  }

  /// Null if there is none under that attribute.
  const Body* body(std::string_view key) const;

  /// Whether it gives a value without a converter.
  bool is_built_in() const { return constant != nullptr || op == "Identity"; }
};

inline const Body* Statement::body(std::string_view key) const {
  for (const Body& each : bodies) {
    if (each.attribute == key) return &each;
  }
  return nullptr;
}

struct Program {
  OnnxModel model{};  // without the elements of its constants, which the statements have taken
  std::vector<Slot> slots{};
  Body main{};

  const Slot& operator[](int slot) const { return slots[static_cast<std::size_t>(slot)]; }
};

/// The type that stands for one of ONNX's: narrow floats are held as float32, and narrow integers as bytes.
WEFT_SHARED inline std::optional<DType> computed_type(OnnxDataType type) {
  using enum OnnxDataType;
  if (type == int4 || type == int2) return DType::int8;
  if (type == uint4 || type == uint2) return DType::uint8;
  if (type == float16 || (type >= bfloat16 && type <= float8e8m0)) return DType::float32;
  return to_dtype(type);
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
