#pragma once

#include <weft/ops/array_op.hpp>

// Ranges, masks and random numbers are elementwise functions of positions.
namespace weft::detail {

/// The base of an op whose int64 result counts up from 0 in row-major order. Its operand gives only a shape.
struct CountingOp : ArrayOp {
  static constexpr Role role(int /*operand*/) { return Role::shape; }
  static constexpr DType operand_type(DType /*given*/) { return DType::int64; }
};

/// Each element's position among all. A back end counts these as it goes, and need not store them.
struct Positions : CountingOp {
  static constexpr std::string_view name = "Positions";
  static constexpr int shape_like = 0;
  static constexpr Meaning meaning = Meaning::counts;
};

/// The positions along one axis, with an extent of 1 for each other axis.
struct PositionsAlong : CountingOp {
  static constexpr std::string_view name = "PositionsAlong";
  using Attributes = Axes;
  static constexpr bool keeps_axes = true;
  static constexpr int rank(const Axes& along, Ranks in) { return along.rank_after(in[0], false, false); }

  static constexpr Shape shape(const Axes& along, Shapes in) {
    const int axis = along.only(name, in[0].size());
    Shape result = Shape::filled(in[0].size(), 1);
    result[axis] = in[0][axis];
    return result;
  }
};

template <Handle H>
constexpr Applied<Positions, H> positions(const H& like) {
  return weft::apply<Positions>(like);
}

template <Handle H>
constexpr Applied<PositionsAlong, H> positions(const H& like, const auto& along) {
  return apply_with<PositionsAlong>(along, like);
}

}  // namespace weft::detail
