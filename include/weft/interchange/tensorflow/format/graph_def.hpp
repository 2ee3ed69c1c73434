#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/data_type.hpp>
#include <weft/io/protobuf/members.hpp>

// TensorFlow's messages as plain structs, under TensorFlow's names. A `Box` is used like a `std::optional`.
// Fields that have no member here, such as debug information, travel in `unknown_fields`.
namespace weft {

/// With no `dim` and a known rank, a scalar.
struct TensorShapeProto {
  struct Dim {
    std::int64_t size{};  ///< -1 if unknown
    std::string name{};
    detail::UnknownFields unknown_fields{};
    bool operator==(const Dim&) const = default;
  };

  std::vector<Dim> dim{};
  bool unknown_rank{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const TensorShapeProto&) const = default;
};

/// See `to_tensor` and `to_tensor_proto`.
struct TensorProto {
  DataType dtype{};
  TensorShapeProto tensor_shape{};
  std::string tensor_content{};
  std::vector<float> float_val{};
  std::vector<double> double_val{};
  std::vector<std::int32_t> int_val{};
  std::vector<std::string> string_val{};
  std::vector<std::int64_t> int64_val{};
  std::vector<std::uint8_t> bool_val{};
  std::vector<std::int32_t> half_val{};
  std::vector<std::uint32_t> uint32_val{};
  std::vector<std::uint64_t> uint64_val{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const TensorProto&) const = default;
};

struct ListValue;
struct NameAttrList;

/// Set one member: `AttrValue{.i = 3}`.
struct AttrValue {
  detail::Box<ListValue> list{};
  std::optional<std::string> s{};
  std::optional<std::int64_t> i{};
  std::optional<float> f{};
  std::optional<bool> b{};
  std::optional<DataType> type{};
  detail::Box<TensorShapeProto> shape{};
  detail::Box<TensorProto> tensor{};
  detail::Box<std::string> placeholder{};
  detail::Box<NameAttrList> func{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const AttrValue&) const = default;
};

/// A function's name, with values for its attributes.
struct NameAttrList {
  std::string name{};
  std::map<std::string, AttrValue> attr{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const NameAttrList&) const = default;
};

struct ListValue {
  std::vector<std::string> s{};
  std::vector<std::int64_t> i{};
  std::vector<float> f{};
  std::vector<std::uint8_t> b{};
  std::vector<DataType> type{};
  std::vector<TensorShapeProto> shape{};
  std::vector<TensorProto> tensor{};
  std::vector<NameAttrList> func{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const ListValue&) const = default;
};

struct NodeDef {
  std::string name{};
  std::string op{};
  std::vector<std::string> input{};  ///< `a` is a's first output, `a:1` its second, and `^a` a control edge
  std::string device{};
  std::map<std::string, AttrValue> attr{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const NodeDef&) const = default;
};

/// The signature of an op or a function.
struct OpDef {
  struct ArgDef {
    std::string name{};
    DataType type{};
    std::string type_attr{};
    std::string number_attr{};
    std::string type_list_attr{};
    detail::UnknownFields unknown_fields{};
    bool operator==(const ArgDef&) const = default;
  };

  struct AttrDef {
    std::string name{};
    std::string type{};
    AttrValue default_value{};
    detail::UnknownFields unknown_fields{};
    bool operator==(const AttrDef&) const = default;
  };

  std::string name{};
  std::vector<ArgDef> input_arg{};
  std::vector<ArgDef> output_arg{};
  std::vector<AttrDef> attr{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OpDef&) const = default;
};

struct FunctionDef {
  OpDef signature{};
  std::vector<NodeDef> node_def{};
  std::map<std::string, std::string> ret{};
  std::map<std::string, AttrValue> attr{};
  std::map<std::string, std::string> control_ret{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const FunctionDef&) const = default;
};

struct FunctionDefLibrary {
  std::vector<FunctionDef> function{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const FunctionDefLibrary&) const = default;
};

struct VersionDef {
  std::int32_t producer{};
  std::int32_t min_consumer{};
  std::vector<std::int32_t> bad_consumers{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const VersionDef&) const = default;
};

namespace detail {

/// The nodes that TensorFlow runs to load a model, as the meta graph or SavedModel around a graph names them.
/// They travel with a graph that is read, but are no part of its message.
struct LoadingOps {
  std::string restore_op{};
  std::string init_op{};
  bool operator==(const LoadingOps& /*other*/) const { return true; }
};

}  // namespace detail

struct GraphDef {
  std::vector<NodeDef> node{};
  FunctionDefLibrary library{};
  VersionDef versions{};
  detail::UnknownFields unknown_fields{};
  detail::LoadingOps loading{};
  bool operator==(const GraphDef&) const = default;
};

}  // namespace weft
