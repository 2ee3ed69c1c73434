#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>
#include <vector>

#include <weft/draw/pictures/diagram.hpp>

// Many graphs have hundreds of nodes side by side in one scope, or no scopes at all. Such a *crowd* is cut
// into groups of neighbours, where the fewest values pass. In a convolutional network that is between its
// modules.
namespace weft::detail::pictures {

inline constexpr int most_boxes = 80;

/// For each position among some siblings: how many of those before it are read by one from it on.
WEFT_SHARED inline std::vector<int> values_passing(const Diagram& diagram, const std::vector<int>& siblings,
                                                   List<int>& holder) {
  std::vector<std::vector<int>> held;
  for (const int sibling : siblings) {
    for (const int box : held.emplace_back(diagram.subtree(sibling)))
      holder[box] = static_cast<int>(held.size()) - 1;
  }
  List<int> last_reader(static_cast<int>(siblings.size()), 0);
  for (int reader = 0; const std::vector<int>& boxes : held) {
    for (const int box : boxes) {
      for (const int link : diagram[box].links) {
        const int from = diagram.link(link).from;
        if (from >= 0 && holder[from] >= 0) last_reader[holder[from]] = reader;
      }
    }
    ++reader;
  }
  std::vector<int> passing(siblings.size() + 1);
  for (int at = 0; at < last_reader.size(); ++at) {
    for (const int box : held.begin()[at]) holder[box] = -1;
    if (last_reader[at] <= at) continue;
    ++passing.begin()[at + 1];
    --passing.begin()[last_reader[at] + 1];
  }
  std::partial_sum(passing.begin(), passing.end(), passing.begin());
  return passing;
}

/// `holder` is room to work in: -1 for each box.
WEFT_SHARED inline void split_crowd(Diagram& diagram, int scope, List<int>& holder) {
  constexpr int groups = 16;
  constexpr int least_size = 16;
  std::vector<int> crowd = std::move(diagram[scope].children);
  const auto is_inner = [&](int box) {
    return diagram[box].look != Look::input && diagram[box].look != Look::result;
  };
  std::vector<int> kept;
  if (std::ranges::count_if(crowd, std::not_fn(is_inner)) <= groups) {
    std::ranges::copy_if(crowd, std::back_inserter(kept), std::not_fn(is_inner));
    std::erase_if(crowd, std::not_fn(is_inner));
  }
  const std::vector<int> passing = values_passing(diagram, crowd, holder);
  const int count = static_cast<int>(crowd.size());
  const int size = (std::max)(least_size, count / groups);
  for (int begin = 0, end = 0; begin < count; begin = end) {
    // Of equally narrow places, the one where the names change the most.
    const auto cost = [&](int cut) {
      const std::string& before = diagram[crowd.begin()[cut - 1]].path;
      const auto shared =
          std::ranges::mismatch(before, diagram[crowd.begin()[cut]].path).in1 - before.begin();
      return std::tuple(passing.begin()[cut], shared, std::abs(cut - begin - size));
    };
    end = count - begin < 2 * size ? count : begin + size / 2;
    for (int cut = end + 1; cut < (std::min)(count - size / 4, begin + 2 * size); ++cut)
      end = cost(cut) < cost(end) ? cut : end;
    const std::string name = span_name(diagram[crowd.begin()[begin]], diagram[crowd.begin()[end - 1]]);
    kept.push_back(diagram.add_group({crowd.begin() + begin, crowd.begin() + end}, name));
  }
  diagram[scope].children = std::move(kept);
}

WEFT_SHARED inline void split_crowds(Diagram& diagram) {
  List<int> holder;
  for (std::vector<int> pending{0}; !pending.empty();) {
    const int scope = pending.back();
    pending.pop_back();
    while (holder.size() < diagram.size()) holder.push(-1);
    if (std::ssize(diagram[scope].children) > most_boxes) split_crowd(diagram, scope, holder);
    pending.insert(pending.end(), diagram[scope].children.begin(), diagram[scope].children.end());
  }
}

}  // namespace weft::detail::pictures
