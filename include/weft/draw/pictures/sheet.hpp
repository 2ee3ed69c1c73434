#pragma once

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <weft/draw/pictures/crowds.hpp>
#include <weft/draw/pictures/diagram.hpp>
#include <weft/draw/pictures/op_words.hpp>

namespace weft::detail::pictures {

/// All the links from one box on a sheet to another.
struct Arrow {
  int from = 0;
  int to = 0;
  Carries carries = Carries::data;
  std::string label{};
};

/// What is drawn at once: the inside of one box. A box on it is *open*, and shows its children, or *shut*.
struct Sheet {
  int root = 0;
  std::set<int> open{};
  std::vector<int> shut{};
  std::vector<int> outside{};  ///< Neighbours of the root.
  std::vector<Arrow> arrows{};
  std::map<int, std::vector<std::string>> notes{};  ///< By box: the arrows that are left out.
  double most_seconds = 0;                          ///< Of a box that shows its heat.

  /// An open box leaves the colours to its children, unless they hold little of its time, as in a pass.
  bool shows_heat(const Diagram& diagram, int box) const {
    double held = 0;
    for (const int child : diagram[box].children) held += diagram[child].seconds;
    return !open.contains(box) || held < diagram[box].seconds / 2;
  }
};

/// Opens the boxes with the most ops, or the most time, for as long as there is room.
WEFT_SHARED inline void open_what_fits(const Diagram& diagram, Sheet& sheet, int room) {
  // Of more than a few passes, the formulas read better than the ops.
  constexpr int most_open_passes = 6;
  const bool opens_passes = std::ranges::count(diagram.subtree(sheet.root), Look::pass, [&](int box) {
                              return diagram[box].look;
                            }) <= most_open_passes;
  std::priority_queue<std::tuple<double, int, int>> candidates;
  const auto offer_children = [&](int parent) {
    for (const int child : diagram[parent].children) {
      const Box& box = diagram[child];
      if (box.holds_boxes() && !box.stays_shut && (opens_passes || box.look != Look::pass))
        candidates.emplace(box.seconds, box.ops, -child);
    }
    room -= static_cast<int>(diagram[parent].children.size());
  };
  for (offer_children(sheet.root); !candidates.empty();) {
    const int box = -std::get<2>(candidates.top());
    candidates.pop();
    if (std::ssize(diagram[box].children) > room) continue;
    sheet.open.insert(box);
    offer_children(box);
  }
}

/// Groups are no scopes of the user's, and count for no level.
WEFT_SHARED inline void open_to_depth(const Diagram& diagram, Sheet& sheet, int depth) {
  for (std::vector<std::pair<int, int>> pending{{sheet.root, 1}}; !pending.empty();) {
    const auto [parent, level] = pending.back();
    pending.pop_back();
    for (const int child : diagram[parent].children) {
      const int inner_level = level + (diagram[child].look == Look::group ? 0 : 1);
      if (!diagram[child].holds_boxes() || inner_level > depth) continue;
      sheet.open.insert(child);
      pending.emplace_back(child, inner_level);
    }
  }
}

/// A box that meets most others, as an optimizer or a saver does, would bury the rest under its arrows. On a
/// dense sheet it gets a note in their place.
WEFT_SHARED inline void spare_hubs(Sheet& sheet) {
  constexpr std::size_t least_degree = 6;
  const std::size_t most_arrows = 24 + (sheet.shut.size() + sheet.outside.size()) * 3 / 2;
  for (int round = 0; round < most_boxes && sheet.arrows.size() > most_arrows; ++round) {
    std::map<std::pair<int, bool>, std::size_t> degrees;  // by box, and by whether they end there
    for (const Arrow& arrow : sheet.arrows) ++degrees[{arrow.from, false}], ++degrees[{arrow.to, true}];
    const auto hub = std::ranges::max_element(degrees, {}, [](const auto& entry) { return entry.second; });
    if (hub->second < least_degree) return;
    const int box = hub->first.first;
    const bool ends = hub->first.second;
    std::erase_if(sheet.arrows, [&](const Arrow& arrow) { return (ends ? arrow.to : arrow.from) == box; });
    sheet.notes[box].push_back(text(ends ? "reads " : "read by ", hub->second, " boxes (not drawn)"));
  }
}

/// Draws the arrows of a sheet whose open boxes are chosen.
class ArrowFinder {
 public:
  /// `leaving` has the links that start at each box. It may be empty if the sheet is the whole.
  WEFT_SHARED static void add_arrows(const Diagram& diagram, const std::vector<std::vector<int>>& leaving,
                                     Sheet& sheet) {
    ArrowFinder finder(diagram, sheet);
    for (const int box : finder.inside_) {
      for (const int link : diagram[box].links) finder.add(diagram.link(link));
      if (sheet.root == 0) continue;
      for (const int link : leaving.begin()[box]) {
        if (!finder.shown_as_.contains(diagram.link(link).to)) finder.add(diagram.link(link));
      }
    }
    spare_hubs(sheet);
    if (!finder.unseen_.empty())
      sheet.notes[sheet.root] = {text(finder.unseen_.size(), " more neighbours are not drawn")};
  }

