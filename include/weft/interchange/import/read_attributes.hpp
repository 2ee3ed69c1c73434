#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/io/strings.hpp>

namespace weft::detail {

/// The attributes of one node that its converter has looked at. Any other would be ignored, and might change
/// what the op means, so it is an error unless the importer knows that it cannot change a result.
class ReadAttributes {
 public:
  /// The attribute's value, or null if the node lacks it.
  template <class Map>
  const typename Map::mapped_type* find(const Map& attributes, const typename Map::key_type& key) const {
    const auto found = attributes.find(key);
    if (found == attributes.end()) return nullptr;
    note(found->first);
    return &found->second;
  }

  /// For attributes that the framework does not use either, given the node's others. Spaces part the keys.
  void pass_over(const char* keys) const {
    for (std::string_view rest = keys; !rest.empty();) note(take_until(rest, " "));
  }

  void expect_all_read(const auto& attributes, const auto& is_inert) const {
    for (const auto& [key, value] : attributes) {
      if (!was_read(key) && !is_inert(key, value))
        fail<ValueError>("weft does not support the attribute ", excerpt(key));
    }
  }

 private:
  bool was_read(std::string_view key) const { return std::ranges::find(keys_, key) != keys_.end(); }

  void note(std::string_view key) const {
    if (!was_read(key)) keys_.push_back(key);
  }

  mutable std::vector<std::string_view> keys_;
};

}  // namespace weft::detail
