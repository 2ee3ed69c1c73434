#pragma once

#include <deque>
#include <map>
#include <vector>

#include <weft/cpu/nested/interpreted_pieces.hpp>
#include <weft/cpu/nested/mapped_task.hpp>
#include <weft/session/graph_trace.hpp>

// What a Session does with a run that has loops, `vmap` or Jacobians.
namespace weft::detail::inline WEFT_ISA {

/// A trace that can be lowered while every shape is known.
class KnownTrace : public Trace {
 public:
  /// What a trace and its pieces have in common.
  struct Common {
    std::vector<Shape> shapes;  // by class
    std::map<std::vector<Index>, int> classes;
    std::map<const OpInfo*, OpInfo> mapped_ops;

    int class_of(const Shape& shape) {
      const auto [known, is_new] =
          classes.try_emplace({shape.begin(), shape.end()}, static_cast<int>(shapes.size()));
      if (is_new) shapes.push_back(shape);
      return known->second;
    }
  };

  KnownTrace() = default;
  KnownTrace(Trace&& trace, std::vector<int> origins, Common& common)
      : Trace(std::move(trace)), origins_(std::move(origins)), common_(&common) {}

  void share_shapes(const KnownTrace& whole) { common_ = whole.common_; }

  const Shape& shape_of(int node) const { return common_->shapes.begin()[nodes[node].shape_class]; }

  /// The Graph's node that one of these comes from.
  int origin(int node) const {
    return node < std::ssize(origins_) ? origins_.begin()[node] : origins_.back();
  }
  void note_origin(int node, const KnownTrace& source, int from) {
    origins_.resize(static_cast<std::size_t>(greater(node + 1, std::ssize(origins_))), source.origin(from));
  }

  template <class Op>
  int append(DType dtype, AttributeRef attributes, std::span<const int> operands) {
    return add({&op_info<Op>, dtype, dtype, 0, 0, {}, attributes, {}}, operands);
  }

  int append_changed(const KnownTrace& source, int node, const Node& changed, std::span<const int> operands) {
    const int added = add(changed, operands);
    note_origin(added, source, node);
    return added;
  }

  int repeat_on(int node, std::span<const int> operands) {
    return append_changed(*this, node, Node(nodes[node]), operands);
  }

  const OpInfo* mapped(int node) const {
    return &common_->mapped_ops.try_emplace(&op(node), describe_mapped(op(node))).first->second;
  }

 private:
  int add(Node node, std::span<const int> operands) {
    std::vector<Shape> in;
    for (const int operand : operands) in.push_back(shape_of(operand));
    const Shape shape = node.op->result_shape(words.begin() + node.attributes.words.first, in);
    node.rank = shape.size();
    node.shape_class = common_->class_of(shape);
    const bool may_pass = node.op->id == id_of<BroadcastLike> || node.op->id == id_of<SumLike>;
    return may_pass && shape == in[0] ? operands[0] : append_known(node, operands, true);
  }

  std::vector<int> origins_;
  Common* common_ = nullptr;
};

/// Lowers a GraphTrace, whose `shapes` and `origins` then are those of the plan.
class LoweredPlan {
 public:
  WEFT_SHARED LoweredPlan(GraphTrace& traced, Kernels available, bool fuses) {
    for (const Shape& shape : traced.shapes) common_.class_of(shape);
    KnownTrace whole(std::move(traced.trace), std::move(traced.origins), common_);
    Pieces pieces(whole, std::move(traced.outputs), false);
    traced.shapes = common_.shapes;
    for (int index = 0; index < pieces.size(); ++index) pieces[index].trace.known_shapes = traced.shapes;
    formula_.emplace(pieces, 0, fuses,
                     [&](const Trace& trace, int node) { return kernel_for(trace.nodes[node], available); });
    traced.origins.clear();
    for (int node = 0; node < pieces[0].trace.size(); ++node)
      traced.origins.push_back(pieces[0].trace.origin(node));
    traced.outputs = std::move(pieces[0].outputs);
    traced.trace = std::move(pieces[0].trace);
  }

  const std::shared_ptr<const TiledPlan>& plan() const { return formula_->plan(); }

 private:
  struct Mapped {
    Kernel kernel;
    NestedCode nested;
  };

  WEFT_SHARED const Kernel* kernel_for(const Trace::Node& node, Kernels available) {
    const OpInfo* op = node.op;
    if (node.operands.count == 0 || op->kind == Kind::view || op->meaning == Meaning::loop_result)
      return nullptr;
    while (op->mapped_axes > 0) op = op->of_item;
    const Kernel* kernel = find_kernel(available, *op, node.operand_type);
    if (kernel == nullptr || !runs_by_items(*node.op)) return kernel;
    Mapped& mapped = mapped_.emplace_back(Mapped{*kernel, {MappedTask::prepare<>}});
    mapped.nested.matmul = find_kernel(available, op_info<MatMul>, node.operand_type);
    mapped.kernel.nested = &mapped.nested;
    return &mapped.kernel;
  }

  KnownTrace::Common common_;
  std::deque<Mapped> mapped_;
  std::optional<InterpretedPiece> formula_;
};

}  // namespace weft::detail::inline WEFT_ISA
