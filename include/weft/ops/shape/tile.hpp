#pragma once

#include <weft/ops/reduce/reduction.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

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

struct Tile;

struct TileGradient : ArrayOp {
  static constexpr std::string_view name = "TileGradient";
  using Attributes = Repeats;
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 1;
  static constexpr Flow flow = Flow::routes;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }
  static Shape shape(const Repeats& /*repeats*/, Shapes in) { return in[1]; }

  template <class T>
  static void run(const Repeats& repeats, Operands in, const Strided& result) {
    if (element_count(in[0].shape) == 0) return clear_array(result);
    change_each_axis(repeats, in[0], result, false,
                     [](const Strided& to, const Strided& from, Index outer, Index count, Index run) {
                       clear_array(to);
                       for (Index copy = 0; copy < outer * count; ++copy) {
                         ReducerOf<Adding, T>::combine(to.as<T>() + copy / count * run,
                                                       from.as<T>() + copy * run, run);
                       }
                     });
  }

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

  static Shape shape(const Repeats& repeats, Shapes in) {
    if (!is_known(repeats.reps))
      fail<ShapeError>(name, ": the counts ", repeats.reps, " must not be negative");
    Shape result = in[0];
    while (result.size() < repeats.reps.size()) result.insert(0, 1);
    for (int axis = 0; axis < result.size(); ++axis)
      result[axis] = element_count({result[axis], repeats.along(axis, result.size())});
    return result;
  }

  template <class = void>
  static void move(const Repeats& repeats, Operands in, const Strided& result) {
    change_each_axis(repeats, in[0], result, true,
                     [](const Strided& to, const Strided& from, Index outer, Index count, Index run) {
                       copy_array(row_major(to.data, to.dtype, {outer, count, run}),
                                  row_major(from.data, to.dtype, {outer, 1, run}));
                     });
  }

  static constexpr auto gradient(Recorded<Repeats> repeats, auto g, auto /*y*/, auto x) {
    return apply_with<TileGradient>(repeats, g, x);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Repeats the whole array along each axis, as `numpy.tile` does.
template <detail::ArrayOperand X, std::size_t N>
constexpr auto tile(X&& x, const detail::Integer (&counts)[N]) {
  using Counts = detail::Given<detail::Repeats, detail::RepeatsOfRank<int{N}>>;
  return detail::apply_with<detail::Tile>(Counts{{Dims(counts)}}, std::forward<X>(x));
}

/// The same for a Graph value, with counts that are known only at run time.
template <detail::Handle X, std::convertible_to<Dims> Counts>
X tile(const X& x, const Counts& counts) {
  return detail::apply_with<detail::Tile>(detail::Given<detail::Repeats>{{counts}}, x);
}

}  // namespace WEFT_ISA
}  // namespace weft
