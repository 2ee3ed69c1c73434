#pragma once

#include <algorithm>
#include <cstddef>
#include <list>

namespace weft::detail::gpu {

/// Keeps the few items that were last asked for.
template <class T, std::size_t Most>
class Recent {
 public:
  /// If none `matches`, `add(items)` puts a new one at the front of the list.
  T& find_or_add(auto matches, auto add) {
    if (const auto found = std::ranges::find_if(items_, matches); found != items_.end()) {
      items_.splice(items_.begin(), items_, found);
    } else {
      add(items_);
      if (items_.size() > Most) items_.pop_back();
    }
    return items_.front();
  }

 private:
  std::list<T> items_;
};

}  // namespace weft::detail::gpu
