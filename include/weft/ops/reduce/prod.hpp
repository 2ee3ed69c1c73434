#pragma once

#include <weft/cpu/ops/line_products.hpp>
#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/reduce/reduce.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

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
  const Scratch scratch;
  const Strided wanted = Others ? arranged(result) : result;
  const bool in_place = is_row_major(wanted.shape, wanted.strides);
  const Strided made = in_place ? wanted : scratch_array(*scratch, wanted.dtype, wanted.shape);
  (as_rows ? Lines::of_rows : Lines::of_columns)(
      made.as<T>(), contiguous(arranged(x), *scratch).template as<T>(), lines, length);
  if (!in_place) copy_array(wanted, made);
}

/// For each element, the product of the others along some axes.
struct ProdGradient : ArrayOp {
  static constexpr std::string_view name = "ProdGradient";
  using Attributes = Axes;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 0;
  static Shape shape(const Axes& /*axes*/, Shapes in) { return in[0]; }
  static Index flops(const Axes& /*axes*/, Shapes in, const Shape& /*result*/) {
    return 2 * element_count(in[0]);
  }

  template <class T>
  static void run(const Axes& axes, Operands in, const Strided& result) {
    multiply_along<T, true>(axes.resolve("Prod", in[0].shape.size()), in[0], result);
  }

  // An element is divided out of its fellows' results, unless it is 0 or far smaller than they are.
  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto y, auto x) {
    const auto total = [&](auto terms) { return sum(terms, axes, keepdims); };
    const auto is_small = x == 0 || abs(y) > 0.75 * total(abs(y));
    const auto small_count = total(typed_like(x, is_small));
    const auto large = where(is_small, 1, x);
    const auto of_large = apply_with<ProdGradient>(axes, large);
    const auto at_small = where(small_count == 1, total(where(is_small, 0, g * of_large)),
                                where(small_count == 2, (total(where(is_small, g, 0)) - g) * of_large, 0));
    return where(is_small, at_small, (total(g * y) - g * y) / large);
  }
};

/// Not a fused reduction, since the partial products of its lanes need a wider exponent than the result does.
template <Reduced Form>
struct Prod : AlongAxes<Prod<Form>, Form, ArrayOp> {
  static constexpr std::string_view name = "Prod";
  static constexpr Flow flow = Flow::scales;
  static constexpr DType operand_type(DType given) { return total_type(given); }

  template <class T>
  static void run(const Axes& axes, Operands in, const Strided& result) {
    multiply_along<T, false>(axes.resolve(name, in[0].shape.size()), in[0], result);
  }

  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto /*y*/, auto x) {
    const auto spread = Prod::unreduce(axes, g);
    return times_slope(spread, apply_with<ProdGradient>(axes, x));
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// It takes the options of any reduction, and overflows or vanishes only if the whole product does.
WEFT_REDUCTION(prod, Prod)

}  // namespace WEFT_ISA
}  // namespace weft
