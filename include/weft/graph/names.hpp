#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/core/error.hpp>

namespace weft::detail {

/// The names of one graph's nodes and scopes. Automatic ones count from 0 within their scope.
class NodeNames {
 public:
  /// For a graph whose nodes get their names from elsewhere: `next` then gives only the kind, and none is
  /// bound.
  bool is_idle = false;

  /// The node of that name, or -1. As in TensorFlow, `name:0` is `name`.
  WEFT_SHARED int find(std::string_view name) const;

  WEFT_SHARED void bind(const std::string& name, int node);

  WEFT_SHARED void forget(const std::string& name);

  /// `name`, in the current scope.
  WEFT_SHARED std::string scoped(std::string_view name);

  /// A new name for an op of this kind: `exp0`, then `exp1`.
  WEFT_SHARED std::string next(std::string_view kind);

  int depth() const { return static_cast<int>(scopes_.size()); }

  /// A numbered scope takes its number when its first node comes, so one that stays empty uses none.
  WEFT_SHARED void open_numbered(std::string_view stem);
  WEFT_SHARED void open_path(const std::string& path);
  WEFT_SHARED void close_to(int depth);

 private:
  struct Scope {
    std::string text;
    bool is_prefix = false;
  };

  WEFT_SHARED std::string prefix(int depth);

  WEFT_SHARED std::string numbered(const std::string& stem);

  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, int, TextHash, std::equal_to<>> nodes_;
  std::unordered_map<std::string, int> counts_;
  std::vector<Scope> scopes_;
};

}  // namespace weft::detail

#ifndef WEFT_COMPILED
#include <weft/graph/names_impl.hpp>
#endif
