#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/meta_graph_def.hpp>
#include <weft/io/protobuf/wire.hpp>

// What TensorFlow's loader takes from a SavedModel.
namespace weft::detail::saved_model {

/// Moves `message` into the value of a key, in the map that is its field of that number.
WEFT_SHARED inline bool enter_entry(proto::Reader& message, std::uint32_t number, std::string_view key) {
  for (proto::Reader in = message; !in.done();) {
    const proto::Tag tag = in.tag();
    if (tag.number != number || tag.wire != proto::Wire::delimited) {
      in.skip(tag);
      continue;
    }
    proto::Reader value = in.delimited();
    proto::Reader name = value;
    if (!enter_field(name, 1) || name.rest() != key || !enter_field(value, 2)) continue;
    message = value;
    return true;
  }
  return false;
}

/// The node to run once the variables are restored, or an empty name. TensorFlow 2 names it in a signature,
/// and TensorFlow 1 in a collection.
WEFT_SHARED inline std::string init_op_of(const MetaGraphDef& meta) {
  constexpr std::string_view key = "__saved_model_init_op";
  constexpr std::uint32_t signatures = 5;
  constexpr std::uint32_t outputs = 2;
  constexpr std::uint32_t tensor_name = 1;
  if (meta.unknown_fields.bytes) {
    proto::Reader in(*meta.unknown_fields.bytes);
    if (enter_entry(in, signatures, key) && enter_entry(in, outputs, key) && enter_field(in, tensor_name))
      return std::string(split_input(in.rest()).node);
  }
  for (const char* collection : {"saved_model_main_op", "legacy_init_op"}) {
    const auto found = meta.collection_def.find(collection);
    if (found == meta.collection_def.end()) continue;
    if (const auto& nodes = found->second.node_list; nodes && !nodes->value.empty())
      return std::string(split_input(nodes->value[0]).node);
  }
  return {};
}

/// The only meta graph, or else the one for serving.
WEFT_SHARED inline MetaGraphDef served_graph(std::vector<MetaGraphDef> meta_graphs) {
  const auto is_served = [](const MetaGraphDef& meta) {
    return meta.meta_info_def.tags == std::vector<std::string>{"serve"};
  };
  const auto served =
      meta_graphs.size() == 1 ? meta_graphs.begin() : std::ranges::find_if(meta_graphs, is_served);
  if (served == meta_graphs.end()) {
    fail<FileError>("offset 0: this looks like a SavedModel with ", meta_graphs.size(),
                    " meta graphs, and none has just the tag serve");
  }
  served->graph_def.loading.init_op = init_op_of(*served);
  return std::move(*served);
}

}  // namespace weft::detail::saved_model
