#pragma once

#include <concepts>

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/shape/pad.hpp>
#include <weft/ops/shape/reorder.hpp>

// Kernels whose result is made of a few boxes of their operand. Each axis of the result falls into *runs*,
// along which the operand is read forwards, backwards or in one place, and a box takes one run of each axis.
namespace weft::detail::inline WEFT_ISA {

struct Run {
  Index first;  // in the operand
  Index step;
  Index length;
};

/// The run that starts at `position` of an axis that goes on for ever in both directions.
constexpr Run run_from(Index position, Index extent, PadMode mode) {
  constexpr Index endless = (std::numeric_limits<Index>::max)();
  if (extent == 1) return {0, 0, endless};
  if (mode == PadMode::edge) {
    if (position < 0) return {0, 0, -position};
    return position < extent ? Run{position, 1, extent - position} : Run{extent - 1, 0, endless};
  }
  const Index period = mode == PadMode::wrap        ? extent
                       : mode == PadMode::symmetric ? 2 * extent
                                                    : 2 * extent - 2;
  const Index phase = (position % period + period) % period;
  if (phase < extent) return {phase, 1, extent - phase};
  return {period - phase - (mode == PadMode::symmetric ? 1 : 0), -1, period - phase};
}

/// Calls `visit(part of made, part of source)` for each box. `made` starts at `starts` in the endless source.
template <class Visit>
void for_each_box(const Strided& made, const Strided& source, const Dims& starts, PadMode mode, Visit visit,
                  int axis = 0) {
  if (axis == made.shape.size()) return visit(made, source);
  for (Index done = 0; done < made.shape[axis];) {
    const Run run = run_from(starts[axis] + done, source.shape[axis], mode);
    Strided to = made, from = source;
    to.shape[axis] = from.shape[axis] = lesser(run.length, made.shape[axis] - done);
    to.data += done * made.strides[axis] * made.element_size();
    from.data += run.first * source.strides[axis] * source.element_size();
    from.strides[axis] *= run.step;
    for_each_box(to, from, starts, mode, visit, axis + 1);
    done += to.shape[axis];
  }
}

inline constexpr auto copy_box = [](const auto& to, const auto& from) { copy_array(to, from); };

template <std::same_as<Roll> Op>
struct ArrayKernel<Op> {
  static void move(const Axes& axes, Operands in, const Strided& result) {
    const AxisSet rolled = axes.resolve(Op::name, result.shape.size());
    Dims starts = Dims::filled(result.shape.size(), 0);
    for (int axis = 0; axis < starts.size(); ++axis)
      starts[axis] = rolled.has(axis) ? -(*in[1].as<Index>() % result.shape[axis]) : 0;
    for_each_box(result, in[0], starts, PadMode::wrap, copy_box);
  }
};

template <std::same_as<Extend> Op>
struct ArrayKernel<Op> {
  static void move(const Extension& by, Operands in, const Strided& result) {
    for_each_box(result, in[0], by.starts(result.shape.size()), by.mode, copy_box);
  }
};

template <std::same_as<ExtendGradient> Op>
struct ArrayKernel<Op> {
  template <class T>
  static void run(const Extension& by, Operands in, const Strided& result) {
    clear_array(result);
    for_each_box(in[0], result, by.starts(result.shape.size()), by.mode,
                 [](const Strided& term, const Strided& total) { add_array<T>(total, term); });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
