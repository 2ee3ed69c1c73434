#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include <weft/expr/trace.hpp>
#include <weft/passes/needs.hpp>
#include <weft/session/kernels.hpp>
#include <weft/session/options.hpp>

// From a Graph to the Trace that the planner reads. A *source* is an array that a run reads and does not
// compute.
namespace weft::detail::inline WEFT_ISA {

/// Where a run finds the elements of one node that it does not compute.
struct Source {
  int node = 0;
  Shape shape;
  std::shared_ptr<const Tensor> tensor;  // null for a feed
  bool is_constant = false;
};

inline bool fuses(const SessionOptions& options) {
  return options.fuse && !options.check_nan && !options.profile;
}

/// For `check_nan`. The elements are the node's own.
WEFT_SHARED inline void expect_no_nan(const GraphBuilder& graph, int node, const std::byte* elements,
                                      Index bytes) {
  const std::lock_guard lock(graph.mutex);
  const NodeRecord& record = graph[node];
  const auto search = [&]<class Bits>(Bits infinity) {
    for (Index at = 0; at < bytes; at += Index{sizeof(Bits)}) {
      Bits bits = 0;
      std::memcpy(&bits, elements + at, sizeof(Bits));
      if (Bits(bits << 1) <= Bits(infinity << 1)) continue;
      fail<ValueError>("Session: node \"", record.name, "\" (", record.op,
                       record.inputs.empty() ? ") holds" : ") made", " a NaN");
    }
  };
  if (record.dtype == DType::float32) search(simd::infinity_bits<float>);
  if (record.dtype == DType::float64) search(simd::infinity_bits<double>);
}

/// Copies the part of a Graph that a run needs into a Trace, with every shape worked out and checked.
class GraphTrace {
 public:
  Trace trace;
  List<int> outputs;
  std::vector<Source> sources;  // by slot: the given ones, then the graph's own tensors
  std::vector<Shape> shapes{Shape{}};
  std::vector<int> origins;            // by traced node: the Graph's
  std::vector<const Kernel*> kernels;  // the CPU's, by traced node

  WEFT_SHARED GraphTrace(const GraphBuilder& graph, std::vector<Source> given,
                         const std::map<int, std::shared_ptr<const Tensor>>& folded,
                         std::span<const int> wanted, const SessionOptions& options, Kernels available)
      : sources(std::move(given)),
        graph_(graph),
        options_(options),
        available_(available),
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
    trace.has_distinct_inputs = true;
    for (const Trace::Node& node : trace.nodes) {
      const bool computes = node.operands.count > 0 && node.op->kind != Kind::view;
      kernels.push_back(computes ? find_kernel(available, *node.op, node.operand_type) : nullptr);
    }
  }

