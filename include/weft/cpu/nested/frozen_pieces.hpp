#pragma once

#include <weft/cpu/nested/mapped_task.hpp>
#include <weft/cpu/nested/piece_tables.hpp>
#include <weft/transforms/lowering/lower.hpp>
#include <weft/transforms/lowering/pieces.hpp>

// The pieces of an expression with transforms, as a constant. Lowering, finding shapes, cutting and the
// planning of each piece are constant evaluations of their own, since Clang limits the steps of each.
namespace weft::detail::inline WEFT_ISA {

/// Stands for one piece of an expression where the expression's own type would.
template <class Root, int Position>
struct PieceOf {
  using Whole = Root;
  static constexpr int position = Position;
  static constexpr TreeFacts facts{.has_extents = true};
};

/// Of an expression or of one of its pieces.
template <class Node>
struct PlaceOfPiece : PieceOf<Node, 0> {};
template <class Root, int Position>
struct PlaceOfPiece<PieceOf<Root, Position>> : PieceOf<Root, Position> {};

template <class Node>
concept InPieces = Transforms<typename PlaceOfPiece<Node>::Whole>;

inline constexpr PlanSizes room_for_pieces{most_pieces, 3000, 3000, 8000, 5000, 500, 2000};

/// Replays an expression into an empty trace, lowers that, and returns its outputs.
template <class Node>
constexpr List<int> replay_and_lower(auto& trace, bool has_item_kernels) {
  List<int> outputs;
  for_each_result(Node::replay(trace, nullptr), [&](int node) { outputs.push(node); });
  if (has_item_kernels) ItemKernelChoice::make(trace);
  lower_transforms(trace, outputs);
  return outputs;
}

template <class Node, bool Tiled>
constexpr auto freeze_whole() {
  TraceFor<Node, MappingBackEnd<Tiled>> whole;
  const List<int> outputs = replay_and_lower<Node>(whole, true);
  PieceTables<InLists> tables;
  tables.add(whole, outputs, {});
  return freeze<room_for_pieces>(tables);
}

template <class Node, bool Tiled = false>
inline constexpr auto frozen_whole = freeze_whole<Node, Tiled>();

template <class Node>
constexpr auto freeze_shapes() {
  Trace whole;
  frozen_whole<Node>.thaw(0, whole);
  std::array<Shape, std::size_t{frozen_whole<Node>.classes.size() + 1}> shapes;
  std::ranges::copy(static_shapes(whole), shapes.begin());
  return shapes;
}

template <class Node>
inline constexpr auto shapes_of_whole = freeze_shapes<Node>();

template <class Node, bool Tiled = false, PlanSizes Room = room_for_pieces>
constexpr auto freeze_pieces() {
  TraceFor<Node, MappingBackEnd<Tiled>> whole;
  const List<int> outputs = frozen_whole<Node, Tiled>.thaw(0, whole);
  for (int node = 0; node < whole.size(); ++node) whole.restore_code(frozen_whole<Node, Tiled>.kernels[node]);
  const Pieces pieces(whole, outputs, shapes_of_whole<Node>);
  PieceTables<InLists> tables;
  for (int at = 0; at < pieces.size(); ++at)
    tables.add(pieces[at].trace, pieces[at].outputs, pieces[at].layout);
  return freeze<Room>(tables);
}

/// Otherwise it is too large for that room or for the compiler's limit on steps, or its shapes do not fit.
template <class Node>
concept Freezes =
    std::bool_constant<fits_within(sizes_of(freeze_whole<Node, false>()), room_for_pieces)>::value &&
    std::bool_constant<!freeze_shapes<Node>().empty()>::value &&
    std::bool_constant<fits_within(sizes_of(freeze_pieces<Node>()), room_for_pieces)>::value;

template <class Node>
inline constexpr auto frozen_pieces = freeze_pieces<Node>();

/// The same with the interpreter's kernels, for a piece that is too large to unroll.
template <class Node>
inline constexpr auto tiled_pieces = freeze_pieces<Node, true, sizes_of(frozen_pieces<Node>)>();

template <class Formula>
[[deprecated(
    "weft: this formula is too large to unroll, and will run more slowly; it may be enough to raise Clang's "
    "-fconstexpr-steps or GCC's -fconstexpr-ops-limit")]]
constexpr void warn_of_size() {}

}  // namespace weft::detail::inline WEFT_ISA
