#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/strided.hpp>
#include <weft/graph/budget.hpp>
#include <weft/graph/graph_op.hpp>
#include <weft/graph/names.hpp>

// The inside of a Graph. Nodes are only ever appended, and refer to earlier ones by position. Attributes
// lie in `words`, as integers. A *batch* is a run of additions that is tidied at its end: `reflect` and
// `gradients` use one, so that they leave neither duplicates nor unused nodes.
namespace weft::detail {

/// A row-major copy of any array.
WEFT_SHARED Tensor copy_to_tensor(const Strided& array);

/// The run-time builder: a Graph's nodes, and what op functions and the backward pass need in order to add
/// more.
class GraphBuilder : public std::enable_shared_from_this<GraphBuilder> {
 public:
  static constexpr bool typed = false;
  static constexpr Knows knows = Knows::transforms;

  NodeRecords nodes;
  std::vector<int> outputs;
  List<Index> words;
  NodeNames names;
  std::string_view composite;                                 // of the nodes that are being added
  bool (*keeps_whole)(std::string_view composite) = nullptr;  // null for none
  std::shared_ptr<Budget> budget;                             // in a graph that imported nodes expand into
  bool spells_attributes = true;                              // which only people and exporters read
  mutable std::recursive_mutex mutex;  // held while nodes change, and by whoever reads from another thread
  std::function<void(const std::optional<Shape>&)>
      on_shape_read;  // sees what `Value::shape` is about to give

  int size() const { return static_cast<int>(nodes.size()); }
  const NodeRecord& operator[](int node) const { return record_at(nodes, node); }
  NodeRecord& operator[](int node) { return nodes[static_cast<std::size_t>(node)]; }

  DType dtype(int node) const { return (*this)[node].dtype; }
  const OpInfo& op(int node) const { return *(*this)[node].info; }
  std::span<const int> operands(int node) const { return (*this)[node].inputs; }
  AttributeRef attributes(int node) const { return (*this)[node].words; }
  int find_input(std::string_view name) const { return names.find(name); }

  bool same_shape(int a, int b) const {
    const auto& shape = (*this)[a].shape;
    return (*this)[a].shape_twin == (*this)[b].shape_twin ||
           (shape && is_known(*shape) && shape == (*this)[b].shape);
  }

  void expect_own(const Traced<GraphBuilder, void>& value) const {
    if (&value.builder() != this) fail<ValueError>("the values belong to different graphs");
  }

  WEFT_SHARED int open_scope(std::string_view stem);

  WEFT_SHARED int open_gradient_scope(int forward);

  void note_gradient(int gradient, int input) {
    if ((*this)[gradient].gradient_of.empty()) (*this)[gradient].gradient_of = (*this)[input].name;
  }

  std::optional<Shape> shape_of(int node) const {
    const std::lock_guard lock(mutex);
    if (on_shape_read) on_shape_read((*this)[node].shape);
    return (*this)[node].shape;
  }

  void close_scope(int outer) { names.close_to(outer); }

  WEFT_SHARED int input(std::string name, DType dtype, const std::optional<Shape>& shape,
                        std::shared_ptr<Tensor> value = {});

  WEFT_SHARED int frozen_input(std::string name, Tensor value);

  WEFT_SHARED int constant(DType dtype, Literal literal);

  /// A plain number as a constant of the type `wanted`, which it must fit.
  WEFT_SHARED int scalar(DType given, Literal number, DType wanted);

  /// The type that an op's data operands agree on. Throws TypeError if the op does not accept them.
  WEFT_SHARED static DType data_type(std::string_view op, Types accepted, Role (*role)(int),
                                     std::span<const OperandType> operands);

  template <class Op>
  int append(DType dtype, AttributeRef ref, std::span<const int> operands) {
    return append(graph_op<Op>(), dtype, ref, operands);
  }
  WEFT_SHARED int append(const GraphOp& op, DType dtype, AttributeRef ref, std::span<const int> operands);

  /// Spells the attributes of an op's node and counts its flops, from the shapes that are known.
  WEFT_SHARED void describe(NodeRecord& node) const;

  /// The node itself, if it has that type already.
  WEFT_SHARED int cast(int node, DType wanted);

  /// Gives the node of each result. The arguments are Values and Recorded attributes. See composite.hpp.
  template <Name Label, class Function, class... Arguments>
  void append_composite(int* results, Arguments... arguments);

  /// Adds a composite's parts on some operands, in the current scope, and returns its results.
  WEFT_SHARED std::vector<int> add_parts(int composite_node, std::span<const int> operands);

