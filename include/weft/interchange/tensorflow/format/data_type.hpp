#pragma once

#include <cstdint>
#include <string>

#include <weft/io/protobuf/schema.hpp>

namespace weft {

/// TensorFlow's element types. The `_REF` form of a type is its number plus 100.
enum class DataType : std::int32_t {
  DT_INVALID,
  DT_FLOAT,
  DT_DOUBLE,
  DT_INT32,
  DT_UINT8,
  DT_INT16,
  DT_INT8,
  DT_STRING,
  DT_COMPLEX64,
  DT_INT64,
  DT_BOOL,
  DT_QINT8,
  DT_QUINT8,
  DT_QINT32,
  DT_BFLOAT16,
  DT_QINT16,
  DT_QUINT16,
  DT_UINT16,
  DT_COMPLEX128,
  DT_HALF,
  DT_RESOURCE,
  DT_VARIANT,
  DT_UINT32,
  DT_UINT64,
  DT_FLOAT8_E5M2,
  DT_FLOAT8_E4M3FN,
  DT_FLOAT8_E4M3FNUZ,
  DT_FLOAT8_E4M3B11FNUZ,
  DT_FLOAT8_E5M2FNUZ,
  DT_INT4,
  DT_UINT4,
};

namespace detail {

template <>
struct proto::Table<DataType> {
  static constexpr Enumerator enumerators[] = {{0, "DT_INVALID"},
                                               {1, "DT_FLOAT"},
                                               {2, "DT_DOUBLE"},
                                               {3, "DT_INT32"},
                                               {4, "DT_UINT8"},
                                               {5, "DT_INT16"},
                                               {6, "DT_INT8"},
                                               {7, "DT_STRING"},
                                               {8, "DT_COMPLEX64"},
                                               {9, "DT_INT64"},
                                               {10, "DT_BOOL"},
                                               {11, "DT_QINT8"},
                                               {12, "DT_QUINT8"},
                                               {13, "DT_QINT32"},
                                               {14, "DT_BFLOAT16"},
                                               {15, "DT_QINT16"},
                                               {16, "DT_QUINT16"},
                                               {17, "DT_UINT16"},
                                               {18, "DT_COMPLEX128"},
                                               {19, "DT_HALF"},
                                               {20, "DT_RESOURCE"},
                                               {21, "DT_VARIANT"},
                                               {22, "DT_UINT32"},
                                               {23, "DT_UINT64"},
                                               {24, "DT_FLOAT8_E5M2"},
                                               {25, "DT_FLOAT8_E4M3FN"},
                                               {26, "DT_FLOAT8_E4M3FNUZ"},
                                               {27, "DT_FLOAT8_E4M3B11FNUZ"},
                                               {28, "DT_FLOAT8_E5M2FNUZ"},
                                               {29, "DT_INT4"},
                                               {30, "DT_UINT4"},
                                               {101, "DT_FLOAT_REF"},
                                               {102, "DT_DOUBLE_REF"},
                                               {103, "DT_INT32_REF"},
                                               {104, "DT_UINT8_REF"},
                                               {105, "DT_INT16_REF"},
                                               {106, "DT_INT8_REF"},
                                               {107, "DT_STRING_REF"},
                                               {108, "DT_COMPLEX64_REF"},
                                               {109, "DT_INT64_REF"},
                                               {110, "DT_BOOL_REF"},
                                               {111, "DT_QINT8_REF"},
                                               {112, "DT_QUINT8_REF"},
                                               {113, "DT_QINT32_REF"},
                                               {114, "DT_BFLOAT16_REF"},
                                               {115, "DT_QINT16_REF"},
                                               {116, "DT_QUINT16_REF"},
                                               {117, "DT_UINT16_REF"},
                                               {118, "DT_COMPLEX128_REF"},
                                               {119, "DT_HALF_REF"},
                                               {120, "DT_RESOURCE_REF"},
                                               {121, "DT_VARIANT_REF"},
                                               {122, "DT_UINT32_REF"},
                                               {123, "DT_UINT64_REF"},
                                               {124, "DT_FLOAT8_E5M2_REF"},
                                               {125, "DT_FLOAT8_E4M3FN_REF"},
                                               {126, "DT_FLOAT8_E4M3FNUZ_REF"},
                                               {127, "DT_FLOAT8_E4M3B11FNUZ_REF"},
                                               {128, "DT_FLOAT8_E5M2FNUZ_REF"},
                                               {129, "DT_INT4_REF"},
                                               {130, "DT_UINT4_REF"}};
};

inline std::string data_type_name(DataType type) {
  for (const auto& [number, name] : proto::Table<DataType>::enumerators) {
    if (number == static_cast<std::int32_t>(type)) return std::string(name);
  }
  return "DataType " + std::to_string(static_cast<std::int32_t>(type));
}

}  // namespace detail
}  // namespace weft
