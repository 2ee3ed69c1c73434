#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/strided.hpp>
#include <weft/graph/budget.hpp>
#include <weft/graph/inference.hpp>
#include <weft/graph/names.hpp>
#include <weft/graph/spelling.hpp>
#include <weft/session/kernels.hpp>

namespace weft::detail {

/// A row-major copy of any array.
inline Tensor copy_to_tensor(const Strided& array) {
  return visit_dtype(array.dtype,
                     [&]<class T>(T) { return Tensor(View<T>{array.as<T>(), array.shape, array.strides}); });
}

/// The run-time builder: a Graph's nodes, and what op functions and the backward pass need in order to add
/// more.
class GraphBuilder : public std::enable_shared_from_this<GraphBuilder> {
 public:
  static constexpr bool typed = false;

  NodeRecords nodes;
  std::vector<int> outputs;
  List<Index> words;
  NodeNames names;
  std::string_view composite;          // of the nodes that are being added
  std::shared_ptr<Budget> budget;      // in a graph that imported nodes expand into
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

  int open_scope(std::string_view stem) {
    const int outer = names.depth();
    if (!stem.empty()) names.open_numbered(stem);
    return outer;
  }

  int open_gradient_scope(int forward) {
    names.open_path("gradients/" + (*this)[forward].name);
    return names.depth() - 1;
  }

  std::optional<Shape> shape_of(int node) const {
    const std::lock_guard lock(mutex);
    if (on_shape_read) on_shape_read((*this)[node].shape);
    return (*this)[node].shape;
  }

  void close_scope(int outer) { names.close_to(outer); }

  int input(std::string name, DType dtype, const std::optional<Shape>& shape,
            std::shared_ptr<Tensor> value = {}) {
    if (shape && std::ranges::any_of(*shape, [](Index extent) { return extent < dynamic; })) {
      fail<ShapeError>('"', name, "\": shape ", *shape, " has a negative extent");
    }
    NodeRecord node{{std::move(name), input_info.name, dtype, shape}, &input_info};
    node.value = std::move(value);
    return add(std::move(node));
  }

  int frozen_input(std::string name, Tensor value) {
    const auto shared = std::make_shared<Tensor>(std::move(value));
    NodeRecord node{{std::move(name), constant_info.name, shared->dtype(), shared->shape()}, &input_info};
    node.value = shared;
    node.frozen = true;
    return add(std::move(node));
  }

  int constant(DType dtype, Literal literal) {
    if (const auto known = constants_.find({dtype, literal.bits}); known != constants_.end())
      return known->second;
    NodeRecord node{{names.next(constant_info.name), constant_info.name, dtype, Shape{}}, &constant_info};
    node.literal = literal;
    node.attributes["value"] = visit_dtype(dtype, [&]<class T>(T) { return spell(literal.as<T>()); });
    return constants_[{dtype, literal.bits}] = add(std::move(node));
  }

  template <class Op>
  int append(DType dtype, AttributeRef ref, std::span<const int> operands) {
    NodeRecord node{{{}, Op::name, Op::result_type(dtype), {}, {operands.begin(), operands.end()}},
                    &op_info<Op>,
                    nullptr,
                    dtype,
                    ref};
    if (const int known = find_equal(node); known >= 0) return known;
    node.kernels = carried_kernels<Op>();
    node.composite = composite;
    if constexpr (compiles_gradients) node.gradient = apply_gradient_rule<Op, float, GraphBuilder>;
    using A = typename Op::Attributes;
    const A given = ref.words.count == 0 ? A{} : decode<A>(words.begin() + ref.words.first, true);
    if constexpr (requires { Op::refuse(given); }) Op::refuse(given);
    node.shape = infer_shape(nodes, node, words.begin() + ref.words.first);
    if constexpr (requires { Op::declared_shape(given); }) node.shape = Op::declared_shape(given);
    if (budget && node.shape) budget->expect_fits(node.dtype, *node.shape);
    node.attributes = spell_attributes(given);
    if constexpr (requires { Op::describe(given, operands.size(), node.attributes); }) {
      Op::describe(given, operands.size(), node.attributes);
    }
    if constexpr (requires { Op::describe_shaped(given, {}, node.attributes); }) {
      std::vector<std::optional<Shape>> shapes;
      for (const int operand : operands) shapes.push_back((*this)[operand].shape);
      Op::describe_shaped(given, shapes, node.attributes);
    }
    if (const auto in = operand_shapes(nodes, node); in && node.shape && std::ranges::all_of(*in, is_known)) {
      if constexpr (requires { Op::scratch_shape(given, *in); }) {
        if (budget) budget->expect_fits(dtype, Op::scratch_shape(given, *in));
      }
      node.flops =
          Op::kind == Kind::elementwise ? element_count(*node.shape) : Op::flops(given, *in, *node.shape);
    }
    return add_op(std::move(node));
  }

  /// A node's op on other operands, of the same shapes and types.
  int repeat_on(int node, std::span<const int> operands) {
    NodeRecord repeated = (*this)[node];
    repeated.inputs.assign(operands.begin(), operands.end());
    repeated.fits_within = -1;
    repeated.name = names.next(repeated.op);
    return add(std::move(repeated));
  }

