#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <weft/graph/graph.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/io/strings.hpp>

// MXNet's names for weft's ops, and one node of a Graph as a picture shows it.
namespace weft::detail {

struct Counterpart {
  std::string_view op;
  std::string_view mxnet_op;
  std::string_view act_type{};
  std::string_view number_on_right{};  // the op to export if that operand is a literal
  std::string_view number_on_left{};
};

/// The ops that MXNet has under another name, with the same attributes. In a picture any other keeps its own
/// name. An elementwise op needs only a row here to be exported too.
inline constexpr Counterpart mxnet_counterparts[]{
    {"Add", "broadcast_add", "", "_plus_scalar", "_plus_scalar"},
    {"Sub", "broadcast_sub", "", "_minus_scalar", "_rminus_scalar"},
    {"Mul", "broadcast_mul", "", "_mul_scalar", "_mul_scalar"},
    {"Div", "broadcast_div", "", "_div_scalar", "_rdiv_scalar"},
    {"Pow", "broadcast_power", "", "_power_scalar", "_rpower_scalar"},
    {"Minimum", "broadcast_minimum", "", "_minimum_scalar", "_minimum_scalar"},
    {"Maximum", "broadcast_maximum", "", "_maximum_scalar", "_maximum_scalar"},
    {"Equal", "broadcast_equal"},
    {"NotEqual", "broadcast_not_equal"},
    {"Less", "broadcast_lesser"},
    {"LessEqual", "broadcast_lesser_equal"},
    {"Greater", "broadcast_greater"},
    {"GreaterEqual", "broadcast_greater_equal"},
    {"LogicalAnd", "broadcast_logical_and"},
    {"LogicalOr", "broadcast_logical_or"},
    {"LogicalXor", "broadcast_logical_xor"},
    {"LogicalNot", "logical_not"},
    {"Where", "_npi_where"},
    {"Neg", "negative"},
    {"Asin", "arcsin"},
    {"Acos", "arccos"},
    {"Atan", "arctan"},
    {"Asinh", "arcsinh"},
    {"Acosh", "arccosh"},
    {"Atanh", "arctanh"},
    {"Lgamma", "gammaln"},
    {"Hypot", "broadcast_hypot"},
    {"Atan2", "_npi_arctan2"},
    {"Relu", "Activation", "relu"},
    {"Sigmoid", "Activation", "sigmoid"},
    {"Tanh", "Activation", "tanh"},
    {"Softplus", "Activation", "softrelu"},
    {"Gelu", "LeakyReLU", "gelu"},
    {"ExpandDims", "expand_dims"},
    {"ReshapeLike", "reshape_like"},
    {"Identity", "_copy"},
    {"StopGradient", "BlockGrad"},
    {"Gather", "take"},
};

/// The same for the ops whose name MXNet only spells in lower case.
inline constexpr std::string_view mxnet_namesakes =
    "Square Abs Sign Floor Ceil Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Erf Sum Mean Prod Max Min ArgMax "
    "ArgMin Transpose Squeeze Tile Trunc Log2 Log10 Cbrt Sinh Cosh Erfinv";

inline std::string lower_case(std::string_view letters) {
  std::string lower(letters);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// MXNet writes an unknown extent as 0, and has no rank 0.
inline std::string mxnet_shape(Shape shape) {
  std::ranges::replace(shape, Index{dynamic}, Index{0});
  return text(shape.empty() ? Shape{1} : shape);
}

inline void describe_variable(const NodeRecord& node, Symbol::Node& symbol) {
  symbol.op = "null";
  if (!node.group.empty()) return;
  if (node.shape) symbol.attrs["__shape__"] = mxnet_shape(*node.shape);
  if (node.shape || node.dtype != DType::float32)
    symbol.attrs["__dtype__"] = spell(mxnet_type_code(node.dtype));
}

inline Symbol::Node to_symbol_node(const NodeRecord& node) {
  Symbol::Node symbol{std::string(node.op), node.name, node.attributes};
  for (const int input : node.inputs) symbol.inputs.push_back({static_cast<std::size_t>(input)});
  if (is_one_of(node.op, mxnet_namesakes)) symbol.op = lower_case(node.op);
  for (const Counterpart& counterpart : mxnet_counterparts) {
    if (counterpart.op != node.op) continue;
    symbol.op = counterpart.mxnet_op;
    if (!counterpart.act_type.empty()) symbol.attrs["act_type"] = counterpart.act_type;
  }
  if (const auto axis = symbol.attrs.find("axis");
      axis != symbol.attrs.end() && axis->second.ends_with(",)")) {
    axis->second = axis->second.substr(1, axis->second.size() - 3);
  }
  if (node.info->kind == Kind::input) describe_variable(node, symbol);
  if (node.info->kind == Kind::constant) {
    symbol.op = "_full";
    symbol.attrs["shape"] = mxnet_shape({});
    if (node.dtype == DType::boolean) symbol.attrs["value"] = spell(node.literal.bits);
  }
  if (node.info->kind == Kind::constant || node.op == "Cast") symbol.attrs["dtype"] = name_of(node.dtype);
  if (node.op == "Concat") {
    symbol.attrs = {{"dim", symbol.attrs.at("axis")}, {"num_args", spell(node.inputs.size())}};
  }
  return symbol;
}

}  // namespace weft::detail
