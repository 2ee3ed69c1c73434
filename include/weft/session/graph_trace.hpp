#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/expr/trace.hpp>
#include <weft/session/options.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Where a run finds the elements of one node that it does not compute.
struct Source {
  int node = 0;
  Shape shape;
  std::shared_ptr<const Tensor> tensor;  // null for a feed
};

/// The nodes that `wanted` depends on, short of those for which `is_given` holds.
template <class IsGiven>
List<bool> needed_nodes(const GraphBuilder& graph, std::span<const int> wanted, IsGiven is_given) {
  List<bool> needed(graph.size(), false);
  for (const int node : wanted) needed[node] = true;
  for (int node = graph.size() - 1; node >= 0; --node) {
    if (!needed[node] || is_given(node)) continue;
    for (const int operand : graph.operands(node)) needed[operand] = true;
  }
  return needed;
}

template <class IsFed>
void expect_fed(const GraphBuilder& graph, const List<bool>& needed, IsFed is_fed) {
  std::string missing;
  for (int node = 0; node < graph.size(); ++node) {
    const NodeRecord& record = graph[node];
    if (!needed[node] || is_fed(node) || record.info->kind != Kind::input || record.value) continue;
    missing += text(missing.empty() ? "\"" : ", \"", record.name, "\" (", record.dtype,
                    record.shape ? text(' ', *record.shape) : "", ')');
  }
  if (!missing.empty()) fail<ValueError>("Session: the fetches need a feed for ", missing);
}

inline void expect_fitting_tensor(const NodeRecord& record, const Tensor& tensor) {
  if (!tensor.defined()) fail<ValueError>("Session: the variable \"", record.name, "\" has no value");
  if (tensor.dtype() != record.dtype || (record.shape && !may_equal(tensor.shape(), *record.shape))) {
    fail<ValueError>("Session: the tensor of \"", record.name, "\" is no longer ", record.dtype, " of shape ",
                     record.shape.value_or(Shape{}));
  }
}

/// Copies the part of a Graph that a run needs into a Trace, with every shape worked out and checked.
class GraphTrace {
 public:
  Trace trace;
  List<int> outputs;
  std::vector<Source> sources;  // by slot: the given ones, then the graph's own tensors
  std::vector<Shape> shapes{Shape{}};
  std::vector<int> origins;  // by traced node: the Graph's

  GraphTrace(const GraphBuilder& graph, std::vector<Source> given,
             const std::map<int, std::shared_ptr<const Tensor>>& folded, std::span<const int> wanted,
             const SessionOptions& options, Kernels kernels)
      : sources(std::move(given)),
        graph_(graph),
        options_(options),
        kernels_(kernels),
        traced_(graph.size(), -1) {
    for (int slot = 0; const Source& source : sources) traced_[source.node] = add_input(source, slot++);
    const List<bool> needed =
        needed_nodes(graph, wanted, [&](int node) { return traced_[node] >= 0 || folded.contains(node); });
    expect_fed(graph, needed, [&](int node) { return traced_[node] >= 0; });
    for (int node = 0; node < graph.size(); ++node) {
      if (!needed[node] || traced_[node] >= 0) continue;
      const auto value = folded.find(node);
      traced_[node] = value != folded.end() ? add_tensor(node, value->second, true) : add(node);
      origins.resize(static_cast<std::size_t>(trace.size()), node);
    }
    for (const int node : wanted) outputs.push(traced_[node]);
    trace.known_shapes = shapes;
  }

 private:
  int class_of(const Shape& shape) {
    if (shape.empty()) return ShapeClasses::scalar;
    const auto [known, added] =
        classes_.try_emplace({shape.begin(), shape.end()}, static_cast<int>(shapes.size()));
    if (added) shapes.push_back(shape);
    return known->second;
  }

  const Shape& shape_of(int traced) const {
    return shapes[static_cast<std::size_t>(trace.nodes[traced].shape_class)];
  }

  int add_input(const Source& source, int slot) {
    trace.slots.push({{}, trace.size()});
    origins.push_back(source.node);
    return trace.nodes.push({&input_kernel,
                             graph_.dtype(source.node),
                             source.shape.size(),
                             class_of(source.shape),
                             {},
                             {},
                             {},
                             slot});
  }

  int add_scalar(DType dtype, const void* value) {
    return trace.constant(
        dtype, visit_dtype(dtype, [&]<class T>(T) { return Literal::of(*static_cast<const T*>(value)); }));
  }

  int add_tensor(int node, const std::shared_ptr<const Tensor>& tensor, bool frozen) {
    const NodeRecord& record = graph_[node];
    expect_fitting_tensor(record, *tensor);
    if (frozen && tensor->shape().empty() && record.dtype <= DType::boolean)
      return add_scalar(record.dtype, tensor->bytes().data());
    sources.push_back({node, tensor->shape(), tensor});
    return add_input(sources.back(), trace.slots.size());
  }