  int add(NodeRecord node) {
    const std::lock_guard lock(mutex);
    names.bind(node.name, size());
    return add_unlisted(std::move(node));
  }

  /// The node cannot be found by its name, which others may have too.
  int add_unlisted(NodeRecord node) {
    if (budget && !node.inputs.empty()) budget->count_nodes(1, node.inputs.size());
    node.shape_twin = size();
    relate_shape(nodes, node);
    nodes.push_back(std::move(node));
    return size() - 1;
  }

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
  template <class Build>
  std::vector<int> add_batch(Build build) {
    const std::lock_guard lock(mutex);
    const int first = size();

    std::vector<int> wanted;
    merged_.emplace();
    try {
      wanted = build();
    } catch (...) {
      finish_batch(first, wanted, false);
      throw;
    }
    finish_batch(first, wanted, true);
    return wanted;
  }

  // The leaves of an expression.

  int variable(std::string_view name, DType dtype, const std::optional<Shape>& shape) {
    const int known = find_input(name);
    if (known < 0 || op(known).kind != Kind::input) return input(std::string(name), dtype, shape);
    if ((*this)[known].dtype != dtype || (*this)[known].shape != shape) fail_two_arrays(name);
    return known;
  }

  /// A named array becomes an input to feed. Any other is copied in.
  int array(std::string_view name, const Strided& elements) {
    if (name.empty() && elements.shape.empty()) {
      return constant(elements.dtype, visit_dtype(elements.dtype, [&]<class T>(T) {
                        return Literal::of(*elements.as<T>());
                      }));
    }
    for (const auto& [seen, node] : arrays_) {
      const bool alike = seen.dtype == elements.dtype && same_array(seen, elements);
      if (name.empty() ? alike && (*this)[node].frozen : (*this)[node].name == name) {
        if (!alike) fail_two_arrays(name);
        return node;
      }
    }
    const int node = name.empty() ? frozen_input(names.next("array"), copy_to_tensor(elements))
                                  : variable(name, elements.dtype, elements.shape);
    arrays_.emplace_back(elements, node);
    return node;
  }

  /// The node made for an op with an identity of its own, made by `make` on first sight.
  template <class Make>
  int once(const void* identity, Make make) {
    if (const auto known = identities_.find(identity); known != identities_.end()) return known->second;
    return identities_[identity] = make();
  }

 private:
  using MergeKey = std::pair<const OpInfo*, std::vector<Index>>;

  [[noreturn]] static void fail_two_arrays(std::string_view name) {
    fail<ValueError>("the name \"", name, "\" is given to two different arrays");
  }

  MergeKey merge_key(const NodeRecord& node) const {
    MergeKey key{node.info, {node.inputs.begin(), node.inputs.end()}};
    key.second.push_back(-1);
    key.second.insert(key.second.end(), words.begin() + node.words.words.first,
                      words.begin() + node.words.words.end());
    return key;
  }

  int find_equal(const NodeRecord& node) const {
    if (!merged_) return -1;
    const auto found = merged_->find(merge_key(node));
    return found == merged_->end() ? -1 : found->second;
  }

  int add_op(NodeRecord node) {
    auto given_name = node.attributes.extract("name");
    node.name = given_name ? std::move(given_name.mapped()) : names.next(node.op);
    const int added = add(std::move(node));
    if (merged_) (*merged_)[merge_key((*this)[added])] = added;
    return added;
  }

  void finish_batch(int first, std::vector<int>& wanted, bool keep_inputs) {
    merged_.reset();
    arrays_.clear();
    identities_.clear();
    List<int> moved_to(size() - first, -1);
    const auto keep = [&](int node) {
      if (node >= first) moved_to[node - first] = 0;
    };
    std::ranges::for_each(wanted, keep);
    for (int node = size() - 1; node >= first; --node) {
      if (keep_inputs && op(node).kind == Kind::input) keep(node);
      if (moved_to[node - first] == 0) std::ranges::for_each(operands(node), keep);
      names.forget((*this)[node].name);
      if (op(node).kind == Kind::constant) constants_.erase({dtype(node), (*this)[node].literal.bits});
    }
    NodeRecords batch(std::make_move_iterator(nodes.begin() + first), std::make_move_iterator(nodes.end()));
    nodes.resize(static_cast<std::size_t>(first));
    const auto renumber = [&](int& node) { node = node < first ? node : moved_to[node - first]; };
    for (int index = 0; NodeRecord & node : batch) {
      int& position = moved_to[index++];
      if (position < 0) continue;
      std::ranges::for_each(node.inputs, renumber);
      node.fits_within = -1;
      if (node.info->kind == Kind::constant) constants_[{node.dtype, node.literal.bits}] = size();
      position = add(std::move(node));
    }
    std::ranges::for_each(wanted, renumber);
  }

  std::map<std::pair<DType, Index>, int> constants_;
  std::optional<std::map<MergeKey, int>> merged_;
  std::vector<std::pair<Strided, int>> arrays_;
  std::map<const void*, int> identities_;
};

static_assert(NodeBuilder<GraphBuilder>);

}  // namespace weft::detail
