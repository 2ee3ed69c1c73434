#pragma once

#include <vector>

#include <weft/interchange/import/item_list.hpp>
#include <weft/interchange/onnx/import/interpreter.hpp>
#include <weft/interchange/onnx/import/shape_ops.hpp>

// Sequences and optionals, within a model. An optional is the value that it holds, or else a list that may
// not grow.
namespace weft::detail::inline WEFT_ISA::from_onnx {

inline bool is_sequence(const NodeUse& op, int input) {
  return op.expansion.lists.contains(op.any(input).node());
}

inline const ItemList& sequence_in(const NodeUse& op, int input) {
  op.expect(is_sequence(op, input), "input ", input, " is not a sequence");
  return ItemList::at(op.expansion, op.any(input));
}

inline Values items_of(const NodeUse& op, int input) {
  const ItemList& list = sequence_in(op, input);
  op.expansion.budget().count_nodes(1, static_cast<std::uint64_t>(list.size()));
  Values items;
  for (Index at = 0; at < list.size(); ++at) items.push_back(list[at]);
  return items;
}

inline Value sequence_of(const NodeUse& op, const Values& items) {
  ItemList list(std::ssize(items), std::nullopt, true);
  for (Index at = 0; const Value item : items) list.put(at++, item, op.expansion.budget());
  return list.to_value(op);
}

/// An input that gives a position below `end`, counted from either end of the first input.
inline Index position_in_sequence(const NodeUse& op, int input, Index end) {
  const Index size = sequence_in(op, 0).size();
  const Index given = op.has(input) ? op.scalar(input) : end - 1;
  op.expect(given >= -size && given < end && end > 0, "position ", given,
            " is out of range for a sequence of ", size);
  return given < 0 ? given + size : given;
}

inline bool holds_element(const NodeUse& op) {
  return op.has(0) && (!is_sequence(op, 0) || sequence_in(op, 0).may_grow);
}

inline Values mapped_sequences(const NodeUse& op) {
  const Body& body = op.body("body");
  std::vector<Values> results(body.outputs.size());
  for (Index at = 0; at < sequence_in(op, 0).size(); ++at) {
    Values arguments;
    for (int input = 0; input < op.size(); ++input)
      arguments.push_back(is_sequence(op, input) ? sequence_in(op, input)[at] : op[input]);
    for (std::size_t i = 0; const Value result : op.caller.call(body, arguments))
      results[i++].push_back(result);
  }
  Values sequences;
  for (const Values& items : results) sequences.push_back(sequence_of(op, items));
  return sequences;
}

WEFT_SHARED inline void add_sequence_ops(Converters& table) {
  add<"SequenceEmpty SequenceConstruct">(table, [](auto& op) {
    op.attributes.pass_over("dtype");
    return sequence_of(op, op.all());
  });
  add<"SequenceLength">(table, [](auto& op) { return op.number(DType::int64, sequence_in(op, 0).size()); });
  add<"SequenceAt">(table, [](auto& op) {
    op.expect(op.has(1), "it lacks a position");
    return sequence_in(op, 0)[position_in_sequence(op, 1, sequence_in(op, 0).size())];
  });
  add<"SequenceInsert">(table, [](auto& op) {
    ItemList list = sequence_in(op, 0);
    const Index position = position_in_sequence(op, 2, list.size() + 1);
    for (Index at = list.size(); at > position; --at) list.put(at, list[at - 1], op.expansion.budget());
    list.put(position, op[1], op.expansion.budget());
    return list.to_value(op);
  });
  add<"SequenceErase">(table, [](auto& op) {
    Values items = items_of(op, 0);
    items.erase(items.begin() + position_in_sequence(op, 1, std::ssize(items)));
    return sequence_of(op, items);
  });
  add<"SequenceMap">(table, [](auto& op) { return mapped_sequences(op); });
  add<"ConcatFromSequence">(table, [](auto& op) {
    const std::vector<decltype(op[0])> items = items_of(op, 0);
    op.expect(!items.empty(), "the sequence is empty");
    return op.flag("new_axis") ? stack(axes(op.integer("axis")), items)
                               : concat(axes(op.integer("axis")), items);
  });
  add<"SplitToSequence">(table, [](auto& op) {
    const int axis = op.axis(0);
    const bool keeps_axis = op.flag("keepdims", true) || op.has(1);
    if (op.has(1) && op.rank(1) > 0) return sequence_of(op, parts_along(op, axis, op.integers(1)));
    const Index size = op.has(1) ? op.bounded(op.scalar(1)) : 1;
    op.expect(size > 0, "the parts cannot have the size ", size);
    const Index count = ceil_div(op.extent(0, axis), size);
    op.expansion.budget().count_nodes(static_cast<std::uint64_t>(count));
    std::vector<decltype(op[0])> parts = parts_along(op, axis, equal_sizes(op.extent(0, axis), size, count));
    for (auto& part : parts) part = keeps_axis ? part : squeeze(part, axes(Dims{axis}));
    return sequence_of(op, parts);
  });

  add<"Optional">(table, [](auto& op) {
    op.attributes.pass_over("type");
    return op.has(0) ? op.any(0) : ItemList(0, std::nullopt, false).to_value(op);
  });
  add<"OptionalHasElement">(table, [](auto& op) { return op.number(DType::boolean, holds_element(op)); });
  add<"OptionalGetElement">(table, [](auto& op) {
    op.expect(holds_element(op), "the optional is empty");
    return op.any(0);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
