#pragma once

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/cpu/ops/line_products.hpp>
#include <weft/ops/reduce/prod.hpp>

// The kernels of reductions that do not fuse: products, and counts of elements.
namespace weft::detail::inline WEFT_ISA {

template <>
struct ArrayKernel<Count> {
  template <class T>
  static void run(const Axes& axes, Operands in, const Strided& result) {
    *result.as<T>() = static_cast<T>(Count::of(axes, in[0].shape));
  }
};

/// Sees an array as a matrix, whose rows or whose columns run along the reduced axes, and multiplies those.
template <class T, bool Others>
void multiply_along(AxisSet reduced, const Strided& x, const Strided& result) {
  using Lines = LineProducts<T, Others>;
  Index length = 1;
  Index lines = 1;
  for (int axis = 0; axis < x.shape.size(); ++axis) (reduced.has(axis) ? length : lines) *= x.shape[axis];
  const bool as_rows =
      length > 0 &&
      (lines < Lines::width ? length > lines : length >= 4 * Lines::width && reduced.has(x.shape.size() - 1));
  const auto arranged = [&](const Strided& array) {
    Strided matrix{array.data, array.dtype, {}, {}};
    for (const bool is_inner : {false, true}) {
      for (int axis = 0; axis < array.shape.size(); ++axis) {
        if ((reduced.has(axis) == as_rows) != is_inner) continue;
        matrix.shape.push_back(array.shape[axis]);
        matrix.strides.push_back(array.strides[axis]);
      }
    }
    return matrix;
  };
  const Strided wanted = Others ? arranged(result) : result;
  const bool in_place = is_row_major(wanted.shape, wanted.strides);
  LocalRoom room;
  const Strided made = in_place ? wanted : room.take(wanted.dtype, wanted.shape);
  (as_rows ? Lines::of_rows : Lines::of_columns)(made.as<T>(), Contiguous(arranged(x)).as<T>(), lines,
                                                 length);
  if (!in_place) copy_array(wanted, made);
}

template <Reduced Form>
struct ArrayKernel<Prod<Form>> {
  template <class T>
  static void run(const Axes& axes, Operands in, const Strided& result) {
    multiply_along<T, false>(axes.resolve("Prod", in[0].shape.size()), in[0], result);
  }
};

template <>
struct ArrayKernel<ProdGradient> {
  template <class T>
  static void run(const Axes& axes, Operands in, const Strided& result) {
    multiply_along<T, true>(axes.resolve("Prod", in[0].shape.size()), in[0], result);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