  int add(int node) {
    const NodeRecord& record = graph_[node];
    const OpInfo& op = *record.info;
    if (op.kind == Kind::input)
      return add_tensor(node, record.value, record.frozen && options_.fold_constants);
    if (op.kind == Kind::constant) return trace.constant(record.dtype, record.literal);

    std::vector<int> operands;
    std::vector<Shape> in;
    for (const int operand : record.inputs) {
      operands.push_back(traced_[operand]);
      in.push_back(shape_of(traced_[operand]));
    }
    const Shape shape = result_shape(record, in);
    if (options_.merge_nodes && !options_.check_nan) {
      if (const int same = simplified(record, operands, shape); same >= 0) return same;
    }
    if (op.name == Cast<float>::name) return add_cast(record, operands[0], record.dtype);
    const Hash id = op.id == op_info<BinaryCrossEntropy>.id ? take_logits(operands[0]) : op.id;
    const DType narrow = record.operand_type;
    const bool widens = op.kind != Kind::view && find(record, id, narrow) == nullptr;
    const Kernel& kernel = op.kind == Kind::view
                               ? views_.try_emplace(&op, Kernel{&op}).first->second
                               : require(record, id, widens ? widened_type(narrow) : narrow);
    for (int i = 0; int& operand : operands) {
      if (op.role(i++) == Role::data && widens) operand = add_cast(record, operand, widened_type(narrow));
    }
    if (op.id == op_info<Count>.id && options_.fold_constants) {
      std::int64_t count = 0;
      const Strided counted{nullptr, {}, in[0], {}};
      kernel.run(attributes_of(record), {&counted, 1}, row_major(&count, record.dtype, {}), {});
      return add_scalar(record.dtype, &count);
    }
    const AttributeRef attributes{{trace.words.size(), record.words.words.count}};
    for (int word = 0; word < attributes.words.count; ++word) trace.words.push(attributes_of(record)[word]);
    const DType dtype = widens ? kernel.result : record.dtype;
    const int result = trace.append_known({&kernel, dtype, shape.size(), class_of(shape), {}, attributes, {}},
                                          operands, options_.merge_nodes);
    return add_cast(record, result, record.dtype);
  }

  /// The op for a binary cross entropy, whose operand this changes to logits if it can.
  Hash take_logits(int& probabilities) {
    const int logits = logits_behind(trace, probabilities, [](int /*any*/) { return true; });
    if (logits < 0) return op_info<BinaryCrossEntropy>.id;
    probabilities = logits;
    return op_info<BinaryCrossEntropyWithLogits>.id;
  }

  /// By way of the widened types.
  int add_cast(const NodeRecord& record, int operand, DType wanted) {
    if (trace.dtype(operand) == wanted) return operand;
    for (const DType next : {widened_type(trace.dtype(operand)), widened_type(wanted), wanted}) {
      const Trace::Node from = trace.nodes[operand];
      if (from.dtype == next) continue;
      const Hash cast = visit_dtype(next, []<class T>(T) { return op_info<Cast<T>>.id; });
      operand = trace.append_known(
          {&require(record, cast, from.dtype), next, from.rank, from.shape_class, {}, {}, {}},
          std::array{operand}, options_.merge_nodes);
    }
    return operand;
  }

  const Index* attributes_of(const NodeRecord& record) const {
    return graph_.words.begin() + record.words.words.first;
  }

  Shape result_shape(const NodeRecord& record, Shapes in) const {
    try {
      if (record.info->kind != Kind::elementwise) return record.info->shape(attributes_of(record), in);
      Shape joined;
      for (const Shape& shape : in) joined = broadcast_shapes(record.op, joined, shape);
      return joined;
    } catch (const ShapeError& error) {
      fail_in_node(record, error);
    }
  }

  /// The operand to which a node is equal, now that shapes are known, or -1.
  int simplified(const NodeRecord& record, std::span<const int> operands, const Shape& shape) const {
    const auto passes = [&](int operand) { return shape_of(operand) == shape ? operand : -1; };
    if (record.info->algebra == Algebra::multiply) {
      return trace.is_one(operands[0])   ? passes(operands[1])
             : trace.is_one(operands[1]) ? passes(operands[0])
                                         : -1;
    }
    for (const OpInfo* op : {&op_info<Identity>, &op_info<StopGradient>, &op_info<PreventGradient>,
                             &op_info<BroadcastLike>, &op_info<SumLike>, &op_info<ReshapeLike>,
                             &op_info<Reshape>, &op_info<Seed>, &op_info<PlaceholderWithDefault>}) {
      if (record.info->id == op->id) return passes(operands[0]);
    }
    return -1;
  }

  const Kernel* find(const NodeRecord& record, Hash op, DType dtype) const {
    const bool carried = record.kernels != nullptr && op == record.info->id;
    const KernelRow* row =
        carried ? static_cast<const KernelRow*>(record.kernels) : find_kernels(kernels_, op);
    return row == nullptr ? nullptr : (*row)[static_cast<std::size_t>(dtype)];
  }

  const Kernel& require(const NodeRecord& record, Hash op, DType dtype) const {
    const Kernel* kernel = find(record, op, dtype);
    if (kernel == nullptr) {
      fail<TypeError>("Session: its kernels lack ", record.op, " from ", record.operand_type, " to ",
                      record.dtype, ", which node \"", record.name, "\" needs");
    }
    return *kernel;
  }

  const GraphBuilder& graph_;
  SessionOptions options_;
  Kernels kernels_;
  List<int> traced_;  // by the Graph's node
  std::map<std::vector<Index>, int> classes_;
  std::map<const OpInfo*, Kernel> views_;
};

}  // namespace weft::detail::inline WEFT_ISA
