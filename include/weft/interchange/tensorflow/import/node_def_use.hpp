#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/import/op_use.hpp>
#include <weft/interchange/tensorflow/import/body.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

using namespace importing;

using Attrs = std::map<std::string, AttrValue>;

/// The type that stands for one of TensorFlow's. A string is its bytes.
inline std::optional<DType> computed_type(DataType type) {
  if (static_cast<int>(type) % 100 == static_cast<int>(DataType::DT_STRING)) return DType::uint8;
  const auto dtype = to_dtype(type);
  return dtype > DType::boolean ? DType::float32 : dtype;
}

/// Whether an attribute cannot change a result, and so need not be read.
inline bool is_inert(const std::string& key, const AttrValue& value) {
  constexpr std::string_view told_by_operands = "N U SrcT Index dtype element_dtype shape_type index_type";
  constexpr std::string_view for_messages_and_checks =
      "message summarize tensor_array_name output_shapes validate_indices validate_shape clear_after_read "
      "identical_element_shapes";
  constexpr std::string_view for_speed =
      "use_cudnn_on_gpu use_locking parallel_iterations config config_proto executor_type grad_a grad_b "
      "grad_x grad_y sorted";
  const bool holds_types = value.type || value.placeholder || (value.list && !value.list->type.empty());
  return (key.starts_with('T') && holds_types) || key.starts_with('_') || is_one_of(key, told_by_operands) ||
         is_one_of(key, for_messages_and_checks) || is_one_of(key, for_speed) ||
         (value.list && *value.list == ListValue{});
}

class Interpreter;

/// One use of a TensorFlow op. Its `inputs` are as given: a variable, not its latest value.
class NodeDefUse : public OpUse<NodeDefUse, ValueError> {
 public:
  const Statement& statement;
  Interpreter& caller;
  const Attrs& bindings;  // the attributes of the function that the node is in
  const NodeDef& node = statement.node;
  ReadAttributes attributes{};

  Value operator[](int input) const {
    const Value value = expansion.current(given(input));
    const NodeRecord& record = (*expansion.graph)[value.node()];
    expect(!record.value || record.value->defined(), "the variable \"", record.name, "\" has no value");
    return value;
  }

  /// For an op of which one use cannot stand for every turn: the loop that is being made is unrolled instead.
  void expect_no_open_loop(std::size_t beyond = 0) const {
    if (expansion.open_turns.size() > beyond) throw DependsOnTurn{expansion.open_turns.back()};
  }

  // Values.

  /// The columns of a matrix with a row for each of `count` axes, such as paddings.
  std::pair<Dims, Dims> pairs(int input, int count) const {
    if (shape(input) != Shape{count, 2})
      fail<ShapeError>("input ", input, " must have shape ", Shape{count, 2}, ", not ", shape(input));
    const std::vector<Index> flat = integers(input);
    std::pair<Dims, Dims> columns;
    for (std::size_t i = 0; i < flat.size(); ++i) {
      expect(flat[i] >= 0, "input ", input, " holds the negative number ", flat[i]);
      (i % 2 == 0 ? columns.first : columns.second).push_back(bounded(flat[i]));
    }
    return columns;
  }

  /// TensorFlow's truth: a scalar that is not zero, or else any elements at all.
  bool is_true(Value value) const {
    return shape_of(value).empty() ? elements<double>(value)[0] != 0 : element_count(shape_of(value)) > 0;
  }

  // Attributes.

  const AttrValue& attr(const std::string& key) const {
    const AttrValue* found = attributes.find(node.attr, key);
    const AttrValue& value = found != nullptr ? *found : attr_of(node, key);
    if (!value.placeholder) return value;
    const auto bound = bindings.find(*value.placeholder);
    expect(bound != bindings.end(), "its function is not given the attribute ", excerpt(*value.placeholder));
    return bound->second;
  }

  const AttrValue& required(const std::string& key) const {
    expect(node.attr.contains(key), "it lacks the attribute ", key);
    return attr(key);
  }

  /// `usual` stands for an absent attribute, and not for one of another kind.
  template <class T>
  T attr_or(const std::string& key, std::optional<T> AttrValue::* member, const char* kind, T usual) const {
    const AttrValue& value = attr(key);
    expect((value.*member).has_value() || !node.attr.contains(key), key, " must be ", kind);
    return (value.*member).value_or(std::move(usual));
  }

  bool flag(const std::string& key, bool usual = false) const {
    return attr_or(key, &AttrValue::b, "a bool", usual);
  }

  float real(const std::string& key, float usual) const {
    return attr_or(key, &AttrValue::f, "a float", usual);
  }

  Index integer(const std::string& key, Index usual) const {
    return bounded(attr_or<std::int64_t>(key, &AttrValue::i, "an integer", usual));
  }

  Index integer(const std::string& key) const {
    required(key);
    return integer(key, 0);
  }

  /// One of some words, and the first of them if the attribute is absent.
  std::string choice(const std::string& key, std::string_view words) const {
    std::string found =
        attr_or(key, &AttrValue::s, "a string", std::string(words.substr(0, words.find(' '))));
    expect(is_one_of(found, words), key, " is ", excerpt(found), ", but must be one of: ", words);
    return found;
  }

  Dims list(const std::string& key) const {
    Dims found;
    expect(attr(key).list || !node.attr.contains(key), key, " must be a list");
    if (!attr(key).list) return found;
    for (const Index each : attr(key).list->i) found.push_back(bounded(each));
    return found;
  }

  DType type(const std::string& key, DataType usual = DataType::DT_INVALID) const {
    const DataType given = attr(key).type.value_or(usual);
    if (!computed_type(given)) fail<TypeError>(key, " is ", data_type_name(given));
    return *computed_type(given);
  }

  /// The function that an attribute names, with its own attributes bound.
  NameAttrList function(NameAttrList named) const {
    for (auto& [key, value] : named.attr) {
      if (value.placeholder && bindings.contains(*value.placeholder))
        value = AttrValue(bindings.at(*value.placeholder));
    }
    return named;
  }

  NameAttrList function(const char* key) const {
    expect(static_cast<bool>(required(key).func), key, " must name a function");
    return function(*attr(key).func);
  }

  /// The result of an op that has none, for control edges to wait on.
  Value done() const { return number(DType::boolean, true); }
};

using Converters = ConverterTable<NodeDefUse>;

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
