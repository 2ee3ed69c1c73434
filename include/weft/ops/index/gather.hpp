#pragma once

#include <weft/ops/reduce/reduction.hpp>

namespace weft {
namespace detail {

/// The base of an op whose operands are data, indices, and perhaps one that gives the result's shape.
struct IndexingOp : ArrayOp {
  static constexpr int arity = 2;
  static constexpr Flow flow = Flow::routes;
  static constexpr bool may_throw = true;
  static constexpr bool takes_int32_indices = true;
  static constexpr Role role(int operand) {
    return operand == 0 ? Role::data : operand == 1 ? Role::index : Role::shape;
  }
};

/// The gradient of an op that picks elements: adds each back where it came from.
template <class Op>
struct AddBack : IndexingOp {
  static constexpr std::string_view name = Op::gradient_name;
  using Attributes = typename Op::Attributes;
  static constexpr int arity = 3;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 2;
  static constexpr bool accumulates = true;

  static constexpr auto gradient(Recorded<Attributes> attributes, auto g, auto /*y*/, auto /*picked*/,
                                 auto indices, auto /*like*/) {
    return apply_with<Op>(attributes, g, indices);
  }
};

template <class Op, class A>
struct Picking : IndexingOp {
  using Attributes = A;
  static constexpr Flow flow = Flow::drops;

  static constexpr auto gradient(Recorded<A> attributes, auto g, auto /*y*/, auto x, auto indices) {
    return apply_with<AddBack<Op>>(attributes, g, indices, x);
  }
};

struct Gather : Picking<Gather, Axes> {
  static constexpr std::string_view name = "Gather";
  static constexpr std::string_view gradient_name = "GatherGradient";

  static constexpr int rank(const Axes& axes, Ranks in) {
    const int kept = axes.rank_after(in[0], false, false);
    return kept < 0 ? kept : in[1] == dynamic ? dynamic : kept - 1 + in[1];
  }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    int axis = axes.only(name, in[0].size());
    Shape result = in[0];
    result.erase(axis);
    for (const Index extent : in[1]) result.insert(axis++, extent);
    return result;
  }
};

}  // namespace detail

/// Picks along an axis, as `numpy.take` does. An index must lie in [0, extent).
template <detail::ArrayOperand X, detail::Operand Indices, detail::AxesArgument Axes = detail::StaticAxes<0>>
WEFT_INLINE constexpr auto gather(X&& x, Indices&& indices, const Axes& along = {}) {
  return detail::apply_with<detail::Gather>(along, std::forward<X>(x), std::forward<Indices>(indices));
}

/// The rows of `table` that the indices name.
template <detail::ArrayOperand Table, detail::Operand Indices>
WEFT_INLINE constexpr auto embedding(Table&& table, Indices&& indices) {
  return gather(std::forward<Table>(table), std::forward<Indices>(indices));
}

}  // namespace weft
