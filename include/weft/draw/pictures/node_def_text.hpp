#pragma once

#include <string>

#include <weft/draw/node_facts.hpp>
#include <weft/explain/figures.hpp>
#include <weft/explain/notation.hpp>

// What a NodeDef states, in words.
namespace weft::detail::pictures {

WEFT_SHARED inline std::string shape_text(const TensorShapeProto* shape) {
  if (shape == nullptr || shape->unknown_rank) return "";
  if (shape->dim.size() > 16) return text("rank ", shape->dim.size());
  std::vector<Index> extents;
  for (const auto& dim : shape->dim) extents.push_back(dim.size);
  return extents_text(extents);
}

inline bool is_few(const Shape& shape) { return shape.size() <= 1 && element_count(shape) <= 6; }

/// Empty unless it is a scalar, or a few integers. Floats with an axis are weights.
WEFT_SHARED inline std::string elements_text(const Tensor& tensor) {
  if (!tensor.defined() || !is_few(tensor.shape()) || tensor.dtype() > DType::boolean ||
      (is_floating(tensor.dtype()) && !tensor.shape().empty()))
    return "";
  const std::string all = visit_dtype(tensor.dtype(), [&]<class T>(T) {
    return joined_text(std::span(tensor.data<T>(), static_cast<std::size_t>(tensor.size())), ", ",
                       [](T element) { return brief_value(spell(element)); });
  });
  return tensor.shape().empty() ? all : '(' + all + ')';
}

/// The same, or one string.
WEFT_SHARED inline std::string elements_text(const TensorProto& proto) try {
  const auto shape = known_shape(&proto.tensor_shape);
  if (!shape || !is_few(*shape)) return "";
  return proto.string_val.size() == 1 && shape->empty() ? '"' + proto.string_val[0].substr(0, 100) + '"'
                                                        : elements_text(to_tensor(proto));
} catch (const Error&) {
  return "";
}

WEFT_SHARED inline std::string attribute_text(const AttrValue& value) {
  const auto tuple = [](const auto& items, auto spell_item) {
    constexpr std::size_t most = 32;
    const std::span shown(items.data(), (std::min)(items.size(), most));
    return '(' + joined_text(shown, ", ", spell_item) + (items.size() > most ? ", ...)" : ")");
  };
  const auto number = [](auto each) { return spell(each); };
  const auto type = [](DataType each) { return std::string(data_type_name(each)); };
  if (value.s) return value.s->substr(0, 1000);
  if (value.i) return spell(*value.i);
  if (value.f) return spell(*value.f);
  if (value.b) return spell(*value.b);
  if (value.type) return type(*value.type);
  if (value.shape) return shape_text(&*value.shape);
  if (value.tensor) return "a tensor, " + shape_text(&value.tensor->tensor_shape);
  if (value.func) return value.func->name;
  if (!value.list) return "";
  const ListValue& list = *value.list;
  return !list.s.empty()      ? tuple(list.s, [](const std::string& each) { return each.substr(0, 200); })
         : !list.f.empty()    ? tuple(list.f, number)
         : !list.type.empty() ? tuple(list.type, type)
         : !list.shape.empty()
             ? tuple(list.shape, [](const TensorShapeProto& each) { return shape_text(&each); })
             : tuple(list.i, number);
}

/// With a symbol's `param` taken apart.
WEFT_SHARED inline Spelled attributes_of(const NodeDef& node) {
  Spelled all;
  for (const auto& [key, value] : node.attr) {
    if (!is_one_of(key, "param _output_shapes _output_types _has_value _next_turn _is_loop"))
      all[key] = attribute_text(value);
  }
  for_each_param(
      node, [&](std::string_view key, std::string_view value) { all.emplace(key, value.substr(0, 1000)); });
  return all;
}

}  // namespace weft::detail::pictures
