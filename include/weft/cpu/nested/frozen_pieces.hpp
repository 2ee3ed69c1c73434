#pragma once

#include <weft/cpu/nested/mapped_task.hpp>
#include <weft/plan/plan.hpp>
#include <weft/transforms/lowering/pieces.hpp>

// The pieces of an expression with transforms, as a constant. Each is then planned in a constant evaluation
// of its own, which keeps every one of those within the compilers' limits.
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

inline constexpr int most_pieces = 32;

struct FrozenPiece {
  Range nodes;
  Range edges;
  Range words;
  Range slots;
  Range classes;
  Range outputs;
  int attribute_slots = 0;
  bool has_distinct_inputs = false;
  Mistake mistake = Mistake::none;
  LoopLayout layout;
};

template <class Keeping>
struct PieceTables {
  template <class T, std::size_t I>
  using Table = typename Keeping::template Table<T, I>;

  Table<FrozenPiece, 0> pieces;
  Table<Trace::Node, 1> nodes;
  Table<const Kernel*, 2> kernels;  // by node
  Table<int, 3> numbers;            // edges and outputs
  Table<Index, 4> words;
  Table<Trace::Slot, 5> slots;
  Table<ShapeClasses::Class, 6> classes;

  constexpr void zip(const auto& other, auto visit) {
    visit(pieces, other.pieces, 0U);
    visit(nodes, other.nodes, 1U);
    visit(kernels, other.kernels, 2U);
    visit(numbers, other.numbers, 3U);
    visit(words, other.words, 4U);
    visit(slots, other.slots, 5U);
    visit(classes, other.classes, 6U);
  }

  struct Loops {
    int node_of[most_pieces];  // by the piece that is its body, or -1
  };

  constexpr Loops loops_in(int position) const {
    Loops loops{};
    for (int& node : loops.node_of) node = -1;
    const FrozenPiece& piece = pieces[position];
    for (int index = 0; index < piece.nodes.count; ++index) {
      const Trace::Node& node = nodes[piece.nodes.first + index];
      if (node.op->meaning == Meaning::loop)
        loops.node_of[decode<LoopLayout>(words.begin() + piece.words.first + node.attributes.words.first)
                          .body] = index;
    }
    return loops;
  }

  /// Fills an empty trace with one piece, and returns its outputs.
  constexpr List<int> thaw(int position, Trace& trace) const {
    const FrozenPiece& piece = pieces[position];
    const auto fill = [](auto& list, const auto& table, Range range) {
      for (int at = range.first; at < range.end(); ++at) list.push(table[at]);
    };
    fill(trace.nodes, nodes, piece.nodes);
    fill(trace.edges, numbers, piece.edges);
    fill(trace.words, words, piece.words);
    fill(trace.slots, slots, piece.slots);
    for (int at = piece.classes.first; at < piece.classes.end(); ++at) trace.shapes.restore(classes[at]);
    trace.attribute_slots = piece.attribute_slots;
    trace.has_distinct_inputs = piece.has_distinct_inputs;
    trace.mistake = piece.mistake;
    List<int> outputs;
    fill(outputs, numbers, piece.outputs);
    return outputs;
  }
};

inline constexpr PlanSizes room_for_pieces{most_pieces, 2000, 2000, 5000, 3000, 500, 1500};

/// The Pieces of an expression, which refer to `whole`, an empty trace.
template <class Node, class AnyTrace>
constexpr Pieces<AnyTrace> cut_into_pieces(AnyTrace& whole, bool unrolls) {
  List<int> outputs;
  for_each_result(Node::replay(whole, nullptr), [&](int node) { outputs.push(node); });
  return {whole, std::move(outputs), unrolls};
}

template <class Node, bool Tiled = false, PlanSizes Room = room_for_pieces>
constexpr auto freeze_pieces() {
  TraceFor<Node, MappingBackEnd<Tiled>> whole;
  const auto pieces = cut_into_pieces<Node>(whole, true);
  PieceTables<InLists> tables;
  const auto keep = [](auto& table, const auto& list) {
    const Range kept{table.size(), list.size()};
    for (const auto& item : list) table.push(item);
    return kept;
  };
  for (int position = 0; position < pieces.size(); ++position) {
    const auto& [trace, outputs, layout] = pieces[position];
    const Range classes{tables.classes.size(), trace.shapes.size() - 1};
    for (int index = 1; index < trace.shapes.size(); ++index) tables.classes.push(trace.shapes[index]);
    for (int node = 0; node < trace.size(); ++node) tables.kernels.push(trace.code(node));
    tables.pieces.push({keep(tables.nodes, trace.nodes), keep(tables.numbers, trace.edges),
                        keep(tables.words, trace.words), keep(tables.slots, trace.slots), classes,
                        keep(tables.numbers, outputs), trace.attribute_slots, trace.has_distinct_inputs,
                        trace.mistake, layout});
  }
  return freeze<Room>(tables);
}

/// Otherwise it is too large, or its shapes do not fit, and it is left to run time.
template <class Node>
concept Freezes = std::bool_constant<fits_within(sizes_of(freeze_pieces<Node>()), room_for_pieces)>::value;

template <class Node>
inline constexpr auto frozen_pieces = freeze_pieces<Node>();

/// The same with the interpreter's kernels, for a piece that is too large to unroll.
template <class Node>
inline constexpr auto tiled_pieces = freeze_pieces<Node, true, sizes_of(frozen_pieces<Node>)>();

}  // namespace weft::detail::inline WEFT_ISA
