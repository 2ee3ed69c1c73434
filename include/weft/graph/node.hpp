#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/core/text.hpp>
#include <weft/expr/traced.hpp>

namespace weft {

/// One op of a Graph, and its result. An op with several has a node for each: `name`, `name:1` and so on.
struct Node {
  std::string name{};  ///< Unique. Scopes come first, each followed by `/`.
  std::string_view op{};
  DType dtype{};
  std::optional<Shape> shape{};  ///< Empty if the rank is unknown. An unknown extent is `dynamic`.
  std::vector<int> inputs{};     ///< Positions of earlier nodes.
  std::map<std::string, std::string> attributes{};
  std::optional<Index> flops{};  ///< Empty unless the shapes are known.

  std::string_view scope() const {
    const std::size_t slash = name.rfind('/');
    return std::string_view(name).substr(0, slash == std::string::npos ? 0 : slash);
  }
};

namespace detail {
class GraphBuilder;
}  // namespace detail

/// The result of one node of a Graph. Any op called on it adds a node to that graph.
using Value = Traced<detail::GraphBuilder, void>;

namespace detail {

class Deferred;
struct GraphOp;

struct NodeRecord : Node {
  const OpInfo* info = nullptr;
  GradientRule<GraphBuilder> gradient = nullptr;
  DType operand_type{};  // at which the op computes
  AttributeRef words{};
  Literal literal{};
  const GraphOp* rules = nullptr;   // of a primitive op
  std::shared_ptr<Tensor> value{};  // of an input that need not be fed
  bool frozen = false;              // the value never changes, so it may be folded
  std::string group{};              // in pictures, a scope that an op shares with its weights
  std::string_view composite{};     // the function that made it, if the user did not call its op
  int shape_twin = -1;              // the first node that certainly has this one's shape
  int fits_within = -1;             // a twin to which this one's shape certainly broadcasts
  std::shared_ptr<const Deferred> deferred{};
  std::shared_ptr<const GraphBuilder>
      parts{};                // of a composite: its operands come first, and its results are the outputs
  std::size_t result = 0;     // which of the deferred op's or the composite's
  std::string gradient_of{};  // for pictures: the input by which it is a gradient
  std::string folded_from{};  // for profiles: the product that does this node's work, if a fold has made it
  int origin = -1;            // in a copy, the Graph's node
};

using NodeRecords = std::vector<NodeRecord>;

inline const NodeRecord& record_at(const NodeRecords& nodes, int node) {
  return nodes[static_cast<std::size_t>(node)];
}

/// weft and TensorFlow both put the backward half under a scope `gradients`, or `gradients_1` and so on.
inline bool is_backward_name(std::string_view name) {
  for (std::string_view scope = take_until(name, "/"); !name.empty(); scope = take_until(name, "/")) {
    if (scope == "gradients" || scope.starts_with("gradients_") || scope == "gradient_tape") return true;
  }
  return false;
}

[[noreturn]] inline void fail_in_node(const NodeRecord& node, const ShapeError& error) {
  fail<ShapeError>("node \"", node.name, "\": ", in_terms_of(node.composite, error));
}

}  // namespace detail
}  // namespace weft
