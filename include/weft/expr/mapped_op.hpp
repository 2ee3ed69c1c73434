#pragma once

#include <weft/expr/op.hpp>

// An op under `vmap`. Every operand of a *mapped* op has one more axis in front, of the batch's extent or of
// 1, and so has the result. Its rules are those of the op for one item, so no op needs a rule of its own.
//
// Where the result takes its shape from an operand whose first extent is 1, the items' results are summed.
namespace weft::detail {

/// A `vmap` that would need more is run as a loop.
inline constexpr int most_mapped_axes = 4;

constexpr Dims without_first(Dims dims) {
  dims.erase(0);
  return dims;
}

constexpr Dims with_first(Index first, Dims dims) {
  dims.insert(0, first);
  return dims;
}

struct MappedRules {
  /// Calls `rule` with the shapes of one item. It allocates only for very many operands.
  static constexpr auto of_items(Shapes in, auto rule) {
    constexpr std::size_t few = 16;
    Shape on_stack[few];
    List<Shape> on_heap;
    if (in.size() > few) on_heap = List<Shape>(static_cast<int>(in.size()));
    Shape* items = in.size() > few ? on_heap.begin() : on_stack;
    for (std::size_t i = 0; i < in.size(); ++i) items[i] = without_first(in[i]);
    return rule(Shapes{items, in.size()});
  }

  static constexpr Index batch_extent(const OpInfo& op, Shapes in) {
    if (op.shape_like >= 0) return in[static_cast<std::size_t>(op.shape_like)][0];
    Index extent = 1;
    for (const Shape& shape : in) extent = extent == 1 || shape[0] > 1 ? shape[0] : extent;
    return extent;
  }

  static constexpr int rank(const OpInfo& op, const Index* attributes, Ranks in) {
    List<int> items;
    for (const int each : in) items.push(each == dynamic ? dynamic : each - 1);
    const int item = op.of_item->rank(attributes, {items.begin(), items.end()});
    return item < 0 ? item : item + 1;
  }

  static constexpr Shape shape(const OpInfo& op, const Index* attributes, Shapes in) {
    return with_first(batch_extent(op, in),
                      of_items(in, [&](Shapes items) { return op.of_item->shape(attributes, items); }));
  }

  static constexpr Shape partial_shape(const OpInfo& op, const Index* stand_in, Shapes in) {
    return with_first(batch_extent(op, in),
                      of_items(in, [&](Shapes items) { return op.of_item->partial_shape(stand_in, items); }));
  }

  static constexpr AxisSet reduced_axes(const OpInfo& op, const Index* attributes, Shapes in) {
    return {of_items(in, [&](Shapes items) { return op.of_item->reduced_axes(attributes, items); }).bits
            << 1U};
  }

  static constexpr std::optional<Placement> place(const OpInfo& op, const Index* attributes, Shapes in,
                                                  const Dims& strides, const Shape& result) {
    const std::optional<Placement> item = of_items(in, [&](Shapes items) {
      return op.of_item->place(attributes, items, without_first(strides), without_first(result));
    });
    if (!item) return item;
    return Placement{with_first(strides[0], item->strides), item->offset};
  }

  static constexpr AxisSet cut_axes(const OpInfo& op, const Index* attributes, int rank) {
    return {op.of_item->cut_axes(attributes, rank - 1).bits << 1U};
  }

  static constexpr std::optional<Contraction> contraction(const OpInfo& op, const Index* attributes,
                                                          Shapes in) {
    const std::optional<Contraction> item =
        of_items(in, [&](Shapes items) { return op.of_item->contraction(attributes, items); });
    if (!item) return item;
    Index label = 0;
    for (const Dims& labels : {item->result, item->left, item->right}) {
      for (const Index each : labels) label = greater(label, each + 1);
    }
    if (label == Contraction::most_labels) return std::nullopt;
    return Contraction{with_first(label, item->result), with_first(label, item->left),
                       with_first(label, item->right)};
  }
};

/// The description refers to `item`.
constexpr OpInfo describe_mapped(const OpInfo& item) {
  OpInfo op = item;
  op.id = mix(item.id, ++op.mapped_axes);
  op.of_item = &item;
  op.accumulates = item.accumulates && item.has_place;
  if (item.meaning == Meaning::overwrites) op.meaning = Meaning::other;
  op.rank_rule = MappedRules::rank;
  op.shape_rule = MappedRules::shape;
  op.partial_shape_rule = MappedRules::partial_shape;
  op.reduced_axes_rule = MappedRules::reduced_axes;
  op.place_rule = MappedRules::place;
  op.cut_axes_rule = MappedRules::cut_axes;
  op.contraction_rule = MappedRules::contraction;
  return op;
}

template <class Op, int Axes>
inline constexpr OpInfo mapped_info = describe_mapped(mapped_info<Op, Axes - 1>);
template <class Op>
inline constexpr OpInfo mapped_info<Op, 1> = describe_mapped(op_info<Op>);

/// By the number of mapped axes, from 1.
template <class Op>
inline constexpr const OpInfo* mapped_infos[most_mapped_axes]{&mapped_info<Op, 1>, &mapped_info<Op, 2>,
                                                              &mapped_info<Op, 3>, &mapped_info<Op, 4>};

constexpr const OpInfo& unmapped(const OpInfo& op) { return op.mapped_axes > 0 ? unmapped(*op.of_item) : op; }

/// Whether a mapped op needs more than the kernel of the op itself.
constexpr bool runs_by_items(const OpInfo& op) {
  return op.mapped_axes > 0 && op.kind == Kind::array && !op.has_place;
}

}  // namespace weft::detail
