#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/core/widen.hpp>
#include <weft/interchange/onnx/format/model.hpp>
#include <weft/io/strings.hpp>

// How an OnnxTensor stores its elements.
namespace weft::detail::onnx {

inline std::string type_name(OnnxDataType type) {
  if (type == OnnxDataType::boolean) return "bool";
  const auto number = static_cast<std::int32_t>(type);
  const std::string_view name = find_enumerator(enumerators_of(type), &Enumerator::number, number).name;
  return name.empty() ? text("type ", number) : std::string(name);
}

inline std::string mention(const OnnxTensor& tensor) {
  return tensor.name.empty() ? "an unnamed tensor" : "the tensor " + excerpt(tensor.name);
}

/// 0 for strings and for types that are not known.
constexpr std::uint64_t bits_per_element(OnnxDataType type) {
  constexpr std::uint8_t bits[] = {0,  32,  8,  8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64,
                                   64, 128, 16, 8, 8,  8,  8,  4,  4, 4, 8,  2,  2};
  const auto index = static_cast<std::size_t>(type);
  return index < std::size(bits) ? bits[index] : 0;
}

/// The size of `raw_data` that the type and shape call for, if they are sound.
inline std::optional<std::uint64_t> declared_bytes(const OnnxTensor& tensor) {
  std::uint64_t bits = bits_per_element(tensor.data_type);
  if (bits == 0) return std::nullopt;
  for (const std::int64_t extent : tensor.dims) {
    if (extent < 0 || __builtin_mul_overflow(bits, static_cast<std::uint64_t>(extent), &bits))
      return std::nullopt;
  }
  return bits / 8 + (bits % 8 != 0 ? 1 : 0);
}

inline bool is_external(const OnnxTensor& tensor) { return tensor.data_location == 1; }

template <class T>
std::string low_bytes(const std::vector<T>& values, std::size_t width = sizeof(T)) {
  std::string bytes;
  bytes.reserve(values.size() * width);
  for (const T& value : values) bytes.append(reinterpret_cast<const char*>(&value), width);
  return bytes;
}

/// The elements that are in a list such as `float_data`, as `raw_data` would hold them.
inline std::string listed_bytes(const OnnxTensor& tensor) {
  switch (tensor.data_type) {
    case OnnxDataType::float32:
    case OnnxDataType::complex64: return low_bytes(tensor.float_data);
    case OnnxDataType::float64:
    case OnnxDataType::complex128: return low_bytes(tensor.double_data);
    case OnnxDataType::int64: return low_bytes(tensor.int64_data);
    case OnnxDataType::uint32: return low_bytes(tensor.uint64_data, 4);
    case OnnxDataType::uint64: return low_bytes(tensor.uint64_data);
    default: return low_bytes(tensor.int32_data, (bits_per_element(tensor.data_type) + 7) / 8);
  }
}

/// A number with a sign bit, `exponent_bits` and `fraction_bits`, taken as finite.
inline float small_float(unsigned code, int exponent_bits, int fraction_bits, int bias) {
  const unsigned one = 1U << fraction_bits;
  const auto exponent = static_cast<int>(code >> fraction_bits & ((1U << exponent_bits) - 1));
  const unsigned significand = (code & (one - 1)) | (exponent > 0 ? one : 0);
  const float magnitude =
      std::ldexp(static_cast<float>(significand), (std::max)(exponent, 1) - bias - fraction_bits);
  return code >> (exponent_bits + fraction_bits) != 0 ? -magnitude : magnitude;
}

/// The value of an element of a floating-point type of 4 or 8 bits.
inline float narrow_float(OnnxDataType type, unsigned code) {
  const auto nan = std::bit_cast<float>(0x7FC00000U);
  switch (type) {
    case OnnxDataType::float8e4m3fn: return (code & 0x7F) == 0x7F ? nan : small_float(code, 4, 3, 7);
    case OnnxDataType::float8e4m3fnuz: return code == 0x80 ? nan : small_float(code, 4, 3, 8);
    case OnnxDataType::float8e5m2: return from_float16(static_cast<std::uint16_t>(code << 8));
    case OnnxDataType::float8e5m2fnuz: return code == 0x80 ? nan : small_float(code, 5, 2, 16);
    case OnnxDataType::float8e8m0: return code == 0xFF ? nan : std::ldexp(1.0F, static_cast<int>(code) - 127);
    default: return small_float(code, 2, 1, 1);
  }
}

/// Elements of 8 bits or fewer, the first in the lowest bits, as int8, uint8 or float32.
WEFT_SHARED inline Tensor unpacked(OnnxDataType type, const Shape& shape, std::string_view bytes) {
  const auto width = static_cast<unsigned>(bits_per_element(type));
  const auto expand = [&](auto value_of) {
    using T = decltype(value_of(0U));
    Tensor tensor(dtype_of<T>, shape);
    T* next = tensor.data<T>();
    const auto bit_count = static_cast<std::size_t>(tensor.size()) * width;
    for (std::size_t bit = 0; bit < bit_count; bit += width)
      *next++ =
          value_of(unsigned{static_cast<unsigned char>(bytes[bit / 8])} >> bit % 8 & ((1U << width) - 1));
    return tensor;
  };
  if (type == OnnxDataType::uint4 || type == OnnxDataType::uint2)
    return expand([](unsigned code) { return static_cast<std::uint8_t>(code); });
  if (type == OnnxDataType::int4 || type == OnnxDataType::int2) {
    const unsigned sign = 1U << (width - 1);
    return expand([&](unsigned code) { return static_cast<std::int8_t>((code ^ sign) - sign); });
  }
  return expand([&](unsigned code) { return narrow_float(type, code); });
}

}  // namespace weft::detail::onnx
