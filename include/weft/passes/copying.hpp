#pragma once

#include <utility>
#include <vector>

#include <weft/graph/graph.hpp>

// Copying nodes into the unnamed graphs that a Session works on.
namespace weft::detail::inline WEFT_ISA {

template <class A>
A attributes_of(const GraphBuilder& graph, int node) {
  const Range words = graph.attributes(node).words;
  return words.count == 0 ? A{} : decode<A>(graph.words.begin() + words.first);
}

/// Adds a node whose operands and words are in `to` already, with its shape worked out anew.
inline int add_copy(NodeRecord record, GraphBuilder& to) {
  record.attributes.clear();
  record.fits_within = -1;
  try {
    if (!record.inputs.empty())
      record.shape = infer_shape(to.nodes, record, to.words.begin() + record.words.words.first);
  } catch (const ShapeError& error) {
    fail_in_node(record, error);
  }
  return to.add_unlisted(std::move(record));
}

/// A node of `from`, on other operands.
inline int copy_node(const GraphBuilder& from, int node, GraphBuilder& to, std::vector<int> operands) {
  NodeRecord record = from[node];
  record.inputs = std::move(operands);
  const int first = std::exchange(record.words.words.first, to.words.size());
  for (int word = 0; word < record.words.words.count; ++word) to.words.push(from.words[first + word]);
  return add_copy(std::move(record), to);
}

/// An input of this shape that stands in for a node.
inline int stand_in(const NodeRecord& node, GraphBuilder& to, const Shape& shape,
                    std::shared_ptr<Tensor> value = {}) {
  NodeRecord record{{node.name, input_info.name, node.dtype, shape}, &input_info};
  record.value = std::move(value);
  record.origin = node.origin;
  return to.add_unlisted(std::move(record));
}

/// Errors and timings of the nodes from `first` on will name this node of the Graph.
inline void attribute_to(const std::string& name, int origin, GraphBuilder& graph, int first) {
  for (int node = first; node < graph.size(); ++node) {
    graph[node].name = name;
    graph[node].origin = origin;
  }
}

}  // namespace weft::detail::inline WEFT_ISA
