#pragma once

#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/onnx/format/model.hpp>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// A node's inputs, and the names that its subgraphs read from outside.
WEFT_SHARED inline std::vector<std::string_view> names_read_by(const OnnxNode& node) {
  std::vector<std::string_view> names(node.input.begin(), node.input.end());
  for (const OnnxAttribute& attribute : node.attribute) {
    if (!attribute.g) continue;
    std::unordered_set<std::string_view> own;
    for (const OnnxValueInfo& input : attribute.g->input) own.insert(input.name);
    for (const OnnxTensor& initializer : attribute.g->initializer) own.insert(initializer.name);
    for (const OnnxNode& inner : attribute.g->node) own.insert(inner.output.begin(), inner.output.end());
    const auto read = [&](std::string_view name) {
      if (own.insert(name).second) names.push_back(name);
    };
    for (const OnnxNode& inner : attribute.g->node) {
      for (const std::string_view name : names_read_by(inner)) read(name);
    }
    for (const OnnxValueInfo& output : attribute.g->output) read(output.name);
  }
  return names;
}

/// Each node after those that it reads. ONNX asks for that, but tools that edit graphs do not all keep to it.
/// In a cycle, some node comes before a value that it reads.
WEFT_SHARED inline std::vector<OnnxNode*> in_order(std::vector<OnnxNode>& nodes) {
  std::unordered_map<std::string_view, OnnxNode*> makers;
  for (OnnxNode& node : nodes) {
    for (const std::string& name : node.output) {
      if (!name.empty()) makers.emplace(name, &node);
    }
  }
  std::vector<OnnxNode*> ordered;
  std::vector<bool> is_seen(nodes.size());
  std::vector<std::pair<OnnxNode*, std::vector<std::string_view>>> path;
  const auto visit = [&](OnnxNode* node) {
    const auto position = static_cast<std::size_t>(node - nodes.data());
    if (!is_seen[position]) path.emplace_back(node, names_read_by(*node));
    is_seen[position] = true;
  };
  for (OnnxNode& node : nodes) {
    for (visit(&node); !path.empty();) {
      auto& [reader, unread] = path.back();
      if (unread.empty()) {
        ordered.push_back(reader);
        path.pop_back();
        continue;
      }
      const auto maker = makers.find(unread.back());
      unread.pop_back();
      if (maker != makers.end()) visit(maker->second);
    }
  }
  return ordered;
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
