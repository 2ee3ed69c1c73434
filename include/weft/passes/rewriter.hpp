#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/passes/needs.hpp>

// Every pass makes a new graph from an old one, the *source*, which it never changes. It goes through the
// source's nodes in order, and for each either makes a copy or adds something else that has the same value.
// New nodes may share a name: that of the source's node, for errors and timings to show.
namespace weft::detail {

template <class A>
A attributes_of(const GraphBuilder& graph, int node) {
  const Range words = graph.attributes(node).words;
  return words.count == 0 ? A{} : decode<A>(graph.words.begin() + words.first);
}

class Rewriter {
 public:
  const GraphBuilder& source;
  std::shared_ptr<GraphBuilder> graph;

  explicit Rewriter(const GraphBuilder& from,
                    std::shared_ptr<GraphBuilder> to = std::make_shared<GraphBuilder>())
      : source(from), graph(std::move(to)) {}

  /// The new node for one of the source's, or -1.
  int operator[](int node) const {
    const auto found = replacements_.find(node);
    return found == replacements_.end() ? -1 : found->second;
  }
  void replace(int node, int by) { replacements_[node] = by; }

  /// Replaces a node by what `rewrite()` returns. Whatever that adds is put down to the node.
  void rewrite(int node, const auto& rewrite) {
    const int first = graph->size();
    replace(node, rewrite());
    for (int added = first; added < graph->size(); ++added) {
      (*graph)[added].name = source[node].name;
      (*graph)[added].origin = source[node].origin < 0 ? node : source[node].origin;
    }
  }

  /// Rewrites the nodes that are `needed`, and all inputs, so that those keep their order. `wanted` becomes
  /// positions in the new graph.
  void rewrite_all(const List<bool>& needed, std::vector<int>& wanted, const auto& rewrite_one) {
    for (int node = 0; node < source.size(); ++node) {
      if (needed[node] || source.op(node).kind == Kind::input)
        rewrite(node, [&] { return rewrite_one(node); });
    }
    for (int& node : wanted) node = (*this)[node];
  }

  /// Adds a node whose operands and words are in the new graph already, with its shape worked out anew.
  WEFT_SHARED int add(NodeRecord record) const {
    try {
      if (!record.inputs.empty() && !record.deferred && !keeps_shapes)
        record.shape = infer_shape(graph->nodes, record, graph->words.begin() + record.words.words.first);
    } catch (const ShapeError& error) {
      fail_in_node(record, error);
    }
    return graph->add_unlisted(std::move(record));
  }

  /// A node of the source, on operands in the new graph.
  WEFT_SHARED int copy(int node, std::vector<int> operands) const {
    NodeRecord record = source[node];
    record.inputs = std::move(operands);
    record.words = graph->copy_words(source, record.words);
    return add_copy(std::move(record));
  }

  /// The same, on the replacements of its own operands.
  int copy(int node) const { return copy(node, operands_of(node)); }

  /// The same, but a composite is copied as its parts, once for all its results, and they are named under it.
  WEFT_SHARED int open(int node) {
    const NodeRecord& whole = source[node];
    if (!whole.parts) return copy(node);
    std::vector<int>& results = opened_[whole.parts.get()];
    if (results.empty()) {
      const std::string scope =
          whole.name.substr(0, whole.result == 0 ? std::string::npos : whole.name.rfind(':'));
      results = graph->copy_parts(*whole.parts, operands_of(node), [&](NodeRecord part) {
        part.name.insert(0, scope + '/');
        return add_copy(std::move(part));
      });
    }
    return results[whole.result];
  }

  /// For a rewrite that changes no shapes: copies then keep theirs, and their spelled attributes too.
  bool keeps_shapes = false;

 private:
  WEFT_SHARED int add_copy(NodeRecord record) const {
    if (!keeps_shapes && record.rules != nullptr) record.attributes.clear();
    return add(std::move(record));
  }

  WEFT_SHARED std::vector<int> operands_of(int node) const {
    std::vector<int> operands;
    for (const int operand : source.operands(node)) operands.push_back((*this)[operand]);
    return operands;
  }

  std::unordered_map<int, int> replacements_;  // not a List, since a rewrite may take few nodes of very many
  std::map<const GraphBuilder*, std::vector<int>> opened_;
};

/// The whole graph, with each composite as its parts unless `keeps(node)`. Each new node's `origin` is the
/// source's node.
Rewriter open_composites(const GraphBuilder& source, const auto& keeps) {
  Rewriter opened(source);
  opened.keeps_shapes = true;
  for (int node = 0; node < source.size(); ++node) {
    const int first = opened.graph->size();
    opened.replace(node, source[node].parts && keeps(node) ? opened.copy(node) : opened.open(node));
    for (int added = first; added < opened.graph->size(); ++added) (*opened.graph)[added].origin = node;
  }
  return opened;
}

/// The same for an export, in which a composite's result keeps its name. `wanted` becomes positions in the
/// new graph.
std::shared_ptr<GraphBuilder> open_for_export(const GraphBuilder& source, std::vector<int>& wanted,
                                              const auto& keeps) {
  const Rewriter opened = open_composites(source, keeps);
  for (NodeRecord& node : opened.graph->nodes) {
    const NodeRecord& from = source[node.origin];
    while (from.parts && node.op != from.op && source.names.find(node.name) >= 0) node.name += '_';
  }
  for (int node = 0; node < source.size(); ++node) {
    NodeRecord& result = (*opened.graph)[opened[node]];
    if (result.origin == node - static_cast<int>(source[node].result) && source[node].parts)
      result.name = source[node].name;
  }
  for (int& node : wanted) node = opened[node];
  return opened.graph;
}

}  // namespace weft::detail
