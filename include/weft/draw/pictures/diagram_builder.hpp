#pragma once

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <unordered_map>
#include <vector>

#include <weft/draw/pictures/diagram.hpp>
#include <weft/draw/pictures/op_words.hpp>

namespace weft::detail::pictures {

/// Makes the tree of a tidied Sketch. A scope around one box gives that its name, and is not drawn.
class DiagramBuilder {
 public:
  WEFT_SHARED static Diagram build(Sketch sketch, const std::vector<int>& order) {
    DiagramBuilder builder(sketch);
    for (const int node : order) {
      if (!sketch[node].is_left_out) builder.count_in_scopes(sketch[node]);
    }
    for (const SketchNode& node : sketch.nodes) {
      if (!node.is_left_out && builder.scopes_.contains(node.path)) ++builder.scopes_[node.path].nodes;
    }
    for (const int node : order) {
      if (!sketch[node].is_left_out) builder.add_box(node);
    }
    for (const int node : order) builder.add_links_and_time(node);
    builder.finish_scopes();
    return std::move(builder.diagram_);
  }

 private:
  static constexpr int deepest = 24;  // further slashes stay in a name

  struct Scope {
    int nodes = 0;
    int box = -1;
  };

  WEFT_SHARED explicit DiagramBuilder(Sketch& sketch) : sketch_(sketch), boxes_(sketch.size(), -1) {
    std::map<std::string_view, int> uses;
    for (const SketchNode& node : sketch.nodes) {
      if (node.dtype.starts_with("float") && ++uses[node.dtype] > uses[usual_type_]) usual_type_ = node.dtype;
    }
    int ops = 0;
    for (const SketchNode& node : sketch.nodes) {
      if (node.look != Look::op || node.is_left_out) continue;
      if (ops++ == 0) prefix_ = node.path;
      prefix_ = {prefix_.begin(), std::ranges::mismatch(prefix_, node.path).in1};
    }
    // It counts if enough ops share it, and it is not a scope.
    const std::string_view outermost = prefix_.substr(0, prefix_.find('/'));
    prefix_ = ops < 4 || outermost != prefix_ ? "" : prefix_.substr(0, prefix_.rfind('_') + 1);
  }

  /// From the outermost.
  static void for_each_scope(std::string_view path, const auto& visit) {
    std::size_t slash = path.find('/', 1);
    for (int depth = 0; depth < deepest && slash != std::string_view::npos;
         ++depth, slash = path.find('/', slash + 1))
      visit(path.substr(0, slash));
  }

  WEFT_SHARED void count_in_scopes(const SketchNode& node) {
    for_each_scope(node.path, [&](std::string_view path) { ++scopes_[path].nodes; });
  }

  WEFT_SHARED int add_child(int parent, Box box) {
    box.parent = parent;
    const int added = diagram_.add(std::move(box));
    diagram_[parent].children.push_back(added);
    return added;
  }

  /// The box that is to hold a node. Scopes that have the same nodes share one. A node with the name of a
  /// scope goes inside it.
  WEFT_SHARED int parent_for(const SketchNode& node) {
    int parent = 0;
    int outer_nodes = -1;
    const auto enter = [&](std::string_view path) {
      Scope& scope = scopes_.at(path);
      const auto known = sketch_.scopes.find(path);
      const bool is_plain = known == sketch_.scopes.end() || known->second.look == Look::scope;

      if (scope.box < 0 && scope.nodes == 1 && (is_plain || known->second.look == Look::composite)) return;
      if (scope.box < 0) {
        const bool shares = scope.nodes == outer_nodes && diagram_[parent].look == Look::scope &&
                            !diagram_[parent].holds_boxes();
        scope.box = shares ? parent : add_child(parent, {});
        Box& box = diagram_[scope.box];
        box.path = path;
        if (known != sketch_.scopes.end()) take_over(known->second, box);
      }
      parent = scope.box;
      outer_nodes = scope.nodes;
    };
    for_each_scope(node.path, enter);
    if (scopes_.contains(node.path)) enter(node.path);
    return parent;
  }

  WEFT_SHARED static void take_over(SketchScope& scope, Box& box) {
    box.look = scope.look;
    box.is_pass = scope.is_pass;
    box.stays_shut = scope.stays_shut || scope.look == Look::composite;
    box.title = std::move(scope.title);
    box.lines = std::move(scope.lines);
    box.summary = std::move(scope.summary);
    box.details = std::move(scope.details);
    box.seconds += std::exchange(scope.seconds, 0);
  }

  /// Gluon starts every name with the model's, and ends a layer's with `_fwd`.
  WEFT_SHARED std::string brief(std::string_view name) const {
    if (name.size() > prefix_.size() && name.starts_with(prefix_)) name.remove_prefix(prefix_.size());
    if (name.size() > 4 && name.ends_with("_fwd")) name.remove_suffix(4);
    return std::string(name);
  }

  /// The part of a path below a box's own, without a last part that tells nothing.
  WEFT_SHARED std::string name_within(int parent, std::string_view path, std::string_view op,
                                      std::string_view file_op = {}) const {
    if (parent != 0) path.remove_prefix((std::min)(path.size(), diagram_[parent].path.size() + 1));
    const std::size_t slash = path.rfind('/');
    const std::string_view outer = slash == std::string_view::npos ? "" : path.substr(0, slash);
    const std::string_view own = path.substr(slash + 1);
    const auto is_automatic = [&](std::string_view name) {
      return !op.empty() &&
             (is_automatic_name(name, op) || (!file_op.empty() && is_automatic_name(name, file_op)));
    };
    if (!is_automatic(own) && own != outer) return brief(path);
    return brief(is_automatic(outer) ? "" : outer);
  }

