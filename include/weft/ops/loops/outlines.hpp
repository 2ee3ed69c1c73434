#pragma once

#include <weft/ops/sources/outline.hpp>

// The shapes that loops, `vmap` and Jacobians need, as outlines: operands that are never computed.
namespace weft::detail {

/// The base of an outline that follows from its operands' shapes.
struct DerivedOutline : OutliningOp {
  static constexpr int arity = variadic;
  static constexpr Role role(int /*operand*/) { return Role::shape; }
};

/// A vector as long as the first axes of its operands, which must agree.
struct Turns : DerivedOutline {
  static constexpr std::string_view name = "Turns";
  static constexpr Meaning meaning = Meaning::checks;
  static constexpr int rank(NoAttributes /*none*/, Ranks /*in*/) { return 1; }

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    Index length = dynamic;
    for (const Shape& sequence : in) {
      if (sequence.empty()) fail<ShapeError>("vmap or scan: a scalar has no first axis to go along");
      if (!may_equal(length, sequence[0]))
        fail<ShapeError>("vmap or scan: the first axes have different extents, ", length, " and ",
                         sequence[0]);
      length = greater(length, sequence[0]);
    }
    return {length};
  }
};

/// Its operand's shape, without the first axis.
struct ItemOutline : DerivedOutline {
  static constexpr std::string_view name = "ItemOutline";
  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    return in[0] == dynamic ? dynamic : in[0] == 0 ? bad_axis : in[0] - 1;
  }
  static constexpr Shape shape(NoAttributes none, Shapes in) {
    Turns::shape(none, in);
    return without_first(in[0]);
  }
};

/// The axes of its first operand, and then those of its second.
struct JoinedOutline : DerivedOutline {
  static constexpr std::string_view name = "JoinedOutline";
  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    return in[0] == dynamic || in[1] == dynamic ? dynamic : in[0] + in[1];
  }
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    Shape joined = in[0];
    for (const Index extent : in[1]) joined.push_back(extent);
    return joined;
  }
};

/// For a vector of `n` turns: about the square root of `n` rounds, and the turns in each.
struct RoundsOutline : DerivedOutline {
  static constexpr std::string_view name = "RoundsOutline";
  static constexpr int rank(NoAttributes /*none*/, Ranks /*in*/) { return 2; }
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    const Index turns = in[0][0];
    if (turns == dynamic) return {dynamic, dynamic};
    Index length = 1;
    for (Index bit = Index{1} << 30; bit > 0; bit /= 2)
      length += (length + bit) * (length + bit) <= turns ? bit : 0;
    return {ceil_div(turns, length), length};
  }
};

/// A vector with an element for each direction of a Jacobian: for each element of the first operand. Any
/// others are the result and then the inputs. Forward mode then has no directions if it would need more than
/// reverse mode, and reverse mode has none otherwise.
struct Directions : DerivedOutline {
  static constexpr std::string_view name = "Directions";

  struct Attributes {
    bool forward = false;
    static constexpr void fields(auto& self, auto&& field) { field("forward", self.forward); }
  };

  static constexpr int rank(const Attributes& /*mode*/, Ranks /*in*/) { return 1; }
  static constexpr Shape shape(const Attributes& mode, Shapes in) {
    if (in.size() == 1) return {element_count(in[0])};
    Index inputs = 0;
    for (const Shape& shape : in) {
      if (!is_known(shape)) return {dynamic};
    }
    for (const Shape& input : in.subspan(2)) inputs += element_count(input);
    return {(inputs <= element_count(in[1])) == mode.forward ? element_count(in[0]) : 0};
  }
};

/// Adds axes of extent 1 after the first, until each item has the rank of the second operand.
struct AlignItems : Reshaping {
  static constexpr std::string_view name = "AlignItems";
  static constexpr int arity = 2;
  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    return in[1] == dynamic ? dynamic : in[1] + 1;
  }
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    Shape aligned = in[0];
    while (aligned.size() <= in[1].size()) aligned.insert(1, 1);
    return aligned;
  }
};

/// Adds axes of extent 1 at the end, up to the rank of the second operand.
struct AlignLeading : Reshaping {
  static constexpr std::string_view name = "AlignLeading";
  static constexpr int arity = 2;
  static constexpr int rank(NoAttributes /*none*/, Ranks in) {
    return in[0] == dynamic || in[1] == dynamic ? dynamic : static_cast<int>(greater(in[0], in[1]));
  }
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    Shape aligned = in[0];
    while (aligned.size() < in[1].size()) aligned.push_back(1);
    return aligned;
  }
};

}  // namespace weft::detail