  /// The types and shapes of the first of the wanted nodes. The others are written over `targets`, which must
  /// fit.
  WEFT_SHARED std::vector<Strided> plan_results(std::span<const int> wanted,
                                                std::span<const std::shared_ptr<Tensor>> targets) const {
    std::vector<Strided> results;
    const std::size_t own = wanted.size() - targets.size();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const DType dtype = trace.dtype(outputs[static_cast<int>(i)]);
      const Shape& shape = shape_of(outputs[static_cast<int>(i)]);
      if (i < own) {
        if (graph_.budget) graph_.budget->take(dtype, shape);
        results.push_back(row_major(nullptr, dtype, shape));
      } else if (const Tensor& tensor = *targets[i - own];
                 tensor.dtype() != dtype || tensor.shape() != shape) {
        fail<ShapeError>("Session: node \"", graph_[wanted[i]].name, "\" is ", dtype, ' ', shape,
                         ", but the parameter that it updates is ", tensor.dtype(), ' ', tensor.shape());
      }
    }
    return results;
  }

 private:
  struct ShapeOrder {
    bool operator()(const Shape& a, const Shape& b) const {
      return std::ranges::lexicographical_compare(a, b);
    }
  };

  bool is_for_cpu() const { return options_.device == Device::cpu(); }

  WEFT_SHARED int class_of(const Shape& shape) {
    if (shape.empty()) return ShapeClasses::scalar;
    const auto [known, added] = classes_.try_emplace(shape, static_cast<int>(shapes.size()));
    if (added) shapes.push_back(shape);
    return known->second;
  }

  const Shape& shape_of(int traced) const {
    return shapes[static_cast<std::size_t>(trace.nodes[traced].shape_class)];
  }

  WEFT_SHARED int add_input(const Source& source, int slot) {
    trace.slots.push({{}, trace.size()});
    origins.push_back(source.node);
    const DType dtype = graph_.dtype(source.node);
    return trace.nodes.push(
        {&input_info, dtype, dtype, source.shape.size(), class_of(source.shape), {}, {}, {}, slot});
  }

  WEFT_SHARED int add_scalar(DType dtype, const void* value) {
    return trace.constant(
        dtype, visit_dtype(dtype, [&]<class T>(T) { return Literal::of(*static_cast<const T*>(value)); }));
  }

  WEFT_SHARED int add_tensor(int node, const std::shared_ptr<const Tensor>& tensor, bool frozen) {
    const NodeRecord& record = graph_[node];
    expect_fitting_tensor(record, *tensor);
    if (frozen && tensor->shape().empty() && record.dtype <= DType::boolean)
      return add_scalar(record.dtype, tensor->bytes().data());
    sources.push_back({node, tensor->shape(), tensor, frozen});
    return add_input(sources.back(), trace.slots.size());
  }

  WEFT_SHARED int add(int node) {
    const NodeRecord& record = graph_[node];
    const OpInfo& op = *record.info;
    if (op.kind == Kind::input)
      return add_tensor(node, record.value, record.frozen && options_.fold_constants);
    if (op.kind == Kind::constant) return trace.constant(record.dtype, record.literal);

    std::vector<int>& operands = operands_;
    std::vector<Shape>& in = operand_shapes_;
    operands.clear();
    in.clear();
    for (const int operand : record.inputs) {
      operands.push_back(traced_[operand]);
      in.push_back(shape_of(traced_[operand]));
    }
    const Shape shape = result_shape(record, in);
    if (options_.merge_nodes && !options_.check_nan) {
      if (const int same = simplified(record, operands, shape); same >= 0) return same;
    }
    if (op.name == Cast<float>::name) return add_cast(record, operands[0], record.dtype);
    if (op.id == id_of<Count> && options_.fold_constants) {
      const Index count = Count::of(decode<Axes>(attributes_of(record)), in[0]);
      return trace.constant(record.dtype, visit_dtype(record.dtype, [&]<class T>(T) {
                              return Literal::of(static_cast<T>(count));
                            }));
    }
    Trace::Node traced{op.id == id_of<BinaryCrossEntropy> ? take_logits(operands[0]) : &op,
                       record.operand_type,
                       record.dtype,
                       shape.size(),
                       class_of(shape),
                       {},
                       {},
                       {}};
    if (op.kind != Kind::view && is_for_cpu()) choose_kernel(record, traced, operands);
    traced.attributes = {{trace.words.size(), record.words.words.count}};
    for (int word = 0; word < record.words.words.count; ++word) trace.words.push(attributes_of(record)[word]);
    return add_cast(record, trace.append_known(traced, operands, options_.merge_nodes), record.dtype);
  }

  /// An op with no kernel for a narrow integer type runs on widened operands.
  WEFT_SHARED void choose_kernel(const NodeRecord& record, Trace::Node& traced, std::vector<int>& operands) {
    const Kernel* kernel = find_kernel(available_, *traced.op, traced.operand_type);
    if (kernel == nullptr) {
      traced.operand_type = widened_type(traced.operand_type);
      kernel = &require(record, *traced.op, traced.operand_type);
      traced.dtype = kernel->result;
      for (int i = 0; int& operand : operands) {
        if (traced.op->role(i++) == Role::data) operand = add_cast(record, operand, traced.operand_type);
      }
    }
    // An op that differs from another only in its gradient rule becomes that one, and may merge with it.
    if (kernel->op->id == traced.op->id && !compiles_selected_ops) traced.op = kernel->op;
  }

  /// The op for a binary cross entropy, whose operand this changes to logits if it can.
  WEFT_SHARED const OpInfo* take_logits(int& probabilities) {
    const int logits = logits_behind(trace, probabilities, std::identity{});
    if (logits < 0) return &op_info<BinaryCrossEntropy>;
    probabilities = logits;
    return &op_info<BinaryCrossEntropyWithLogits>;
  }

  /// By way of the widened types.
  WEFT_SHARED int add_cast(const NodeRecord& record, int operand, DType wanted) {
    if (trace.dtype(operand) == wanted) return operand;
    for (const DType next : {widened_type(trace.dtype(operand)), widened_type(wanted), wanted}) {
      const Trace::Node from = trace.nodes[operand];
      if (from.dtype == next) continue;
      const OpInfo* cast = visit_dtype(next, []<class T>(T) { return &op_info<Cast<T>>; });
      if (is_for_cpu()) require(record, *cast, from.dtype);
      operand = trace.append_known({cast, from.dtype, next, from.rank, from.shape_class, {}, {}, {}},
                                   std::array{operand}, options_.merge_nodes);
    }
    return operand;
  }

  const Index* attributes_of(const NodeRecord& record) const {
    return graph_.words.begin() + record.words.words.first;
  }

  WEFT_SHARED Shape result_shape(const NodeRecord& record, Shapes in) const {
    try {
      return record.info->result_shape(attributes_of(record), in);
    } catch (const ShapeError& error) {
      fail_in_node(record, error);
    }
  }

  /// The operand to which a node is equal, now that shapes are known, or -1.
  WEFT_SHARED int simplified(const NodeRecord& record, std::span<const int> operands,
                             const Shape& shape) const {
    const auto passes = [&](int operand) { return shape_of(operand) == shape ? operand : -1; };
    if (record.info->algebra == Algebra::multiply) {
      return trace.is_one(operands[0])   ? passes(operands[1])
             : trace.is_one(operands[1]) ? passes(operands[0])
                                         : -1;
    }
    for (const Hash op : {id_of<Identity>, id_of<StopGradient>, id_of<PreventGradient>, id_of<BroadcastLike>,
                          id_of<SumLike>, id_of<ReshapeLike>, id_of<Reshape>, id_of<Seed>, id_of<BroadcastTo>,
                          id_of<PlaceholderWithDefault>}) {
      if (record.info->id == op) return passes(operands[0]);
    }
    return -1;
  }

  WEFT_SHARED const Kernel& require(const NodeRecord& record, const OpInfo& op, DType dtype) const {
    const Kernel* kernel = find_kernel(available_, op, dtype);
    if (kernel == nullptr) {
      fail<TypeError>("Session: its kernels lack ", record.op, " from ", record.operand_type, " to ",
                      record.dtype, ", which node \"", record.name, "\" needs");
    }
    return *kernel;
  }

  const GraphBuilder& graph_;
  SessionOptions options_;
  Kernels available_;
  List<int> traced_;  // by the Graph's node
  std::map<Shape, int, ShapeOrder> classes_;
  std::vector<int> operands_;  // of the node at hand
  std::vector<Shape> operand_shapes_;
};

}  // namespace weft::detail::inline WEFT_ISA
