#pragma once

#include <weft/ops/elementwise/identity.hpp>
#include <weft/ops/reduce/reduction.hpp>

// Broadcasting made explicit, and its undoing. The backward pass is their main user.
namespace weft::detail {

/// The first operand, broadcast with the shape of the second.
struct BroadcastLike : PassingOp {
  static constexpr std::string_view name = "BroadcastLike";
  static constexpr int arity = 2;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/, auto /*like*/) { return g; }
};

/// Sums the first operand down to the shape of the second, which broadcasts to it.
struct SumLike : ReductionOp {
  static constexpr std::string_view name = "SumLike";
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 1;
  static constexpr Flow flow = Flow::routes;
  using Rule = Adding;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }

  static constexpr AxisSet reduced_axes(NoAttributes /*none*/, Shapes in) {
    AxisSet reduced;
    const int lead = in[0].size() - in[1].size();
    for (int axis = 0; axis < in[0].size(); ++axis) {
      if (axis < lead || in[1][axis - lead] == 1) reduced.add(axis);
    }
    return reduced;
  }

  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/, auto /*like*/) { return g; }
};

/// A view of the first operand at the shape of the second, which it must broadcast to.
struct BroadcastTo : ViewOp {
  static constexpr std::string_view name = "BroadcastTo";
  static constexpr int arity = 2;
  static constexpr int shape_like = 1;

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    if (!broadcasts_to(in[0], in[1]))
      fail<ShapeError>(name, ": shape ", in[0], " does not broadcast to ", in[1]);
    return in[1];
  }
  static constexpr Placement place(NoAttributes /*none*/, Shapes in, const Dims& strides,
                                   const Shape& result) {
    return {broadcast_strides(in[0], strides, result.size())};
  }
  static constexpr auto gradient(auto g, auto /*y*/, auto x, auto /*like*/) {
    return weft::apply<SumLike>(g, x);
  }
};

/// A caller's seed, which must not be larger than the result that it weighs.
struct Seed : BroadcastTo {
  static constexpr std::string_view name = "Seed";

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    if (!broadcasts_to(in[0], in[1]))
      fail<ShapeError>(name, ": shape ", in[0], " does not fit the result's, ", in[1]);
    return in[1];
  }
};

}  // namespace weft::detail