  WEFT_SHARED void add_box(int position) {
    SketchNode& node = sketch_[position];
    const int parent = parent_for(node);
    Box box{.look = node.look,
            .path = node.path,
            .details = std::move(node.details),
            .is_backward = node.is_backward};
    const std::string type =
        text(node.dtype, node.dtype.empty() || node.shape().empty() ? "" : " ", node.shape());
    if (node.look == Look::op) {
      OpWords words = words_for(sketch_, node);
      const auto file_op = box.details.find("op in the file");
      box.name = !node.value.empty() ? node.value
                                     : name_within(parent, node.path, node.op,
                                                   file_op == box.details.end() ? "" : file_op->second);
      box.title = std::move(words.title);
      box.lines = std::move(node.told);
      box.weights = std::move(words.weights);
      box.likeness = words.likeness;
      box.ops = 1;
      if (!type.empty()) box.details["gives"] = type;
      if (std::ranges::any_of(words.marks, [](int mark) { return mark >= 0; }))
        marks_[position] = std::move(words.marks);
    } else {
      box.title = node.value.empty() ? name_within(parent, node.path, "") : brief(node.value);
      if (!type.empty()) box.lines = {type};
    }
    const auto take = [&](std::string_view word) {
      box.likeness = mix(box.likeness, std::hash<std::string_view>{}(word));
    };
    take(node.look == Look::op ? node.op : box.title);
    take(type);
    for (const auto& [key, value] : box.details) {
      const bool only_names =
          key.starts_with('_') || key.ends_with("name") || key.starts_with("seed") || key == "node";
      if (!only_names) take(key), take(value);
    }
    for (const Operand& input : node.inputs | std::views::take(2 * most_marks)) {
      const SketchNode& source = sketch_[input.node];
      if (source.look == Look::weight && source.value.empty())
        box.details[source.path] = text("a weight ", source.shape());
      if (input.carries == Carries::next_turn && source.look == Look::number)
        box.lines.push_back("then " + source.value);
    }
    boxes_[position] = add_child(parent, std::move(box));
  }

  /// The time of what has no box goes to the nearest scope.
  WEFT_SHARED void add_time(std::string_view path, double seconds) {
    int box = 0;
    for_each_scope(path, [&](std::string_view scope) {
      if (const auto found = scopes_.find(scope); found != scopes_.end() && found->second.box >= 0)
        box = found->second.box;
    });
    diagram_[box].seconds += seconds;
  }

  WEFT_SHARED bool changes_shape(const SketchNode& node) const {
    return std::ranges::none_of(node.inputs | std::views::take(most_marks), [&](const Operand& input) {
      const SketchNode& source = sketch_[input.node];
      return input.carries == Carries::data && !source.is_left_out && source.dtype == node.dtype &&
             source.shape(input.output) == node.shape();
    });
  }

  WEFT_SHARED void add_links_and_time(int position) {
    const SketchNode& node = sketch_[position];
    if (node.is_left_out) return node.seconds > 0 ? add_time(node.path, node.seconds) : void();
    Box& box = diagram_[boxes_[position]];
    box.seconds = node.seconds;
    const auto marks = marks_.find(position);
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const Operand& input = node.inputs[slot];
      const SketchNode& source = sketch_[input.node];
      if (input.carries == Carries::shape || source.is_left_out) continue;
      std::string label;
      if (input.carries == Carries::data && source.look == Look::op) {
        const auto append = [&](std::string_view word) {
          (label += label.empty() || word.empty() ? "" : " ") += word;
        };
        if (input.output > 0)
          append(text("output ", input.output, source.shape(input.output).empty() ? "" : ","));
        if (node.look != Look::result && input.output == 0 && source.dtype != usual_type_)
          append(source.dtype);
        if (node.look != Look::result) append(source.shape(input.output));
      }
      box.links.push_back(static_cast<int>(diagram_.links.size()));
      diagram_.links.push_back({boxes_[input.node], boxes_[position], input.carries, std::move(label),
                                input.output > 0 || changes_shape(source),
                                marks == marks_.end() ? -1 : marks->second[slot], input.output});
    }
  }

  /// A box comes after its parent, so going backward meets the children first.
  WEFT_SHARED void finish_scopes() {
    for (const auto& [path, scope] : sketch_.scopes) {
      if (scope.seconds > 0) add_time(path, scope.seconds);
    }
    for (int position = diagram_.size() - 1; position >= 0; --position) {
      Box& box = diagram_[position];
      if (!box.holds_boxes()) continue;
      if (position > 0)
        box.name = name_within(box.parent, box.path, box.look == Look::loop ? "LoopTurn" : box.title);
      if (position > 0 && diagram_[box.parent].path == "gradients" && box.look != Look::loop)
        box.name =
            box.look == Look::composite ? "" : "gradient of " + box.name.substr(0, box.name.find("_grad"));
      box.is_backward = true;
      for (const int each : box.children) {
        const Box& child = diagram_[each];
        box.ops += child.ops;
        box.seconds += child.seconds;
        box.is_backward = box.is_backward && child.is_backward;
        box.likeness = mix(box.likeness + 1, child.likeness);
        for (const std::string& line : child.weights) {
          if (box.look == Look::composite && !box.is_backward && std::ranges::count(box.weights, line) == 0)
            box.weights.push_back(line);
        }
      }
      if (box.look == Look::composite) box.ops = 1;
    }
  }

  Sketch& sketch_;
  Diagram diagram_;
  std::unordered_map<std::string_view, Scope> scopes_;  // by path
  List<int> boxes_;                                     // by node
  std::map<int, std::vector<int>> marks_;               // the same
  std::string_view usual_type_;
  std::string_view prefix_;  // of every op's name
};

}  // namespace weft::detail::pictures
