#pragma once

#include <weft/cpu/kernel.hpp>
#include <weft/expr/trace.hpp>
#include <weft/ops/loops/run_loop.hpp>
#include <weft/plan/plan.hpp>

namespace weft::detail::inline WEFT_ISA {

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

/// Some traces, with the kernels of their nodes. `Keeping` is as for PlanTables.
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

  template <class AnyTrace>
  constexpr void add(const AnyTrace& trace, const List<int>& outputs, const LoopLayout& layout) {
    const auto keep = [](auto& table, const auto& list) {
      const Range kept{table.size(), list.size()};
      for (const auto& item : list) table.push(item);
      return kept;
    };
    const Range kept_classes{classes.size(), trace.shapes.size() - 1};
    for (int index = 1; index < trace.shapes.size(); ++index) classes.push(trace.shapes[index]);
    for (int node = 0; node < trace.size(); ++node) kernels.push(trace.code(node));
    pieces.push({keep(nodes, trace.nodes), keep(numbers, trace.edges), keep(words, trace.words),
                 keep(slots, trace.slots), kept_classes, keep(numbers, outputs), trace.attribute_slots,
                 trace.has_distinct_inputs, trace.mistake, layout});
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

}  // namespace weft::detail::inline WEFT_ISA
