#pragma once

#include <deque>
#include <vector>

#include <weft/cpu/nested/interpreted_pieces.hpp>
#include <weft/cpu/nested/mapped_task.hpp>
#include <weft/session/graph_trace.hpp>
#include <weft/transforms/lowering/known_pieces.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The plan of a run that has loops, `vmap` or Jacobians.
class LoweredPlan {
 public:
  /// The `shapes` and `origins` of `traced` then are those of the plan.
  WEFT_SHARED LoweredPlan(GraphTrace& traced, Kernels available, bool fuses)
      : pieces_(traced.trace, traced.outputs),
        formula_(*pieces_, 0, fuses,
                 [&](const Trace& trace, int node) { return kernel_for(trace.nodes[node], available); }) {
    const KnownTrace& formula = (*pieces_)[0].trace;
    traced.shapes.assign(formula.known_shapes.begin(), formula.known_shapes.end());
    traced.trace.known_shapes = traced.shapes;
    std::vector<int> origins;
    for (int node = 0; node < formula.size(); ++node)
      origins.push_back(traced.origins.begin()[formula.origin(node)]);
    traced.origins = std::move(origins);
  }

  const std::shared_ptr<const TiledPlan>& plan() const { return formula_.plan(); }

 private:
  struct Mapped {
    Kernel kernel;
    NestedCode nested;
  };

  WEFT_SHARED const Kernel* kernel_for(const Trace::Node& node, Kernels available) {
    if (node.operands.count == 0 || node.op->kind == Kind::view || node.op->meaning == Meaning::loop_result)
      return nullptr;
    const Kernel* kernel = find_kernel(available, unmapped(*node.op), node.operand_type);
    if (kernel == nullptr || !runs_by_items(*node.op)) return kernel;
    Mapped& mapped = mapped_.emplace_back(Mapped{*kernel, {MappedTask::prepare<>}});
    mapped.nested.matmul = find_kernel(available, op_info<MatMul>, node.operand_type);
    mapped.kernel.nested = &mapped.nested;
    return &mapped.kernel;
  }

  KnownPieces pieces_;
  std::deque<Mapped> mapped_;
  InterpretedPiece formula_;
};

}  // namespace weft::detail::inline WEFT_ISA
