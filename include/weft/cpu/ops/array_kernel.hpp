#pragma once

#include <span>

#include <weft/core/strided.hpp>
#include <weft/cpu/epilogue.hpp>
#include <weft/cpu/loops/copy.hpp>

// What the kernels of array ops share.
namespace weft::detail::inline WEFT_ISA {

using Operands = std::span<const Strided>;

/// How the CPU computes an array op. Its operands may have any strides, and its result is row-major. Each
/// specialisation has one of:
///   `run<T>(attributes, operands, result)`;
///   `move(attributes, operands, result)`, if the op only moves elements, so that one function serves all
///   types.
/// With `grain(attributes, result's shape)`, `run` also takes an Epilogue. For an op that `accumulates`,
/// `add_to<T>` is as `run`, but adds to what the result holds.
template <class Op>
struct ArrayKernel;

/// An array seen as three axes: those before a run of axes, the run, and those after it.
struct AroundAxis {
  Index outer;
  Index length;
  Index inner;

  AroundAxis(const Shape& shape, int first, int last)
      : outer(extent_product(shape, 0, first)),
        length(extent_product(shape, first, last)),
        inner(extent_product(shape, last, shape.size())) {}
  AroundAxis(const Shape& shape, int axis) : AroundAxis(shape, axis, axis + 1) {}
};

/// The part of `whole` that a view shows.
inline Strided part_at(const Placement& placement, const Strided& whole, const Shape& shape) {
  return {whole.data + placement.offset * whole.element_size(), whole.dtype, shape, placement.strides};
}

}  // namespace weft::detail::inline WEFT_ISA