  /// Puts a composite's parts on `operands` of this graph, has `add` add each, and returns the results.
  template <class Add>
  std::vector<int> copy_parts(const GraphBuilder& parts, std::vector<int> operands, Add add) {
    std::vector<int>& copies = operands;  // by part: the first ones stand for the operands
    for (int part = static_cast<int>(copies.size()); part < parts.size(); ++part) {
      NodeRecord node = parts[part];
      for (int& operand : node.inputs) operand = copies[static_cast<std::size_t>(operand)];
      node.words = copy_words(parts, node.words);
      copies.push_back(add(std::move(node)));
    }
    std::vector<int> results;
    for (const int output : parts.outputs) results.push_back(copies[static_cast<std::size_t>(output)]);
    return results;
  }

  /// An input that takes the place of a node of another graph.
  WEFT_SHARED int stand_in(const NodeRecord& node, const std::optional<Shape>& shape,
                           std::shared_ptr<Tensor> value = {});
  WEFT_SHARED AttributeRef copy_words(const GraphBuilder& from, AttributeRef ref);

  /// A node's op on other operands, of the same shapes and types.
  WEFT_SHARED int repeat_on(int node, std::span<const int> operands);

  WEFT_SHARED int add(NodeRecord node);

  /// The node cannot be found by its name, which others may have too.
  WEFT_SHARED int add_unlisted(NodeRecord node);

  void differentiate(int node, int cotangent, Contribution* per_operand) {
    if ((*this)[node].gradient == nullptr) lacks_gradient(node);
    (*this)[node].gradient(*this, node, cotangent, per_operand);
  }

  [[noreturn]] void lacks_gradient(int node) const {
    fail<ValueError>("the op ", (*this)[node].op, " of node \"", (*this)[node].name,
                     "\" has no gradient rule");
  }

  /// Runs `build`, which returns the nodes that it means to add. Meanwhile equal nodes are merged. Afterwards
  /// the new ops that those do not need are dropped, and if it throws, so are all new nodes.
  WEFT_SHARED std::vector<int> add_batch(const std::function<std::vector<int>()>& build);

  // The leaves of an expression.

  WEFT_SHARED int variable(std::string_view name, DType dtype, const std::optional<Shape>& shape);

  /// A named array becomes an input to feed. Any other is copied in.
  WEFT_SHARED int array(std::string_view name, const Strided& elements);

  /// The node made for an op with an identity of its own, made by `make` on first sight.
  template <class Make>
  int once(const void* identity, Make make) {
    if (const auto known = identities_.find(identity); known != identities_.end()) return known->second;
    return identities_[identity] = make();
  }

 private:
  using MergeKey = std::pair<const OpInfo*, std::vector<Index>>;

  /// Returns null, and opens a scope, if the composite is not kept whole.
  WEFT_SHARED std::shared_ptr<GraphBuilder> begin_composite(const OpInfo& op);
  /// Returns the first result.
  WEFT_SHARED int finish_composite(NodeRecord whole, GraphBuilder& parts);
  WEFT_SHARED MergeKey merge_key(const NodeRecord& node) const;

  WEFT_SHARED int find_equal(const NodeRecord& node) const;

  /// The name among its attributes, or else a new one.
  WEFT_SHARED std::string take_name(NodeRecord& node);
  WEFT_SHARED int add_op(NodeRecord node);

  WEFT_SHARED void finish_batch(int first, std::vector<int>& wanted, bool keep_inputs);

  std::map<std::pair<DType, Index>, int> constants_;
  std::optional<std::map<MergeKey, int>> merged_;
  std::vector<std::pair<Strided, int>> arrays_;
  std::map<const void*, int> identities_;
};

static_assert(NodeBuilder<GraphBuilder>);

WEFT_SHARED std::optional<std::vector<Shape>> operand_shapes(const NodeRecords& nodes,
                                                             const NodeRecord& node);
WEFT_SHARED std::optional<Shape> infer_shape(const NodeRecords& nodes, const NodeRecord& node,
                                             const Index* attributes);
/// Sets `shape_twin` and `fits_within`, where they follow from the operands'.
WEFT_SHARED void relate_shape(const NodeRecords& nodes, NodeRecord& node);

/// An empty graph that keeps every composite whole.
WEFT_SHARED std::shared_ptr<GraphBuilder> make_users_graph();

}  // namespace weft::detail

#ifndef WEFT_COMPILED
#include <weft/graph/builder_impl.hpp>
#include <weft/graph/inference_impl.hpp>
#endif
