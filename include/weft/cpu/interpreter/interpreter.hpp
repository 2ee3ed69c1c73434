#pragma once

#include <memory>
#include <vector>

#include <weft/cpu/kernel.hpp>
#include <weft/expr/trace.hpp>

// Runs the stages of a plan that is made at run time, as a Session's are.
//
// Such a stage cannot be unrolled, so it works on *tiles*: runs of elements short enough to stay in the
// first-level cache. A *pass* is one loop over a tile. It is a *chain* of up to 24 float ops, which hand
// their values on in registers, or else one op that stores its tile. So `exp(a * b + 1)` is one pass, a chain
// whose *links* load `a`, multiply and add, take the exponential and store.
namespace weft::detail::inline WEFT_ISA {

class TiledPlan;

/// `kernels` are by traced node.
WEFT_SHARED std::shared_ptr<const TiledPlan> make_tiled_plan(const Trace& trace, const List<int>& outputs,
                                                             std::vector<const Kernel*> kernels, bool fuses);

/// A plan that is never destroyed, so that it serves at exit too.
WEFT_SHARED PlanCode plan_for_good(const Trace& trace, const List<int>& outputs,
                                   std::vector<const Kernel*> kernels);

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/interpreter/interpreter_impl.hpp>
#endif
