#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <vector>

#include <weft/draw/pictures/diagram.hpp>

// A *run* is a block of sibling boxes that is followed by copies of itself, each of which reads the one
// before. The copies are merged into the first. A block may be one scope, as a transformer's layer is, or
// several ops of a graph with no scopes.
namespace weft::detail::pictures {

class RepeatFolder {
 public:
  WEFT_SHARED explicit RepeatFolder(Diagram& diagram)
      : diagram_(diagram),
        order_(diagram.subtree(0)),
        places_(diagram.size()),
        stands_for_(diagram.size(), -1),
        early_in_(diagram.size()),
        steps_left_(steps_per_box * Index{diagram.size()}) {
    for (int at = static_cast<int>(order_.size()) - 1; at >= 0; --at) {
      const int box = order_.begin()[at];
      places_[box] = {at, diagram[box].holds_boxes() ? places_[diagram[box].children.back()].end() - at : 1};
    }
  }

  WEFT_SHARED void fold() {
    for (std::vector<int> pending{0}; !pending.empty();) {
      const int scope = pending.back();
      pending.pop_back();
      if (diagram_[scope].look != Look::composite) fold_children(scope, pending);
    }
    for (Link& link : diagram_.links) {
      // That the backward half reads every block goes without saying.
      const Range run = link.from < 0 ? Range{} : early_in_[link.from];
      const int reader = places_[link.to].first;
      link.leaves_early =
          run.count > 0 && (reader < run.first || reader >= run.end()) && !diagram_[link.to].is_backward;
      while (link.from >= 0 && stands_for_[link.from] >= 0) link.from = stands_for_[link.from];
    }
    for (int index = 0; Link & link : diagram_.links) {
      const int reader = link.to;
      while (stands_for_[link.to] >= 0) link.to = stands_for_[link.to];
      if (link.to != reader && link.from >= 0) diagram_[link.to].links.push_back(index);
      ++index;
    }
  }

 private:
  static constexpr int longest_block = 128;
  static constexpr int least_saving = 4;       // ops
  static constexpr Index steps_per_box = 200;  // of comparing, which keeps the time linear

  struct Run {
    int first = 0;  // among the siblings
    int length = 0;
    int count = 1;
  };

  WEFT_SHARED void fold_children(int scope, std::vector<int>& pending) {
    siblings_ = std::move(diagram_[scope].children);
    std::vector<int> kept;
    for (int at = 0; at < std::ssize(siblings_);) {
      const Run run = best_run(at);
      const int end = run.count > 1 ? run.first + run.length : at + 1;
      for (int each = at; each < end; ++each) {
        if (diagram_[sibling(each)].holds_boxes()) pending.push_back(sibling(each));
        if (run.count == 1 || each < run.first) kept.push_back(sibling(each));
      }
      if (run.count > 1) kept.push_back(merge(run));
      at = run.count > 1 ? run.first + run.length * run.count : end;
    }
    diagram_[scope].children = std::move(kept);
  }

  int sibling(int at) const { return siblings_.begin()[at]; }

  /// Where the boxes of one block lie in `order_`.
  Range block_of(const Run& run, int block) const {
    const int first = places_[sibling(run.first + block * run.length)].first;
    return {first, places_[sibling(run.first + (block + 1) * run.length - 1)].end() - first};
  }

  /// The run that covers the most siblings from about this one on.
  WEFT_SHARED Run best_run(int at) {
    Run best;
    const int left = static_cast<int>(siblings_.size()) - at;
    for (int length = 1; length <= lesser(longest_block, left / 2) && best.length * best.count < left;
         ++length) {
      if (best.count > 1 && length % best.length == 0 && length < best.length * best.count) continue;
      const Run run = extended({at, length});
      int ops = 0;
      for (int each = at; run.count > 1 && each < at + length; ++each) ops += diagram_[sibling(each)].ops;
      if (ops * (run.count - 1) >= least_saving && length * run.count > best.length * best.count) best = run;
    }
    // The same run may start a few boxes later. The best start is where the least passes between blocks.
    for (int shift = 1; best.count > 1 && shift < best.length; ++shift) {
      const Run later = extended({at + shift, best.length});
      if (later.count >= best.count && handed_on(later, 1) <= handed_on(best, 1)) best = later;
    }
    return best;
  }

  WEFT_SHARED Run extended(Run run) {
    while (run.first + (run.count + 1) * run.length <= std::ssize(siblings_) && repeats(run, run.count))
      ++run.count;
    if (run.count > 1 && !hangs_together(run)) run.count = 1;
    return run;
  }

  /// Branches that lie side by side may look alike by chance. A true block is connected.
  WEFT_SHARED bool hangs_together(const Run& run) const {
    const Range block = block_of(run, 0);
    const std::span members(siblings_.begin() + run.first, siblings_.begin() + run.first + run.length);
    std::vector<int> parts(members.begin(), members.end());  // by member: one that it is connected to
    const auto part_at = [&](int place) {
      return parts
          .begin()[std::ranges::upper_bound(members, place, {}, [&](int box) { return places_[box].first; }) -
                   members.begin() - 1];
    };
    for (int at = block.first; at < block.end(); ++at) {
      for (const int link : diagram_[order_.begin()[at]].links) {
        const int source = offset_in(block, link);
        if (source >= 0) std::ranges::replace(parts, part_at(block.first + source), part_at(at));
      }
    }
    return std::ranges::count(parts, parts[0]) == run.length;
  }

