#pragma once

#include <weft/cpu/components/overlay.hpp>

// Steps that run other code many times: loops, and mapped array ops. The schedule reaches them through
// pointers, so that only a formula that may have any compiles them.
namespace weft::detail::inline WEFT_ISA {

/// Such a step, with arrays that have their shapes and strides but no addresses yet.
struct NestedStep {
  const OpInfo& op;
  const Index* attributes;
  const Kernel& kernel;
  Items<const Strided> arrays;  ///< Its operands and its result, and then any more that a loop writes.
  Items<const int> positions;   ///< Of those last ones, among the outputs of the loop's body.
  const Arguments& arguments;
};

/// The arrays of a loop's body at its first turn: the inputs, and then the outputs.
struct BodyArrays {
  std::byte** at;
  const Index* steps;  ///< In bytes, from turn to turn.
};

struct NestedCode {
  const ComponentTask* (*prepare)(const NestedStep& step, Arena& arena) = nullptr;
  const Kernel* matmul = nullptr;  ///< For a mapped product.
  PlanCode (*body)(const void* context) = nullptr;
  const void* context = nullptr;
  /// Of a body whose shapes are small and static: takes at most `count` turns, and returns how many. All
  /// arrays are row-major, and what is carried is changed in place.
  Index (*run_fixed)(const BodyArrays& arrays, Index count) = nullptr;
};

constexpr bool is_nested(const Step& step) {
  return step.kind == Kind::array && (step.op->meaning == Meaning::loop || runs_by_items(*step.op));
}

}  // namespace weft::detail::inline WEFT_ISA
