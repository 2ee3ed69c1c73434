#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/explain/figures.hpp>
#include <weft/explain/notation.hpp>

// A picture is made in three steps.
//
// 1. A Graph, a file or an Explanation becomes a *Sketch*: a flat list of nodes in weft's own vocabulary.
//    What tells a reader nothing is then taken out of it (tidying.hpp).
// 2. That becomes a *Diagram*: a tree of boxes with their words, in which repeats are folded and no box has
//    too many children.
// 3. A *Sheet* is as much of the tree as is shown at once. Graphviz or Mermaid lays it out.
namespace weft::detail::pictures {

enum class Look : std::uint8_t {
  op,
  input,
  weight,
  number,
  missing,  ///< A name that no node has.
  result,
  // These hold other boxes.
  scope,
  composite,
  loop,
  pass,
  group,  ///< Made for the picture: a block that repeats, or a part of a crowded scope.
};

enum class Carries : std::uint8_t { data, shape, control, next_turn };

struct Operand {
  int node = 0;
  int output = 0;
  Carries carries = Carries::data;
};

struct SketchNode {
  std::string path{};  ///< Its scopes and its own name, with `/` between them.
  std::string op{};
  Look look = Look::op;
  std::vector<Operand> inputs{};
  std::string dtype{};
  std::vector<std::string> shapes{};  ///< By output. One that is not known is empty.
  std::string value{};                ///< Of a number. Of any other node, a name to show in place of its own.
  std::vector<std::string> told{};    ///< The attributes that matter.
  Spelled details{};                  ///< All of them, for a page.
  double seconds = 0;
  bool is_backward = false;
  bool is_left_out = false;

  std::string_view own_name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  std::string_view scope() const { return std::string_view(path).substr(0, path.size() - own_name().size()); }

  std::string_view shape(int output = 0) const {
    return output < std::ssize(shapes) ? std::string_view(shapes.begin()[output]) : std::string_view();
  }
};

/// What is known of a scope beyond its name.
struct SketchScope {
  Look look = Look::scope;
  std::string title{};
  std::vector<std::string> lines{};
  std::vector<std::string> summary{};  ///< More lines, for when it is shut.
  Spelled details{};
  double seconds = 0;       ///< Beyond those of its nodes.
  bool stays_shut = false;  ///< Unless a depth is given.
  bool is_pass = false;     ///< It may be a loop too.
};

/// More inputs or results than this do not each get a box among the outermost.
inline constexpr std::size_t most_loose_ends = 8;

struct Sketch {
  std::vector<SketchNode> nodes;
  std::map<std::string, SketchScope, std::less<>> scopes;  // by path

  int size() const { return static_cast<int>(nodes.size()); }
  SketchNode& operator[](int node) { return nodes.begin()[node]; }
  const SketchNode& operator[](int node) const { return nodes.begin()[node]; }

  WEFT_SHARED int add(SketchNode node) {
    nodes.push_back(std::move(node));
    return size() - 1;
  }

  /// Takes the inputs among the first nodes out of their scopes, where they could be hidden, if they are few.
  WEFT_SHARED void bring_out_inputs(int count) {
    const std::span first(nodes.begin(), nodes.begin() + count);
    if (std::ranges::count(first, Look::input, &SketchNode::look) > std::ptrdiff_t{most_loose_ends}) return;
    for (SketchNode& node : first) {
      if (node.look == Look::input && !node.scope().empty())
        node.value = std::exchange(node.path, text("input ", &node - first.data()));
    }
  }

  /// A box that marks a value as a result of the whole.
  WEFT_SHARED void add_result(Operand value, const std::string& scope, std::string name) {
    const SketchNode& source = (*this)[value.node];
    add({.path = text(scope, "result ", size()),
         .look = Look::result,
         .inputs = {value},
         .dtype = source.dtype,
         .shapes = {std::string(source.shape(value.output))},
         .value = std::move(name),
         .is_backward = source.is_backward});
  }
};

/// Whether a node's name tells nothing that its op does not, as `mul0` and `Relu_2` do not.
WEFT_SHARED inline bool is_automatic_name(std::string_view name, std::string_view op) {
  const auto letters = [](std::string_view all) {
    std::string kept;
    for (const char c : all) {
      if (c != '_' && !is_ascii_digit(c)) kept += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return kept;
  };
  return letters(name) == letters(op);
}

}  // namespace weft::detail::pictures
