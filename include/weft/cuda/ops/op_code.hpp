#pragma once

#include <span>
#include <string>

#include <weft/cuda/schedule/task_list.hpp>
#include <weft/cuda/source/symbol_math.hpp>
#include <weft/ops/axes.hpp>

namespace weft::detail::gpu {

/// What an array op is given to add its tasks. Its operands may have any strides, and its result is
/// row-major.
struct OpCall {
  TaskList& tasks;
  const OpInfo& op;
  const Index* words;
  std::span<const Place> in;  ///< One that gives only a shape has nothing else.
  Place result;
  bool adds = false;  ///< To what the result holds. Only for an op that `accumulates`.
  /// For an op with indices: where a kernel notes one outside [0, extent). The run throws before it stores
  /// anything.
  std::function<Place(std::string_view op, const char* noun, Index extent)> fault_note{};
};

/// How a GPU computes an array op. Each specialisation has `static void add(attributes, const OpCall&)`. An
/// op with none has no GPU kernel.
template <class Op>
struct ArrayTasks {};

/// From a reduction's `Rule`.
template <class Rule>
Combination combination_of(DType dtype) {
  const Literal identity =
      visit_dtype(dtype, []<class T>(T) { return Literal::of(Rule::template identity<T>()); });
  using Value = Symbol<double>;
  return {PatternWriter::write(*Rule::combine(Value(Phrase{"$0"}), Value(Phrase{"$1"})).phrase, dtype),
          spell_literal(dtype, identity)};
}

/// An array as three axes: those before one, that one, and those after it.
inline Shape around_axis(const Shape& shape, int axis) {
  return {extent_product(shape, 0, axis), shape[axis], extent_product(shape, axis + 1, shape.size())};
}

inline AxisSet only_axis(int axis) { return {1U << axis}; }

}  // namespace weft::detail::gpu
