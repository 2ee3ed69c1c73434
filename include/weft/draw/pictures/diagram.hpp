#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <weft/draw/pictures/sketch.hpp>

namespace weft::detail::pictures {

struct Box {
  Look look = Look::scope;
  std::string path{};
  std::string name{};   ///< Within its parent. Empty if it would tell nothing.
  std::string title{};  ///< What it does. A plain scope has only a name.
  std::vector<std::string> lines{};
  std::vector<std::string> weights{};  ///< More lines: the weights that it reads.
  std::vector<std::string> summary{};  ///< More lines, for when it is shut.
  Spelled details{};
  std::vector<std::string> twins{};  ///< The paths of the boxes that it also stands for.
  int count = 1;                     ///< How often it runs in a row.
  double seconds = 0;                ///< With those of its twins.
  bool is_backward = false;
  bool stays_shut = false;
  bool is_pass = false;
  Hash likeness = 0;  ///< Equal for boxes that differ only in their names and their wiring.
  int ops = 0;
  int parent = -1;
  std::vector<int> children{};  ///< In dependency order.
  std::vector<int> links{};     ///< Those that end at it.

  bool holds_boxes() const { return !children.empty(); }
};

/// From one box without children to another.
struct Link {
  int from = -1;  ///< -1 if the link is gone.
  int to = 0;
  Carries carries = Carries::data;
  std::string label{};        ///< The type and the shape.
  bool tells_news = true;     ///< They differ from those of what `from` itself reads.
  int operand = -1;           ///< Which of the title's marks it goes to, if that has several.
  int output = 0;             ///< Of `from`.
  bool leaves_early = false;  ///< From a block of a run, and not its last.
};

/// A tree of boxes. The first is the whole picture.
struct Diagram {
  std::vector<Box> boxes{Box{}};
  std::vector<Link> links;

  int size() const { return static_cast<int>(boxes.size()); }
  Box& operator[](int box) { return boxes.begin()[box]; }
  const Box& operator[](int box) const { return boxes.begin()[box]; }
  Link& link(int index) { return links.begin()[index]; }
  const Link& link(int index) const { return links.begin()[index]; }

  WEFT_SHARED int add(Box box) {
    boxes.push_back(std::move(box));
    return size() - 1;
  }

  /// A box and all that it holds, each before its children.
  WEFT_SHARED std::vector<int> subtree(int root) const {
    std::vector<int> all;
    for (std::vector<int> pending{root}; !pending.empty();) {
      const Box& box = (*this)[all.emplace_back(pending.back())];
      pending.pop_back();
      pending.insert(pending.end(), box.children.rbegin(), box.children.rend());
    }
    return all;
  }

  /// A new box around some siblings. The caller puts it in their place.
  WEFT_SHARED int add_group(std::vector<int> members, std::string name) {
    const int parent = (*this)[members[0]].parent;
    const std::string path = (*this)[parent].path + (parent == 0 ? "" : "/") + name;
    Box group{
        .look = Look::group, .path = path, .name = std::move(name), .is_backward = true, .parent = parent};
    for (const int member : members) {
      Box& box = (*this)[member];
      box.parent = size();
      group.seconds += box.seconds;
      group.ops += box.ops;
      group.is_backward = group.is_backward && box.is_backward;
    }
    group.children = std::move(members);
    return add(std::move(group));
  }
};

/// What to call some boxes in a row, such as `stage2_conv0 … relu5` for names that start alike.
WEFT_SHARED inline std::string span_name(const Box& first, const Box& last) {
  const auto name_of = [](const Box& box) {
    return box.name.empty() ? box.path.substr(box.path.rfind('/') + 1) : box.name;
  };
  const auto start_of = [](const std::string& name) { return name.substr(0, name.find(" \xE2\x80\xA6 ")); };
  const std::string from = start_of(name_of(first));
  std::string to = name_of(last);
  if (const std::size_t dots = to.rfind(" \xE2\x80\xA6 "); dots != std::string::npos) to.erase(0, dots + 5);
  const std::string_view shared(from.begin(), std::ranges::mismatch(from, to).in1);
  const std::size_t word = shared.find_last_of("_./");
  return from + " \xE2\x80\xA6 " +
         to.substr(word == std::string_view::npos || word + 3 >= to.size() || is_ascii_digit(to[word + 1])
                       ? 0
                       : word + 1);
}

/// Says in each box that holds others what they are, such as `14 ops: convolution, batch_norm`.
WEFT_SHARED inline void summarise(Diagram& diagram) {
  constexpr std::size_t most_named = 3;
  struct Named {
    int rank;
    std::string_view title;
  };
  const std::vector<int> all = diagram.subtree(0);
  std::vector<std::vector<Named>> named(diagram.boxes.size());
  for (auto each = all.rbegin(); each + 1 != all.rend(); ++each) {
    Box& box = diagram[*each];
    std::vector<Named> own = std::move(named.begin()[*each]);
    if (box.look == Look::op || box.look == Look::composite) {
      const std::string_view function = std::string_view(box.title).substr(0, box.title.find('('));
      const bool moves = is_one_of(function, "reshape transpose expand_dims squeeze flatten");
      own = {};
      if (function.find(' ') == std::string_view::npos || box.look == Look::composite)
        own = {{moves                                                              ? 0
                : box.weights.empty() || (box.links.empty() && !box.holds_boxes()) ? 1
                                                                                   : 2,
                function}};
    } else if (box.holds_boxes() && box.summary.empty()) {
      const int ops = box.ops / box.count;
      box.summary = {ops == 0 ? text(box.children.size(), " values")
                              : text(ops, ops == 1 ? " op" : " ops", own.empty() ? "" : ": ",
                                     joined_text(own, ", ", [](const Named& op) { return op.title; }))};
    }
    std::vector<Named>& outer = named.begin()[box.parent];
    for (auto op = own.rbegin(); op != own.rend(); ++op) {
      std::erase_if(outer, [&](const Named& other) { return other.title == op->title; });
      outer.insert(std::ranges::find_if(outer, [&](const Named& other) { return other.rank <= op->rank; }),
                   *op);
      if (outer.size() > most_named) outer.pop_back();
    }
  }
}

}  // namespace weft::detail::pictures
