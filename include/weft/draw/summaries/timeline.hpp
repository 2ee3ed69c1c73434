#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/draw/events.hpp>
#include <weft/io/strings.hpp>

// TensorBoard takes the time of a group of nodes to be its last end minus its first start, which counts all
// that ran in between. So the times in a log are not the real schedule: the nodes lie end to end, in an order
// that keeps each group together. A group is one of these:
//
//   - a scope, such as `a/b` and `a/c`, along with any node `a`, which TensorBoard draws inside it;
//   - a series, such as `add_8` to `add_12`, which TensorBoard folds into one node.
namespace weft::detail {

/// A key that sorts names scope by scope, and by the value of the number that ends each part.
WEFT_SHARED inline std::string group_order(std::string_view name) {
  constexpr std::size_t width = 20;
  std::string key;
  while (!name.empty()) {
    const std::string_view part = take_until(name, "/");
    const std::size_t stem = part.find_last_not_of("0123456789") + 1;
    key.append(part.substr(0, stem)).append(1, '\0');
    key.append(width - (std::min)(part.size() - stem, width), ' ').append(part.substr(stem)).append(1, '/');
  }
  return key;
}

/// Takes each node's seconds. The running total is rounded, not the durations, so errors do not add up.
WEFT_SHARED inline std::vector<NodeTime> end_to_end(const std::map<std::string, double>& seconds) {
  std::multimap<std::string, const std::pair<const std::string, double>*> ordered;
  for (const auto& node : seconds) ordered.emplace(group_order(node.first), &node);
  std::vector<NodeTime> times;
  double total = 0;
  for (const auto& [key, node] : ordered) {
    const std::int64_t start = std::llround(total * 1e6);
    total += node->second;
    times.push_back({node->first, start, std::llround(total * 1e6) - start});
  }
  return times;
}

}  // namespace weft::detail
