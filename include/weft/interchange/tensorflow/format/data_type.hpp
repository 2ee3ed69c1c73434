#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/io/protobuf/members.hpp>

namespace weft {

/// TensorFlow's element types. The `_REF` form of a type is its number plus 100.
WEFT_PROTO_ENUM(DataType, DT_INVALID, DT_FLOAT, DT_DOUBLE, DT_INT32, DT_UINT8, DT_INT16, DT_INT8, DT_STRING,
                DT_COMPLEX64, DT_INT64, DT_BOOL, DT_QINT8, DT_QUINT8, DT_QINT32, DT_BFLOAT16, DT_QINT16,
                DT_QUINT16, DT_UINT16, DT_COMPLEX128, DT_HALF, DT_RESOURCE, DT_VARIANT, DT_UINT32, DT_UINT64,
                DT_FLOAT8_E5M2, DT_FLOAT8_E4M3FN, DT_FLOAT8_E4M3FNUZ, DT_FLOAT8_E4M3B11FNUZ,
                DT_FLOAT8_E5M2FNUZ, DT_INT4, DT_UINT4, DT_FLOAT_REF = 101, DT_DOUBLE_REF, DT_INT32_REF,
                DT_UINT8_REF, DT_INT16_REF, DT_INT8_REF, DT_STRING_REF, DT_COMPLEX64_REF, DT_INT64_REF,
                DT_BOOL_REF, DT_QINT8_REF, DT_QUINT8_REF, DT_QINT32_REF, DT_BFLOAT16_REF, DT_QINT16_REF,
                DT_QUINT16_REF, DT_UINT16_REF, DT_COMPLEX128_REF, DT_HALF_REF, DT_RESOURCE_REF,
                DT_VARIANT_REF, DT_UINT32_REF, DT_UINT64_REF, DT_FLOAT8_E5M2_REF, DT_FLOAT8_E4M3FN_REF,
                DT_FLOAT8_E4M3FNUZ_REF, DT_FLOAT8_E4M3B11FNUZ_REF, DT_FLOAT8_E5M2FNUZ_REF, DT_INT4_REF,
                DT_UINT4_REF)

namespace detail {

inline std::string data_type_name(DataType type) {
  const auto number = static_cast<std::int32_t>(type);
  const std::string_view name = find_enumerator(enumerators_of(type), &Enumerator::number, number).name;
  return name.empty() ? text("DataType ", number) : std::string(name);
}

}  // namespace detail

}  // namespace weft
