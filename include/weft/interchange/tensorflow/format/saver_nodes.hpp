#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/interchange/tensorflow/format/graph_editor.hpp>
#include <weft/io/protobuf/wire.hpp>

// The nodes with which a TensorFlow 1 graph saves and restores its variables.
namespace weft::detail::saver {

WEFT_SHARED inline TensorProto string_vector(std::vector<std::string> strings) {
  TensorProto tensor{.dtype = DataType::DT_STRING, .string_val = std::move(strings)};
  tensor.tensor_shape.dim.push_back({.size = std::ssize(tensor.string_val)});
  return tensor;
}

/// The strings of a Const that must hold `count`.
WEFT_SHARED inline std::vector<std::string> strings_of(const NodeDef& constant, std::size_t count) {
  const auto refuse = [&] {
    fail<ValueError>("the saver's node ", excerpt(constant.name), " must be a constant of ", count,
                     " strings");
  };
  const auto& value = attr_of(constant, "value").tensor;
  if (!value || value->dtype != DataType::DT_STRING || value->tensor_shape.dim.size() != 1 ||
      std::cmp_not_equal(value->tensor_shape.dim[0].size, count)) {
    refuse();
  }
  std::vector<std::string> strings = value->string_val;
  strings.resize(count, strings.empty() ? std::string() : std::string(strings.back()));
  if (value->tensor_content.empty()) return strings;

  proto::Reader content(value->tensor_content);  // all the lengths, then all the bytes
  std::vector<std::uint64_t> sizes(count);
  for (std::uint64_t& size : sizes) size = content.varint();
  std::string_view rest = content.rest();
  for (std::size_t i = 0; i < count; ++i) {
    if (sizes[i] > rest.size()) refuse();
    strings[i] = rest.substr(0, static_cast<std::size_t>(sizes[i]));
    rest.remove_prefix(strings[i].size());
  }
  return strings;
}

WEFT_SHARED inline void append_strings(NodeDef& constant, std::size_t count,
                                       const std::vector<std::string>& more) {
  std::vector<std::string> strings = strings_of(constant, count);
  strings.insert(strings.end(), more.begin(), more.end());
  constant.attr["value"] = {.tensor = string_vector(std::move(strings))};
  constant.attr.erase("_output_shapes");
}

WEFT_SHARED inline void extend_save(GraphEditor& graph, NodeDef& save,
                                    const std::vector<std::string>& variables) {
  NodeDef& names = graph.source(save, 1);
  NodeDef& slices = graph.source(save, 2);
  std::erase_if(save.attr,
                [](const auto& attr) { return attr.first.starts_with('_'); });  // as TensorFlow does
  auto& dtypes = save.attr["dtypes"].list;
  if (!dtypes) fail<ValueError>("the SaveV2 node ", excerpt(save.name), " has no 'dtypes'");
  append_strings(names, dtypes->type.size(), variables);
  append_strings(slices, dtypes->type.size(), std::vector<std::string>(variables.size()));
  dtypes->type.insert(dtypes->type.end(), variables.size(), DataType::DT_FLOAT);
  const auto controls =
      std::ranges::find_if(save.input, [](const std::string& input) { return input.starts_with('^'); });
  save.input.insert(controls, variables.begin(), variables.end());
}

WEFT_SHARED inline void extend_restore(GraphEditor& graph, const NodeDef& save,
                                       const std::vector<std::string>& variables) {
  const std::string scope = save.name.substr(0, save.name.rfind('/'));
  NodeDef* restore_all = graph.find(scope + "/restore_all");
  if (restore_all == nullptr)
    fail<ValueError>("the graph has the SaveV2 node ", excerpt(save.name), ", but no ",
                     excerpt(scope + "/restore_all"));
  // A sharded saver writes under a temporary prefix, so its restoring node knows the real one.
  const NodeDef* sibling = graph.find(scope + "/RestoreV2");
  const std::string prefix = graph.source(sibling != nullptr ? *sibling : save, 0).name;
  int number = 0;
  for (const std::string& variable : variables) {
    const std::string restore = text(scope, "/RestoreV2/_", number++, "_qt");
    graph.add(restore, "RestoreV2",
              {prefix, graph.add_constant(restore + "/tensor_names", string_vector({variable})),
               graph.add_constant(restore + "/shape_and_slices", string_vector({""}))},
              {{"dtypes", {.list = ListValue{.type = {DataType::DT_FLOAT}}}}});
    restore_all->input.push_back(
        '^' + graph.add_assign(text(scope, "/Assign/_", number++, "_qt"), variable, restore));
  }
}

/// Makes the graph's saver, if it has one, save and restore these reference variables of floats too.
WEFT_SHARED inline void add_variables(GraphEditor& graph, const std::vector<std::string>& variables) {
  const std::vector<NodeDef*> saves = graph.with_op("SaveV2");
  if (saves.empty()) return;
  if (saves.size() > 1)
    fail<ValueError>("the graph has more than one SaveV2 node: ", excerpt(saves[0]->name), " and ",
                     excerpt(saves[1]->name));
  extend_restore(graph, *saves[0], variables);
  extend_save(graph, *saves[0], variables);
}

}  // namespace weft::detail::saver
