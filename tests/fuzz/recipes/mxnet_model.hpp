#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/format/symbol.hpp>

#include "recipe.hpp"

namespace fuzz {

/// The symbol of a recipe, whose head is the last statement. The statement `numpy` turns on NumPy's shapes.
class MxnetModel {
 public:
  weft::Symbol symbol;
  std::map<std::string, weft::Tensor> params;
  std::map<std::string, weft::Tensor> feeds;

  explicit MxnetModel(std::string_view recipe) {
    for (const std::string_view statement : split(recipe, ";")) {
      const Words words = split(statement, " ");
      if (words == Words{"numpy"}) {
        symbol.attrs["is_np_shape"] = R"(["int", 1])";
      } else if (!words.empty()) {
        add_statement(words);
      }
    }
    if (!statements_.empty()) symbol.heads = {{statements_.back()}};
  }

 private:
  std::size_t add_variable(const TensorWord& tensor, std::string_view shape) {
    const std::string name = 't' + std::to_string(symbol.nodes.size());
    const char* type_code = tensor.dtype == weft::DType::float32 ? "0" : "1";
    symbol.nodes.push_back({"null", name, {{"__shape__", std::string(shape)}, {"__dtype__", type_code}}});
    const bool is_fed = tensor.is_fed && weft::detail::is_floating(tensor.dtype);
    if (weft::Tensor sample = tensor.sample(); sample.defined())
      (is_fed ? feeds : params)[name] = std::move(sample);
    return symbol.nodes.size() - 1;
  }

  void add_statement(const Words& words) {
    weft::Symbol::Node node{std::string(words[0]), 'n' + std::to_string(statements_.size())};
    for (std::string_view word : std::span(words).subspan(1)) {
      if (word.find('=') != word.npos) {
        const std::string key(weft::detail::take_until(word, "="));
        node.attrs[key] = word;
      } else if (const auto tensor = tensor_in(word)) {
        node.inputs.push_back({add_variable(*tensor, word.substr(1))});
      } else if (word.starts_with('$') && !statements_.empty()) {
        const auto back = number_in<std::size_t>(weft::detail::take_until(word, ":").substr(1));
        node.inputs.push_back({statements_.rbegin()[static_cast<Index>((back - 1) % statements_.size())],
                               number_in<int>(word)});
      }
    }
    statements_.push_back(symbol.nodes.size());
    symbol.nodes.push_back(std::move(node));
  }

  std::vector<std::size_t> statements_;  // the node of each
};

}  // namespace fuzz