  /// Where in a block a link starts, or -1.
  int offset_in(Range block, int link) const {
    const int from = diagram_.link(link).from;
    const int offset = from < 0 ? -1 : places_[from].first - block.first;
    return offset >= 0 && offset < block.count ? offset : -1;
  }

  /// Whether a block is a copy of the one before it, and reads that.
  WEFT_SHARED bool repeats(const Run& run, int block) {
    const int first = run.first + block * run.length;
    for (int at = first; at < first + run.length; ++at) {
      if (diagram_[sibling(at)].likeness != diagram_[sibling(at - run.length)].likeness || --steps_left_ < 0)
        return false;
    }
    const Range before = block_of(run, block - 1), now = block_of(run, block);
    if (before.count != now.count || (steps_left_ -= now.count) < 0) return false;
    std::map<int, int> entries;
    for (int at = 0; at < now.count; ++at) {
      const Box& old = diagram_[order_.begin()[before.first + at]];
      const Box& copy = diagram_[order_.begin()[now.first + at]];
      const auto wired_alike = [&](int a, int b) { return is_next_copy(run, block, a, b, entries); };
      if (old.look != copy.look || old.children.size() != copy.children.size() ||
          !std::ranges::equal(old.links, copy.links, wired_alike))
        return false;
    }
    return handed_on(run, block) > 0;
  }

  /// Whether the link `copy` is to a block what `old` is to the one before. `entries` notes what the first
  /// block reads where the others read the one before them.
  WEFT_SHARED bool is_next_copy(const Run& run, int block, int old, int copy,
                                std::map<int, int>& entries) const {
    const Range first = block_of(run, 0), so_far{first.first, first.count * (block + 1)};
    const Link &a = diagram_.link(old), &b = diagram_.link(copy);
    const int old_source = offset_in(so_far, old), source = offset_in(so_far, copy);
    if (a.from < 0 || b.from < 0) return a.from == b.from;
    if (old_source >= 0) return source == old_source + first.count && a.output == b.output;
    if (source >= 0)
      return block == 1 && source < first.count &&
             entries.try_emplace(source, a.from).first->second == a.from;
    // Each block may have a source of its own, but not one that its title would name.
    return a.from == b.from ||
           (diagram_[a.from].look == Look::op && diagram_[a.from].likeness == diagram_[b.from].likeness);
  }

  /// How many boxes of the block before it a block reads.
  WEFT_SHARED int handed_on(const Run& run, int block) const {
    const Range before = block_of(run, block - 1), now = block_of(run, block);
    std::set<int> sources;
    for (int at = now.first; at < now.end(); ++at) {
      for (const int link : diagram_[order_.begin()[at]].links) {
        if (offset_in(before, link) >= 0) sources.insert(offset_in(before, link));
      }
    }
    return static_cast<int>(sources.size());
  }

  /// Returns the box that stands for the run.
  WEFT_SHARED int merge(const Run& run) {
    const Range first = block_of(run, 0);
    const Range whole{first.first, first.count * run.count};
    const std::string name =
        span_name(diagram_[sibling(run.first)], diagram_[sibling(run.first + run.length * run.count - 1)]);
    for (int at = whole.first; at < whole.end(); ++at) {
      const int box = order_.begin()[at];
      const int block = (at - whole.first) / first.count;
      for (const int index : diagram_[box].links) {
        Link& link = diagram_.link(index);
        const int source = offset_in(whole, index);
        if (source >= 0 && (block > 0 || source >= first.count)) link.from = -1;
      }
      if (block + 1 < run.count) early_in_[box] = whole;
      if (block == 0) continue;
      Box& twin = diagram_[stands_for_[box] = order_.begin()[at - block * first.count]];
      Box& copy = diagram_[box];
      twin.seconds += copy.seconds;
      twin.twins.push_back(std::move(copy.path));
      twin.twins.insert(twin.twins.end(), copy.twins.begin(), copy.twins.end());
    }
    const auto members = siblings_.begin() + run.first;
    const int made = run.length == 1 ? *members : diagram_.add_group({members, members + run.length}, name);
    Box& box = diagram_[made];
    box.name = name;
    box.count = run.count;
    box.ops *= run.count;
    return made;
  }

  Diagram& diagram_;
  std::vector<int> order_;  // as `subtree` gives them
  List<Range> places_;      // by box: where it and all that it holds lie in that
  List<int> stands_for_;    // by box
  List<Range> early_in_;    // by box: the places of a run that goes on after its block
  std::vector<int> siblings_;
  Index steps_left_;
};

WEFT_SHARED inline void fold_repeats(Diagram& diagram) { RepeatFolder(diagram).fold(); }

}  // namespace weft::detail::pictures
