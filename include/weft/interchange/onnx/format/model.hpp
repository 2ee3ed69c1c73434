#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/protobuf/members.hpp>

// ONNX's messages as plain structs, whose members have ONNX's names. A `Box` is used like a `std::optional`.
// Fields that have no member here travel in `unknown_fields`.
namespace weft {

WEFT_PROTO_ENUM(OnnxDataType, undefined, float32, uint8, int8, uint16, int16, int32, int64, string, boolean,
                float16, float64, uint32, uint64, complex64, complex128, bfloat16, float8e4m3fn,
                float8e4m3fnuz, float8e5m2, float8e5m2fnuz, uint4, int4, float4e2m1, float8e8m0, uint2, int2)

WEFT_PROTO_ENUM(OnnxAttributeType, undefined, f, i, s, t, g, floats, ints, strings, tensors, graphs,
                sparse_tensor, sparse_tensors, tp, type_protos)

struct OnnxEntry {
  std::string key{};
  std::string value{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxEntry&) const = default;
};

/// See `to_tensor` and `to_onnx_tensor`.
struct OnnxTensor {
  std::vector<std::int64_t> dims{};
  OnnxDataType data_type{};
  std::vector<float> float_data{};
  std::vector<std::int32_t> int32_data{};
  std::vector<std::string> string_data{};
  std::vector<std::int64_t> int64_data{};
  std::string name{};
  std::string raw_data{};
  std::vector<double> double_data{};
  std::vector<std::uint64_t> uint64_data{};
  std::vector<OnnxEntry> external_data{};
  std::int32_t data_location{};  ///< 1 while the elements are in the file that `external_data` names
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxTensor&) const = default;
};

struct OnnxSparseTensor {
  OnnxTensor values{};
  OnnxTensor indices{};  ///< row-major positions, or a row of coordinates for each value
  std::vector<std::int64_t> dims{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxSparseTensor&) const = default;
};

struct OnnxShape {
  /// A number, a name, or neither.
  struct Dim {
    std::optional<std::int64_t> dim_value{};
    std::optional<std::string> dim_param{};
    detail::UnknownFields unknown_fields{};
    bool operator==(const Dim&) const = default;
  };

  std::vector<Dim> dim{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxShape&) const = default;
};

struct OnnxType;

// Clang takes a nested struct with default members for one that an `optional` beside it cannot make.
namespace detail::onnx {

struct TypeOfTensor {
  OnnxDataType elem_type{};
  std::optional<OnnxShape> shape{};  ///< empty if the rank is unknown
  UnknownFields unknown_fields{};
  bool operator==(const TypeOfTensor&) const = default;
};

struct HeldType {
  Box<OnnxType> elem_type{};
  UnknownFields unknown_fields{};
  bool operator==(const HeldType&) const = default;
};

}  // namespace detail::onnx

/// At most one member is set.
struct OnnxType {
  using OfTensor = detail::onnx::TypeOfTensor;
  using Holding = detail::onnx::HeldType;

  std::optional<OfTensor> tensor_type{};
  std::optional<Holding> sequence_type{};
  std::optional<Holding> optional_type{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxType&) const = default;
};

struct OnnxValueInfo {
  std::string name{};
  OnnxType type{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxValueInfo&) const = default;
};

struct OnnxGraph;

namespace detail::onnx {

/// `type` names the member that holds the value. It is a template so that its list of graphs is made only
/// once a graph is a complete type.
template <class Graph>
struct AttributeWith {
  std::string name{};
  std::optional<float> f{};
  std::optional<std::int64_t> i{};
  std::optional<std::string> s{};
  Box<OnnxTensor> t{};
  Box<Graph> g{};
  std::vector<float> floats{};
  std::vector<std::int64_t> ints{};
  std::vector<std::string> strings{};
  std::vector<OnnxTensor> tensors{};
  std::vector<Graph> graphs{};
  Box<OnnxType> tp{};
  OnnxAttributeType type{};
  std::string ref_attr_name{};  ///< in a function: the attribute of the call that gives the value
  Box<OnnxSparseTensor> sparse_tensor{};
  UnknownFields unknown_fields{};
  bool operator==(const AttributeWith&) const = default;
};

}  // namespace detail::onnx

using OnnxAttribute = detail::onnx::AttributeWith<OnnxGraph>;

struct OnnxNode {
  std::vector<std::string> input{};  ///< names of values; an empty one is left out
  std::vector<std::string> output{};
  std::string name{};
  std::string op_type{};
  std::vector<OnnxAttribute> attribute{};
  std::string domain{};
  std::string overload{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxNode&) const = default;
};

struct OnnxGraph {
  std::vector<OnnxNode> node{};
  std::string name{};
  std::vector<OnnxTensor> initializer{};
  std::vector<OnnxValueInfo> input{};
  std::vector<OnnxValueInfo> output{};
  std::vector<OnnxValueInfo> value_info{};
  std::vector<OnnxSparseTensor> sparse_initializer{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxGraph&) const = default;
};

struct OnnxOpset {
  std::optional<std::string> domain{};  ///< empty or `ai.onnx` for the standard ops
  std::int64_t version{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxOpset&) const = default;
};

struct OnnxFunction {
  std::string name{};
  std::vector<std::string> input{};
  std::vector<std::string> output{};
  std::vector<std::string> attribute{};
  std::vector<OnnxNode> node{};
  std::vector<OnnxOpset> opset_import{};
  std::string domain{};
  std::vector<OnnxAttribute> attribute_proto{};  ///< the attributes that have defaults
  std::string overload{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxFunction&) const = default;
};

struct OnnxModel {
  std::int64_t ir_version{};
  std::string producer_name{};
  std::string producer_version{};
  OnnxGraph graph{};
  std::vector<OnnxOpset> opset_import{};
  std::vector<OnnxEntry> metadata_props{};
  std::vector<OnnxFunction> functions{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OnnxModel&) const = default;
};

namespace detail::onnx {

inline bool is_standard_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

/// The version of the standard ops, or 0 if they are not imported.
inline std::int64_t standard_opset(const std::vector<OnnxOpset>& imports) {
  for (const OnnxOpset& opset : imports) {
    if (!opset.domain || is_standard_domain(*opset.domain)) return opset.version;
  }
  return 0;
}

/// An op's type, after its domain unless it is a standard one: `Relu`, `com.microsoft.Gelu`.
inline std::string full_op_name(const OnnxNode& node) {
  return is_standard_domain(node.domain) ? node.op_type : node.domain + '.' + node.op_type;
}

}  // namespace detail::onnx
}  // namespace weft
