#pragma once

#include <cstddef>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/draw/dot.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/io/file.hpp>
#include <weft/io/strings.hpp>

namespace weft {

namespace detail {

class DotWriter {
 public:
  WEFT_SHARED explicit DotWriter(const GraphDef& graph) : nodes_(graph.node), index_(graph.node) {}

  WEFT_SHARED std::string write() && {
    out_ = R"(digraph {
graph [fontname="Helvetica", fontsize=10, fontcolor="#555555", labeljust=l, ranksep=0.25, nodesep=0.2]
node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", color="#666666", fillcolor="#dbe9f6", height=0.3]
edge [fontname="Helvetica", fontsize=9, color="#666666", arrowsize=0.6]
)";
    gather_scopes();
    write_scopes();
    for (std::size_t position = 0; position < nodes_.size(); ++position) {
      for (const std::string& input : nodes_[position].input) write_edge(split_input(input), position);
    }
    return std::move(out_ += "}\n");
  }

 private:
  struct Scope {
    std::string_view name;
    std::vector<std::size_t> nodes{};
    std::vector<std::size_t> scopes{};
  };

  static std::string_view last_part(std::string_view name) { return name.substr(name.rfind('/') + 1); }

  /// Inside quotes, Graphviz gives a meaning to backslashes and to HTML entities.
  WEFT_SHARED static std::string escaped(std::string_view text) {
    std::string out;
    std::size_t unbroken = 0;
    for (const char c : printable(text)) {
      if (++unbroken > 2000 && (c & 0xC0) != 0x80) {  // its scanner limits the length of one string
        out += "\" + \"";
        unbroken = 0;
      }
      if (c == '"' || c == '\\') out += '\\';
      out += c;
      if (c == '&') out += "amp;";
    }
    return out;
  }

  WEFT_SHARED static std::string shape_text(const TensorShapeProto& shape) {
    if (shape.dim.size() > 16) return "rank " + std::to_string(shape.dim.size());
    const auto extent = [](const auto& dim) { return dim.size < 0 ? "?" : std::to_string(dim.size); };
    return shape.dim.empty() ? "scalar" : joined_text(shape.dim, "\xC3\x97", extent);
  }

  WEFT_SHARED void gather_scopes() {
    std::map<std::pair<std::size_t, std::string_view>, std::size_t> known;
    scopes_.push_back({});
    for (std::size_t position = 0; position < nodes_.size(); ++position) {
      std::size_t scope = 0;
      for (std::string_view rest = nodes_[position].name; rest.find('/') != std::string_view::npos;) {
        const std::string_view name = take_until(rest, "/");
        const auto [entry, is_new] = known.try_emplace({scope, name}, scopes_.size());
        if (is_new) {
          scopes_[scope].scopes.push_back(scopes_.size());
          scopes_.push_back({name});
        }
        scope = entry->second;
      }
      scopes_[scope].nodes.push_back(position);
    }
  }

  /// A box around `relu/relu` alone would say nothing.
  bool only_repeats_a_name(const Scope& scope) const {
    return scope.scopes.empty() && scope.nodes.size() == 1 &&
           last_part(nodes_[scope.nodes[0]].name) == scope.name;
  }

  WEFT_SHARED void write_scopes() {
    const std::size_t closing = scopes_.size();
    for (std::vector<std::size_t> pending{0}; !pending.empty();) {
      const std::size_t current = pending.back();
      pending.pop_back();
      if (current == closing) {
        out_ += "}\n";
        continue;
      }
      const Scope& scope = scopes_[current];
      const bool is_drawn = current != 0 && !only_repeats_a_name(scope);
      if (is_drawn) {
        out_ += "subgraph cluster_" + std::to_string(current) + " {\nlabel=\"" + escaped(scope.name) +
                "\"; style=\"rounded,filled\"; color=\"#bbbbbb\"; fillcolor=\"#0000000a\"\n";
        pending.push_back(closing);
      }
      for (const std::size_t position : scope.nodes) write_node(position, is_drawn ? scope.name : "");
      pending.insert(pending.end(), scope.scopes.rbegin(), scope.scopes.rend());
    }
  }

  WEFT_SHARED void write_node(std::size_t position, std::string_view scope) {
    const NodeDef& node = nodes_[position];
    std::string_view name = last_part(node.name);
    const bool is_variable = node.op == "null";
    const bool name_says_nothing = !is_variable && (name == node.op || name == scope);
    // `conv0/conv0_weight` is labelled `weight`. In Gluon's names, the scope ends in `fwd`.
    if (scope.ends_with("_fwd")) scope.remove_suffix(4);
    if (is_variable && !scope.empty() && name.size() > scope.size() + 1 && name.starts_with(scope) &&
        name[scope.size()] == '_') {
      name.remove_prefix(scope.size() + 1);
    }
    out_ += 'n' + std::to_string(position) + " [label=\"" + escaped(name_says_nothing ? node.op : name);
    if (!is_variable && !name_says_nothing) out_ += "\\n" + escaped(node.op);
    out_ += "\", tooltip=\"" + escaped(node.name) + '"';
    if (is_source_op(node.op)) out_ += ", fillcolor=\"#fdf3d0\", fontsize=9";
    out_ += "]\n";
  }

  /// A name that no node has is drawn too, once, as an outline.
  WEFT_SHARED std::size_t missing_node(std::string_view name) {
    const auto [entry, is_new] = missing_.try_emplace(name, nodes_.size() + missing_.size());
    if (is_new)
      out_ += 'n' + std::to_string(entry->second) + " [label=\"" + escaped(name) +
              "\", style=dotted, fontsize=9]\n";
    return entry->second;
  }

  WEFT_SHARED void write_edge(const InputName& input, std::size_t target) {
    const auto source = index_.find(input.node);
    const std::size_t from = source ? *source : missing_node(input.node);
    out_ += 'n' + std::to_string(from) + " -> n" + std::to_string(target);
    std::string label = input.output > 0 ? " :" + std::to_string(input.output) : "";
    if (const auto* shape = source ? stated_shape(nodes_[*source], input.output) : nullptr)
      label += ' ' + shape_text(*shape);
    out_ += input.is_control ? " [style=dashed]\n" : label.empty() ? "\n" : " [label=\"" + label + "\"]\n";
  }

  const std::vector<NodeDef>& nodes_;
  NodeIndex index_;
  std::vector<Scope> scopes_;
  std::map<std::string_view, std::size_t> missing_;
  std::string out_;
};

}  // namespace detail

WEFT_SHARED std::string to_dot(const GraphDef& graph) { return detail::DotWriter(graph).write(); }

WEFT_SHARED void write_dot(const std::filesystem::path& path, const GraphDef& graph) {
  detail::write_file(path, to_dot(graph));
}

}  // namespace weft
