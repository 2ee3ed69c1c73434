#pragma once

#include <weft/ops/reduce/reduction.hpp>

namespace weft {
namespace detail {

struct Repeats {
  Dims reps{};

  static constexpr void fields(auto& self, auto&& field) { field("reps", self.reps); }

  /// The count for an axis of a result of the given rank. A short list belongs to the last axes.
  constexpr Index along(int axis, int rank) const {
    return axis < rank - reps.size() ? 1 : reps[axis - rank + reps.size()];
  }
};

template <int Count>
struct RepeatsOfRank {
  using Attributes = Repeats;
  static constexpr Repeats value() { return {Dims::filled(Count, 1)}; }
};

struct Tile;

struct TileGradient : ArrayOp {
  static constexpr std::string_view name = "TileGradient";
  using Attributes = Repeats;
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 1;
  static constexpr Flow flow = Flow::routes;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }

  static constexpr auto gradient(Recorded<Repeats> repeats, auto g, auto /*y*/, auto /*x*/, auto /*like*/) {
    return apply_with<Tile>(repeats, g);
  }
};

struct Tile : ArrayOp {
  static constexpr std::string_view name = "Tile";
  using Attributes = Repeats;
  static constexpr Flow flow = Flow::routes;

  static constexpr int rank(const Repeats& repeats, Ranks in) {
    return in[0] == dynamic || in[0] > repeats.reps.size() ? in[0] : repeats.reps.size();
  }

  static constexpr Shape shape(const Repeats& repeats, Shapes in) {
    if (!is_known(repeats.reps))
      fail<ShapeError>(name, ": the counts ", repeats.reps, " must not be negative");
    Shape result = in[0];
    while (result.size() < repeats.reps.size()) result.insert(0, 1);
    for (int axis = 0; axis < result.size(); ++axis)
      result[axis] = element_count({result[axis], repeats.along(axis, result.size())});
    return result;
  }

  static constexpr auto gradient(Recorded<Repeats> repeats, auto g, auto /*y*/, auto x) {
    return apply_with<TileGradient>(repeats, g, x);
  }
};

}  // namespace detail

/// Repeats the whole array along each axis, as `numpy.tile` does.
template <detail::ArrayOperand X, std::size_t N>
WEFT_INLINE constexpr auto tile(X&& x, const detail::Integer (&counts)[N]) {
  using Counts = detail::Given<detail::Repeats, detail::RepeatsOfRank<int{N}>>;
  return detail::apply_with<detail::Tile>(Counts{{Dims(counts)}}, std::forward<X>(x));
}

/// The same for a Graph value, with counts that are known only at run time.
template <detail::Handle X, std::convertible_to<Dims> Counts>
X tile(const X& x, const Counts& counts) {
  return detail::apply_with<detail::Tile>(detail::Given<detail::Repeats>{{counts}}, x);
}

}  // namespace weft
