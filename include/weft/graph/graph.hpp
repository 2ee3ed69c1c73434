#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/composite.hpp>

namespace weft {

/// Typed ops in dependency order, built at run time. Nodes are only ever added. One thread may add them while
/// any number of others export the graph. Values stay valid when the graph is moved.
class Graph {
 public:
  /// While it lives, new nodes are named under its scope.
  class [[nodiscard]] Scope {
   public:
    Scope(Graph& graph, const std::string& name) : closer_(*graph.builder_, graph.builder_->names.depth()) {
      graph.builder_->names.open_path(graph.builder_->names.scoped(name));
    }

   private:
    detail::NameScope<detail::GraphBuilder> closer_;
  };

  Graph() = default;
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  /// An input to be fed. Extents may be `dynamic`; with no shape, so is the rank.
  Value variable(const std::string& name, DType dtype = DType::float32) {
    return value(builder_->input(builder_->names.scoped(name), dtype, std::nullopt));
  }

  Value variable(const std::string& name, DType dtype, const Shape& shape) {
    return value(builder_->input(builder_->names.scoped(name), dtype, shape));
  }

  /// An input that reads a tensor which others may share, and change between runs.
  Value parameter(const std::string& name, std::shared_ptr<Tensor> tensor) {
    if (!tensor || !tensor->defined())
      detail::fail<ValueError>("parameter \"", name, "\": the tensor is undefined");
    const Tensor& given = *tensor;
    return value(
        builder_->input(builder_->names.scoped(name), given.dtype(), given.shape(), std::move(tensor)));
  }

  Value constant(Tensor tensor, const std::string& name = {}) {
    if (!tensor.defined()) detail::fail<ValueError>("constant: the tensor is undefined");
    auto& names = builder_->names;
    return value(
        builder_->frozen_input(name.empty() ? names.next("array") : names.scoped(name), std::move(tensor)));
  }

  /// Marks a result of the whole graph. With none marked, the results are the nodes that nothing reads.
  void add_output(Value output) {
    builder_->expect_own(output);
    const std::lock_guard lock(builder_->mutex);
    builder_->outputs.push_back(output.node());
  }

  std::vector<Value> outputs() const {
    const std::lock_guard lock(builder_->mutex);
    std::vector<Value> values;
    for (const int node : builder_->outputs) values.push_back(value(node));
    if (!values.empty()) return values;
    detail::List<bool> is_read(size(), false);
    for (const Node& node : builder_->nodes) {
      for (const int input : node.inputs) is_read[input] = true;
    }
    for (int node = 0; node < size(); ++node) {
      if (!is_read[node]) values.push_back(value(node));
    }
    return values;
  }

  int size() const {
    const std::lock_guard lock(builder_->mutex);
    return builder_->size();
  }

  /// Grows whenever nodes are added. See `GraphDefOptions::from_version`.
  int version() const { return size(); }

  Node node(int position) const {
    const std::lock_guard lock(builder_->mutex);
    if (position < 0 || position >= size())
      detail::fail<ValueError>("no node ", position, " in a graph of ", size());
    return (*builder_)[position];
  }

  Node node(Value of) const {
    builder_->expect_own(of);
    return node(of.node());
  }

  bool contains(const std::string& name) const {
    const std::lock_guard lock(builder_->mutex);
    return builder_->names.find(name) >= 0;
  }

  /// The value of the node with this full name.
  Value operator[](const std::string& name) const {
    const std::lock_guard lock(builder_->mutex);
    if (!contains(name)) detail::fail<ValueError>("the graph has no node named \"", name, '"');
    return value(builder_->names.find(name));
  }

  friend detail::GraphBuilder& builder_of(const Graph& graph) { return *graph.builder_; }

 private:
  Value value(int node) const { return {*builder_, node}; }

  std::shared_ptr<detail::GraphBuilder> builder_ = detail::make_users_graph();
};

namespace detail {

/// The positions of `outputs`, or with none given, of the graph's own outputs.
inline std::vector<int> output_nodes(const Graph& graph, const std::vector<Value>& outputs) {
  std::vector<int> nodes;
  for (const Value output : outputs.empty() ? graph.outputs() : outputs) {
    builder_of(graph).expect_own(output);
    nodes.push_back(output.node());
  }
  return nodes;
}

}  // namespace detail
}  // namespace weft
