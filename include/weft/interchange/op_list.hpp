#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/macros.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/onnx/format/model.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

// Which ops a graph uses, and a header that lets a program compile only those.
namespace weft {
namespace detail {

WEFT_SHARED inline void gather_function_names(const std::map<std::string, AttrValue>& attrs,
                                              std::vector<std::string_view>& names) {
  const auto gather = [&](const NameAttrList& function) {
    if (!function.name.empty()) names.push_back(function.name);
    gather_function_names(function.attr, names);
  };
  for (const auto& [key, value] : attrs) {
    if (value.func) gather(*value.func);
    if (!value.list) continue;
    for (const NameAttrList& function : value.list->func) gather(function);
  }
}

}  // namespace detail

/// The primitive ops that a graph uses, directly or through the functions that it calls or names.
WEFT_SHARED std::set<std::string> stripped_op_list(const GraphDef& graph);

/// The ops of a symbol and its subgraphs.
WEFT_SHARED std::set<std::string> stripped_op_list(const Symbol& symbol);

/// The ops of a model, of its subgraphs and of the functions that it calls. One of another domain has that
/// before it: `com.microsoft.Gelu`.
WEFT_SHARED std::set<std::string> stripped_op_list(const OnnxModel& model);

/// A C++ header whose macros say which ops and kernels to compile. The kernel of the op `X` is `XOp`.
/// `default_ops` lists further `op:kernel` pairs, or is `all` for a header that keeps everything.
WEFT_SHARED std::string selective_registration_header(
    std::set<std::string> ops, std::string_view default_ops = "NoOp:NoOp,_Recv:RecvOp,_Send:SendOp");

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/op_list_impl.hpp>
#endif
