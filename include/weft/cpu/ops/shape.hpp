#pragma once

#include <algorithm>
#include <concepts>

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/shape/concat.hpp>
#include <weft/ops/shape/pad.hpp>
#include <weft/ops/shape/repeat.hpp>
#include <weft/ops/shape/tile.hpp>

// Kernels that join, pad and repeat arrays, and that send a gradient back through a view.
namespace weft::detail::inline WEFT_ISA {

/// What the view behind a ViewGradient shows of `whole`. `in` are the gradient and then the view's operands.
inline Strided seen_part(const OpInfo& op, const Index* attributes, Operands in, const Strided& whole) {
  const Scratch scratch;
  const Items<Shape> shapes = scratch->take<Shape>(in.size() - 1);
  for (int i = 0; const Strided& operand : in.subspan(1)) shapes[i++] = operand.shape;
  return part_at(*op.place(attributes, shapes, whole.strides, in[0].shape), whole, in[0].shape);
}

/// Makes a row-major array `part` at `place`, which is a view of it, and `filler` elsewhere.
template <class T>
void surround(const Strided& whole, const Strided& place, const Strided& part, T filler) {
  T* const end = whole.as<T>() + element_count(whole.shape);
  const Index count = element_count(place.shape);
  const bool is_one_run = count > 0 && is_row_major(place.shape, place.strides);
  std::fill(whole.as<T>(), is_one_run ? place.as<T>() : end, filler);
  if (is_one_run) std::fill(place.as<T>() + count, end, filler);
  copy_array(place, part);
}

// One kernel serves the gradients of all views, since it asks the op where to look.
template <class T>
void spread_over_view(const OpInfo& op, const Index* attributes, Operands in, const Strided& result,
                      const Epilogue& /*done*/) {
  surround(result, seen_part(op, attributes, in, result), in[0], T{});
}

template <class T>
void add_over_view(const OpInfo& op, const Index* attributes, Operands in, const Strided& total,
                   const Epilogue& /*done*/) {
  add_array<T>(seen_part(op, attributes, in, total), in[0]);
}

template <>
struct ArrayKernel<Concat> {
  static void move(const Axes& axes, Operands in, const Strided& result) {
    const int axis = axes.only(Concat::name, result.shape.size());
    Strided place = result;
    for (const Strided& part : in) {
      place.shape = part.shape;
      copy_array(place, part);
      place.data += part.shape[axis] * place.strides[axis] * place.element_size();
    }
  }
};

template <>
struct ArrayKernel<Pad> {
  template <class T>
  static void run(const PadOptions& padding, Operands in, const Strided& result) {
    const Strided place = part_at(Unpad::place(padding, {}, result.strides, {}), result, in[0].shape);
    surround(result, place, in[0], checked_number<T>(Pad::name, padding.value));
  }
};

/// Takes a row-major array through one change of shape per repeated axis, ending in `result`.
template <class Change>
void change_each_axis(const Repeats& repeats, const Strided& from, const Strided& result, bool grows,
                      Change change) {
  const Scratch scratch;
  const Shape& larger = grows ? result.shape : from.shape;
  Strided current = contiguous(from, *scratch);
  while (current.shape.size() < larger.size()) current.shape.insert(0, 1);
  for (int axis = 0; axis < larger.size(); ++axis) {
    const Index count = repeats.along(axis, larger.size());
    if (count == 1) continue;
    Shape shape = current.shape;
    shape[axis] = grows ? shape[axis] * count : shape[axis] / count;
    const bool is_last = element_count(shape) == element_count(result.shape);
    const Strided next =
        is_last ? row_major(result.data, result.dtype, shape) : scratch_array(*scratch, result.dtype, shape);
    change(next, current, extent_product(shape, 0, axis), count,
           extent_product(grows ? current.shape : shape, axis, shape.size()));
    current = next;
  }
  if (current.data != result.data) copy_array(result, row_major(current.data, result.dtype, result.shape));
}

template <>
struct ArrayKernel<Tile> {
  static void move(const Repeats& repeats, Operands in, const Strided& result) {
    change_each_axis(repeats, in[0], result, true,
                     [](const Strided& to, const Strided& from, Index outer, Index count, Index run) {
                       copy_array(row_major(to.data, to.dtype, {outer, count, run}),
                                  row_major(from.data, to.dtype, {outer, 1, run}));
                     });
  }
};

template <>
struct ArrayKernel<TileGradient> {
  template <class T>
  static void run(const Repeats& repeats, Operands in, const Strided& result) {
    if (element_count(in[0].shape) == 0) return clear_array(result);
    change_each_axis(repeats, in[0], result, false,
                     [](const Strided& to, const Strided& from, Index outer, Index count, Index run) {
                       clear_array(to);
                       for (Index copy = 0; copy < outer * count; ++copy) {
                         add_elements<T>(to.as<T>() + copy / count * run, from.as<T>() + copy * run, run);
                       }
                     });
  }
};

template <std::same_as<RepeatEach> Op>
struct ArrayKernel<Op> {
  static void move(const Repetition& each, Operands in, const Strided& result) {
    const AroundAxis size(in[0].shape, each.only(Op::name, result.shape.size()));
    const Contiguous dense(in[0]);
    copy_array(row_major(result.data, result.dtype, {size.outer * size.length, each.number, size.inner}),
               row_major(const_cast<std::byte*>(dense.as<std::byte>()), result.dtype,
                         {size.outer * size.length, 1, size.inner}));
  }
};

template <std::same_as<RepeatGradient> Op>
struct ArrayKernel<Op> {
  template <class T>
  static void run(const Repetition& each, Operands in, const Strided& result) {
    const AroundAxis size(result.shape, each.only(Op::name, result.shape.size()));
    const Index slices = size.outer * size.length;
    const Contiguous dense(in[0]);
    clear_array(result);
    if (size.inner == 1 && each.number > 0)
      return ReducerOf<Adding, T>::table.fold_rows(result.data, 1, dense.as<std::byte>(), slices,
                                                   each.number);
    for (Index copy = 0; copy < slices * each.number; ++copy)
      add_elements<T>(result.as<T>() + copy / each.number * size.inner, dense.as<T>() + copy * size.inner,
                      size.inner);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
