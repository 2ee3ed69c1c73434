#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/format/tensor_proto.hpp>

#include "recipe.hpp"

namespace fuzz {

/// The GraphDef of a recipe, which may also have:
///
///   3  0.5  [1,2]  [1,2|3,4]  'text   constants
///   ^$1                               a control edge
///   def NAME COUNT; ...; return ...   a function, whose arguments count as its first statements
///   key=:f  key=@f  key=[@f,g]        attributes that hold a type, a function, and a list of functions
class TensorFlowGraph {
 public:
  weft::GraphDef def{.versions = {.producer = 1000}};
  std::map<std::string, weft::Tensor> feeds;
  std::map<std::string, weft::Tensor> variables;

  explicit TensorFlowGraph(std::string_view recipe) {
    for (const std::string_view statement : split(recipe, ";")) {
      const Words words = split(statement, " ");
      if (words.empty()) continue;
      if (words[0] == "def" && words.size() == 3) {
        open_function(words[1], number_in(words[2]));
      } else if (words[0] == "return" && is_in_function_) {
        close_function({words.begin() + 1, words.end()});
      } else {
        add_statement(words);
      }
    }
  }

 private:
  using DataType = weft::DataType;

  static std::string name_of(Index statement) { return 'n' + std::to_string(statement); }

  static weft::TensorShapeProto shape_of(const std::vector<Index>& extents) {
    weft::TensorShapeProto shape;
    for (const Index extent : extents) shape.dim.push_back({.size = extent});
    return shape;
  }

  static bool is_number(std::string_view word) {
    return word.find_first_of("-0123456789") == 0 || word == "nan" || word == "inf";
  }
  static bool is_real(std::string_view word) {
    return is_number(word) && word.find_first_of(".en") != word.npos;
  }

  static weft::AttrValue attribute(std::string_view value) {
    if (value == "true" || value == "false") return {.b = value == "true"};
    if (is_real(value)) return {.f = number_in<float>(value)};
    if (is_number(value)) return {.i = number_in(value)};
    if (value.starts_with('(')) return {.shape = shape_of(numbers_in(value))};
    if (value.starts_with('@')) return {.func = weft::NameAttrList{std::string(value.substr(1))}};
    if (value.starts_with(':')) return {.type = weft::detail::to_data_type(dtype_of_letter(value.back()))};
    if (!value.starts_with('[')) return {.s = std::string(value)};
    if (!value.starts_with("[@")) return {.list = weft::ListValue{.i = numbers_in(value)}};
    weft::ListValue list;
    for (const auto name : split(value.substr(2, value.size() - 3), ","))
      list.func.push_back({std::string(name)});
    return {.list = list};
  }

  static weft::TensorProto literal(std::string_view word) {
    if (word.starts_with('\''))
      return {.dtype = DataType::DT_STRING, .string_val = {std::string(word.substr(1))}};
    if (is_real(word)) return {.dtype = DataType::DT_FLOAT, .float_val = {number_in<float>(word)}};
    std::string flat(word);
    std::ranges::replace(flat, '|', ',');
    weft::TensorProto tensor{.int64_val =
                                 word.starts_with('[') ? numbers_in(flat) : std::vector{number_in(word)}};
    const Index count = std::ssize(tensor.int64_val);
    const Index rows = std::ranges::count(word, '|') + 1;
    if (word.starts_with('['))
      tensor.tensor_shape = rows > 1 ? shape_of({rows, count / rows}) : shape_of({count});
    tensor.int_val.assign(tensor.int64_val.begin(), tensor.int64_val.end());
    tensor.dtype =
        std::ranges::equal(tensor.int_val, tensor.int64_val) ? DataType::DT_INT32 : DataType::DT_INT64;
    return tensor;
  }

  std::vector<weft::NodeDef>& nodes() {
    return is_in_function_ ? def.library.function.back().node_def : def.node;
  }
  Index& count() { return is_in_function_ ? count_in_function_ : count_; }

  std::string operand(std::string_view word) {
    if (word.starts_with('^')) return '^' + operand(word.substr(1));
    if (word.starts_with('$')) {
      const std::size_t colon = std::min(word.find(':'), word.size());
      const bool has_output = is_in_function_ && colon < word.size();
      return name_of(count() - number_in<int>(word.substr(1))) + (has_output ? ":output" : "") +
             std::string(word.substr(colon));
    }
    weft::NodeDef node{'t' + std::to_string(nodes().size()), "Const"};
    if (const auto tensor = tensor_in(word); !tensor) {
      node.attr["value"].tensor = literal(word);
    } else {
      const DataType type = weft::detail::to_data_type(tensor->dtype);
      weft::Tensor sample = tensor->sample();
      node.attr["dtype"].type = type;
      if (tensor->is_fed) {
        node.op = "Placeholder";
        node.attr["shape"].shape = shape_of(tensor->extents);
        if (sample.defined() && !is_in_function_) feeds[node.name] = std::move(sample);
      } else {
        node.attr["value"].tensor = sample.defined() ? weft::to_tensor_proto(sample)
                                                     : weft::TensorProto{type, shape_of(tensor->extents)};
      }
    }
    return nodes().emplace_back(std::move(node)).name;
  }

  void add_statement(const Words& words) {
    weft::NodeDef node{name_of(count()), std::string(words[0])};
    for (std::string_view word : std::span(words).subspan(1)) {
      if (word.find('=') != word.npos) {
        const std::string key(weft::detail::take_until(word, "="));
        node.attr[key] = attribute(word);
      } else if (const auto tensor = tensor_in(word); tensor && node.op.starts_with("Var")) {
        variables[node.name] = tensor->sample();
      } else {
        node.input.push_back(operand(word));
      }
    }
    nodes().push_back(std::move(node));
    ++count();
  }

  void open_function(std::string_view name, Index arguments) {
    weft::OpDef& signature = def.library.function.emplace_back().signature;
    signature.name = name;
    is_in_function_ = true;
    for (count() = 0; count() < std::min<Index>(arguments, 4); ++count())
      signature.input_arg.push_back({name_of(count())});
  }

  void close_function(const Words& results) {
    for (const std::string_view result : results) {
      weft::FunctionDef& function = def.library.function.back();
      const std::string name = 'r' + std::to_string(function.ret.size());
      function.signature.output_arg.push_back({name});
      function.ret[name] = operand(result);
    }
    is_in_function_ = false;
  }

  bool is_in_function_ = false;
  Index count_ = 0;
  Index count_in_function_ = 0;
};

}  // namespace fuzz
