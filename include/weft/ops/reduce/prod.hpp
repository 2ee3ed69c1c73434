#pragma once

#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/reduce/reduce.hpp>

namespace weft {
namespace detail {

/// For each element, the product of the others along some axes.
struct ProdGradient : ArrayOp {
  static constexpr std::string_view name = "ProdGradient";
  using Attributes = Axes;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 0;
  static Index flops(const Axes& /*axes*/, Shapes in, const Shape& /*result*/) {
    return 2 * element_count(in[0]);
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

  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto /*y*/, auto x) {
    const auto spread = Prod::unreduce(axes, g);
    return times_slope(spread, apply_with<ProdGradient>(axes, x));
  }
};

}  // namespace detail

/// It takes the options of any reduction, and overflows or vanishes only if the whole product does.
WEFT_REDUCTION(prod, Prod)

}  // namespace weft
