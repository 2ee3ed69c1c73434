#pragma once

#include <weft/graph/names.hpp>

namespace weft::detail {

WEFT_SHARED int NodeNames::find(std::string_view name) const {
  auto found = nodes_.find(name);
  if (found == nodes_.end() && name.ends_with(":0")) found = nodes_.find(name.substr(0, name.size() - 2));
  return found == nodes_.end() ? -1 : found->second;
}

WEFT_SHARED void NodeNames::bind(const std::string& name, int node) {
  if (is_idle) return;
  if (name.empty()) fail<ValueError>("a node's name must not be empty");
  if (!nodes_.try_emplace(name, node).second)
    fail<ValueError>("the graph already has a node named \"", name, '"');
}

WEFT_SHARED void NodeNames::forget(const std::string& name) { nodes_.erase(name); }

WEFT_SHARED std::string NodeNames::scoped(std::string_view name) {
  return prefix(depth()) + std::string(name);
}

WEFT_SHARED std::string NodeNames::next(std::string_view kind) {
  std::string stem(kind);
  if (is_idle) return stem;
  for (char& letter : stem) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return numbered(scoped(stem));
}

WEFT_SHARED void NodeNames::open_numbered(std::string_view stem) {
  scopes_.push_back({std::string(stem), false});
}

WEFT_SHARED void NodeNames::open_path(const std::string& path) { scopes_.push_back({path + '/', true}); }

WEFT_SHARED void NodeNames::close_to(int depth) { scopes_.resize(static_cast<std::size_t>(depth)); }

WEFT_SHARED std::string NodeNames::prefix(int depth) {
  if (depth == 0) return {};
  Scope& scope = scopes_[static_cast<std::size_t>(depth - 1)];
  if (!scope.is_prefix) scope = {numbered(prefix(depth - 1) + scope.text) + '/', true};
  return scope.text;
}

WEFT_SHARED std::string NodeNames::numbered(const std::string& stem) {
  int& count = counts_[stem];
  while (nodes_.contains(stem + std::to_string(count))) ++count;
  return stem + std::to_string(count++);
}

}  // namespace weft::detail
