#pragma once

#include <deque>
#include <memory>
#include <vector>

#include <weft/cpu/interpreter/interpreter.hpp>
#include <weft/cpu/interpreter/tiled_plan.hpp>
#include <weft/cpu/nested/loop_task.hpp>
#include <weft/transforms/lowering/pieces.hpp>

namespace weft::detail::inline WEFT_ISA {

/// One of some Pieces, planned at run time, with the bodies of its loops.
class InterpretedPiece {
 public:
  /// `kernel_of(trace, node)` gives a node's kernel.
  template <class AnyTrace, class KernelOf>
  InterpretedPiece(const Pieces<AnyTrace>& pieces, int index, bool fuses, const KernelOf& kernel_of) {
    const AnyTrace& trace = pieces[index].trace;
    std::vector<const Kernel*> kernels;
    for (int node = 0; node < trace.size(); ++node) {
      if (trace.op(node).meaning != Meaning::loop) {
        kernels.push_back(kernel_of(trace, node));
        continue;
      }
      Inner& inner = loops_.emplace_back();
      const int body = known_attributes<RunLoop<false>>(trace, node).body;
      inner.body = std::make_unique<InterpretedPiece>(pieces, body, true, kernel_of);
      inner.nested = {prepare_loop, nullptr, code_behind, inner.body.get()};
      inner.kernel.nested = &inner.nested;
      kernels.push_back(&inner.kernel);
    }
    plan_ = make_tiled_plan(trace, pieces[index].outputs, std::move(kernels), fuses);
  }

  const std::shared_ptr<const TiledPlan>& plan() const { return plan_; }

 private:
  struct Inner {
    std::unique_ptr<InterpretedPiece> body;
    NestedCode nested;
    Kernel kernel;
  };

  template <class...>
  static PlanCode code_behind(const void* piece) {
    return static_cast<const InterpretedPiece*>(piece)->plan_->code();
  }

  std::deque<Inner> loops_;
  std::shared_ptr<const TiledPlan> plan_;
};

}  // namespace weft::detail::inline WEFT_ISA