 private:
  static constexpr std::size_t most_neighbours = 12;

  WEFT_SHARED ArrowFinder(const Diagram& diagram, Sheet& sheet)
      : diagram_(diagram), sheet_(sheet), inside_(diagram.subtree(sheet.root)) {
    for (int box = sheet.root; box >= 0; box = diagram[box].parent) ancestors_.insert(box);
    for (const int box : std::span(inside_).subspan(1)) {
      const int parent = diagram[box].parent;
      const bool is_seen = parent == sheet.root || sheet.open.contains(parent);
      shown_as_[box] = is_seen ? box : shown_as_.at(parent);
      if (is_seen && !sheet.open.contains(box)) sheet.shut.push_back(box);
      if (is_seen && sheet.shows_heat(diagram, box))
        sheet.most_seconds = (std::max)(sheet.most_seconds, diagram[box].seconds);
    }
  }

  /// A box that is outside shows as the largest that holds it and not the root. -1 if there is no room.
  WEFT_SHARED int shown_as(int box) {
    if (const auto found = shown_as_.find(box); found != shown_as_.end()) return found->second;
    while (!ancestors_.contains(diagram_[box].parent)) box = diagram_[box].parent;
    if (std::ranges::count(sheet_.outside, box) > 0) return box;
    if (sheet_.outside.size() < most_neighbours) return sheet_.outside.emplace_back(box);
    unseen_.insert(box);
    return -1;
  }

  WEFT_SHARED void add(const Link& link) {
    if (link.from < 0) return;
    const int from = shown_as(link.from), to = shown_as(link.to);
    if (from < 0 || to < 0 || (from == to && (link.carries != Carries::next_turn || to != link.to))) return;
    const int mark = to == link.to ? link.operand : -1;
    const auto [known, is_new] = arrows_.try_emplace({from, to, mark, from == link.from ? link.output : 0,
                                                      link.carries == Carries::next_turn, link.leaves_early},
                                                     sheet_.arrows.size());
    if (is_new) sheet_.arrows.push_back({from, to, link.carries, mark < 0 ? "" : operand_mark(mark)});
    Arrow& arrow = sheet_.arrows[known->second];
    if (link.carries == Carries::data) arrow.carries = Carries::data;
    if (is_new && link.carries == Carries::next_turn) arrow.label = "next turn";
    if (is_new && link.leaves_early)
      arrow.label += arrow.label.empty() ? "from an earlier block" : " from an earlier block";
    // Of the arrows that carry one value, the first has its shape, unless that can be read further up.
    if (is_new && !link.label.empty() && (link.tells_news || from != link.from || sheet_.root != 0) &&
        labelled_.emplace(from, link.label).second)
      arrow.label += (arrow.label.empty() ? "" : " ") + link.label;
  }

  const Diagram& diagram_;
  Sheet& sheet_;
  std::vector<int> inside_;
  std::set<int> ancestors_;
  std::unordered_map<int, int> shown_as_;
  std::map<std::tuple<int, int, int, int, bool, bool>, std::size_t> arrows_;
  std::set<std::pair<int, std::string_view>> labelled_;
  std::set<int> unseen_;
};

WEFT_SHARED inline Sheet whole_sheet(const Diagram& diagram, int depth) {
  Sheet sheet;
  depth > 0 ? open_to_depth(diagram, sheet, depth) : open_what_fits(diagram, sheet, most_boxes);
  ArrowFinder::add_arrows(diagram, {}, sheet);
  return sheet;
}

/// Calls `enter(box)` and `leave()` for each open box, and between them `visit(box)` for each shut one in it.
void walk(const Diagram& diagram, const Sheet& sheet, const auto& enter, const auto& visit,
          const auto& leave) {
  std::vector<int> pending(diagram[sheet.root].children.rbegin(), diagram[sheet.root].children.rend());
  while (!pending.empty()) {
    const int box = pending.back();
    pending.pop_back();
    if (box < 0) {
      leave();
    } else if (sheet.open.contains(box)) {
      enter(box);
      pending.push_back(-1);
      pending.insert(pending.end(), diagram[box].children.rbegin(), diagram[box].children.rend());
    } else {
      visit(box);
    }
  }
}

}  // namespace weft::detail::pictures
