#pragma once

#include <numeric>
#include <vector>

#include <weft/convert/tensorflow/item_list.hpp>

// TensorArrays and TensorLists, in which loops keep a tensor for each step. An array's flow stands for its
// items.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// An item that is not written is zeros. They have the shape of one that is, or else the one that the op
/// states: a list's in its last input, and an array's in an attribute.
Value unwritten_item(const auto& op, const ItemList& items) {
  if (const Value written = items.first_written(); is_live(written))
    return spread(op, op.number(written.dtype(), 0), op.shape_of(written));
  const bool is_list = op.step.node.op.starts_with("TensorList");
  const auto& declared = op.attr("element_shape").shape;
  const auto shape = is_list ? op.dims(op.size() - 1) : declared ? to_shape(*declared) : std::nullopt;
  op.expect(shape && is_known(*shape), "nothing is written, and the shape of the items is not known");
  return spread(op, op.number(op.type(is_list ? "element_dtype" : "dtype"), 0), *shape);
}

Value item_at(const auto& op, const ItemList& items, Index index) {
  return is_live(items[index]) ? items[index] : unwritten_item(op, items);
}

Value stacked(const auto& op, const ItemList& items, const std::vector<Index>& indices) {
  if (indices.empty())
    return sliced_along(expand_dims(unwritten_item(op, items), axis<0>), 0, weft::range(0, 0));
  op.expansion.budget().count_nodes(1, indices.size());
  Values picked;
  for (const Index index : indices) picked.push_back(item_at(op, items, index));
  return stack(axis<0>, picked);
}

inline std::vector<Index> every_index(const Call& op, const ItemList& items) {
  std::vector<Index> indices = op.buffer<Index>(items.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// Puts the rows of an input into a list.
Value scattered(const auto& op, ItemList items, const std::vector<Index>& indices, int input, bool may_grow) {
  op.expect(op.extent(input, 0) == std::ssize(indices), "there are ", indices.size(), " indices for ",
            op.extent(input, 0), " rows");
  for (Index row = 0; const Index index : indices)
    items.put(index, sliced_along(op[input], 0, row++), may_grow);
  return items.to_value(op);
}

inline Value with_item(const Call& op, ItemList items, Index index, Value item, bool may_grow) {
  items.put(index, item, may_grow);
  return items.to_value(op);
}

/// An array's handle is an empty list, or a list of one if the array may grow.
inline bool array_may_grow(const Call& op) { return ItemList(op, 0).size() > 0; }

template <class = void>
void add_list_ops(Converters& table) {
  add<"TensorArrayV3">(table, [](auto& op) {
    return Values{ItemList(op.flag("dynamic_size") ? 1 : 0).to_value(op),
                  ItemList(op.scalar(0)).to_value(op)};
  });
  add<"TensorArrayCloseV3">(table, [](auto& op) { return op.number(DType::float32, 0); });
  add<"TensorArraySizeV3">(table, [](auto& op) { return op.number(DType::int32, ItemList(op, 1).size()); });
  add<"TensorArrayReadV3">(table, [](auto& op) { return item_at(op, ItemList(op, 2), op.scalar(1)); });
  add<"TensorArrayGatherV3">(table, [](auto& op) { return stacked(op, ItemList(op, 2), op.integers(1)); });
  add<"TensorArrayScatterV3">(
      table, [](auto& op) { return scattered(op, ItemList(op, 3), op.integers(1), 2, array_may_grow(op)); });
  add<"TensorArrayWriteV3">(table, [](auto& op) {
    return with_item(op, ItemList(op, 3), op.scalar(1), op[2], array_may_grow(op));
  });

  add<"EmptyTensorList">(table, [](auto& op) { return ItemList().to_value(op); });
  add<"TensorListReserve">(table, [](auto& op) { return ItemList(op.scalar(1)).to_value(op); });
  add<"TensorListFromTensor">(table, [](auto& op) {
    const ItemList items(op.extent(0, 0));
    return scattered(op, items, every_index(op, items), 0, false);
  });
  add<"TensorListLength">(table, [](auto& op) { return op.number(DType::int32, ItemList(op, 0).size()); });
  add<"TensorListGetItem">(table, [](auto& op) { return item_at(op, ItemList(op, 0), op.scalar(1)); });
  add<"TensorListGather">(table, [](auto& op) { return stacked(op, ItemList(op, 0), op.integers(1)); });
  add<"TensorListStack">(
      table, [](auto& op) { return stacked(op, ItemList(op, 0), every_index(op, ItemList(op, 0))); });
  add<"TensorListSetItem">(table, [](auto& op) {
    return with_item(op, ItemList(op, 0), op.scalar(1), op[2], op.flag("resize_if_index_out_of_bounds"));
  });
  add<"TensorListPushBack">(
      table, [](auto& op) { return with_item(op, ItemList(op, 0), ItemList(op, 0).size(), op[1], true); });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
