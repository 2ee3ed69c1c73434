#pragma once

#include <concepts>
#include <type_traits>

#include <weft/cpu/interpreter/kernel_table.hpp>
#include <weft/graph/graph_op.hpp>

// Where a Session gets its kernels: from a table of the listed ops, or else from those that enrolled.
namespace weft {
namespace detail::inline WEFT_ISA {

template <class... T>
using AddedBySessions = OpSet<Cast<T>..., BinaryCrossEntropyWithLogits, ViewGradient<Slice>>;

/// In a program that selects its ops, only those that a Session may add by itself. The others enrol.
using TabledOps = std::conditional_t<compiles_selected_ops, WithEveryType<AddedBySessions>, ListedOps>;

#ifdef WEFT_COMPILED
const KernelRow* find_compiled_kernels(Hash op);
const KernelRow* find_compiled_elementwise_kernels(Hash op);
#endif

template <class Op>
bool enrol_once() {
  static const bool is_enrolled = [] {
#ifdef WEFT_COMPILED
    if constexpr (position_in_list<Op>(UnlistedElementwiseOps{}) >= 0) {
      return EnrolledKernels::of_program().add(op_info<Op>, *find_compiled_elementwise_kernels(id_of<Op>));
    } else
#endif
        if constexpr (has_kernels<Op>) {
      return EnrolledKernels::of_program().add(op_info<Op>, kernel_row<Op>);
    } else {
      return EnrolledKernels::of_program().add(op_info<Op>, kernel_row<typename Op::RunsAs>);
    }
  }();
  return is_enrolled;
}

// Also before `main`: the linker may keep the code that adds the op from a file that has no back end.
template <class Op>
inline const bool enrolled_at_start = enrol_once<Op>();

template <class Op>
  requires(position_in_list<Op>(TabledOps{}) < 0 && !Places<Op>)
void enrol(Enrolling<Op> /*op*/) {
  if (!enrolled_at_start<Op>) enrol_once<Op>();
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The compiled ops that a Session may use.
class Kernels {
 public:
  /// Every op, on bools, integers and these floating types, or both if none is named. One compiles faster.
  template <std::floating_point... Types>
  static Kernels of();

  /// Enough for a Session on a device that folds no constants.
  static Kernels none() {
    return {[](detail::Hash /*op*/) -> const detail::KernelRow* { return nullptr; }, {}};
  }

  /// Returns null if there is none.
  friend const detail::Kernel* find_kernel(Kernels kernels, const detail::OpInfo& op, DType dtype) {
    const auto at = static_cast<std::size_t>(dtype);
    if (const detail::KernelRow* row = detail::EnrolledKernels::of_program().find(op)) return (*row)[at];
    // The gradients of all views have one kernel.
    const detail::KernelRow* row = kernels.find_(op.has_place ? view_gradient : op.id);
    const detail::Kernel* kernel = row == nullptr ? nullptr : (*row)[at];
    return kernel != nullptr && kernels.floats_.allow(dtype) && kernels.floats_.allow(kernel->result)
               ? kernel
               : nullptr;
  }

 private:
  static constexpr detail::Hash view_gradient = detail::id_of<detail::ViewGradient<detail::Slice>>;

  Kernels(detail::FindKernels find, detail::Floats floats) : find_(find), floats_(floats) {}

  detail::FindKernels find_;
  detail::Floats floats_;
};

// Not inline, so that `extern template` lets one file of a program compile them for all.
template <std::floating_point... Types>
Kernels Kernels::of() {
  constexpr bool both = sizeof...(Types) == 0;
  constexpr detail::Floats floats{(both || ... || (sizeof(Types) == 4)),
                                  (both || ... || (sizeof(Types) == 8))};
#ifdef WEFT_COMPILED
  return {detail::find_compiled_kernels, floats};
#else
  return {detail::find_among<detail::TabledOps, floats>, floats};
#endif
}

}  // namespace WEFT_ISA
}  // namespace weft
