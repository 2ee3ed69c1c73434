#pragma once

#include <numeric>
#include <optional>
#include <vector>

#include <weft/interchange/import/item_list.hpp>
#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// TensorArrays and TensorLists, in which loops keep a tensor for each step. A list is a value, so a write
// gives a new one. An array is changed in place through its handle, and its flow only orders the ops.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// The shape of the items, as far as an op states it: an array's in an attribute, and a list's in an input,
/// where the scalar -1 says nothing.
inline std::optional<Shape> stated_item_shape(const NodeDefUse& op, int input) {
  if (op.node.op.starts_with("TensorArray")) {
    const auto& stated = op.attr("element_shape").shape;
    return stated ? to_shape(*stated) : std::nullopt;
  }
  if (op.rank(input) == 0) return std::nullopt;
  Shape shape = op.dims(input);
  for (Index& extent : shape) extent = greater(extent, dynamic);
  return shape;
}

/// Merges two partial descriptions of one shape.
inline std::optional<Shape> merged(std::optional<Shape> a, const std::optional<Shape>& b) {
  if (!a || !b) return a ? a : b;
  if (!may_equal(*a, *b)) fail<ShapeError>("the items cannot have both shape ", *a, " and shape ", *b);
  for (int axis = 0; axis < a->size(); ++axis) (*a)[axis] = greater((*a)[axis], (*b)[axis]);
  return a;
}

/// An item that is not written is zeros. What the list and this op leave open of their shape comes from an
/// item that is written.
Value unwritten_item(const auto& op, const ItemList& items) {
  auto shape = merged(items.item_shape, stated_item_shape(op, op.size() - 1));
  const Value written = items.first_written();
  if (is_live(written) && !(shape && is_known(*shape))) shape = merged(shape, op.shape_of(written));
  op.expect(shape && is_known(*shape), "nothing is written, and the shape of the items is not known");
  const char* type_key = op.node.op.starts_with("TensorArray") ? "dtype" : "element_dtype";
  return spread(op, op.number(is_live(written) ? written.dtype() : op.type(type_key), 0), *shape);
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
  merged(op.shape_of(picked[0]), stated_item_shape(op, op.size() - 1));
  return stack(axis<0>, picked);
}

inline std::vector<Index> every_index(const NodeDefUse& op, const ItemList& items) {
  std::vector<Index> indices = op.buffer<Index>(items.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// Puts the rows of an input into a list.
void scatter_rows(const auto& op, ItemList& items, const std::vector<Index>& indices, int input) {
  op.expect(op.extent(input, 0) == std::ssize(indices), "there are ", indices.size(), " indices for ",
            op.extent(input, 0), " rows");
  Shape row_shape = op.shape(input);
  row_shape.erase(0);
  if (indices.empty()) items.item_shape = merged(items.item_shape, row_shape);
  for (Index row = 0; const Index index : indices)
    items.put(index, sliced_along(op[input], 0, row++), op.expansion.budget());
}

/// The list of the first input, with one item changed.
inline Value with_item(const NodeDefUse& op, Index index, Value item, bool may_grow) {
  ItemList items = ItemList::of(op, 0);
  items.may_grow = may_grow;
  items.put(index, item, op.expansion.budget());
  return items.to_value(op);
}

WEFT_SHARED inline void add_list_ops(Converters& table) {
  add<"TensorArrayV3">(table, [](auto& op) {
    const Value handle =
        ItemList(op.scalar(0), stated_item_shape(op, 0), op.flag("dynamic_size")).to_value(op);
    return Values{handle, handle};
  });
  add<"TensorArrayCloseV3">(table, [](auto& op) { return op.number(DType::float32, 0); });
  add<"TensorArraySizeV3 TensorListLength">(
      table, [](auto& op) { return op.number(DType::int32, ItemList::of(op, 0).size()); });
  add<"TensorArrayReadV3 TensorListGetItem">(
      table, [](auto& op) { return item_at(op, ItemList::of(op, 0), op.scalar(1)); });
  add<"TensorArrayGatherV3 TensorListGather">(
      table, [](auto& op) { return stacked(op, ItemList::of(op, 0), op.integers(1)); });
  add<"TensorArrayScatterV3">(table, [](auto& op) {
    scatter_rows(op, ItemList::of(op, 0), op.integers(1), 2);
    return op[0];
  });
  add<"TensorArrayWriteV3">(table, [](auto& op) {
    ItemList::of(op, 0).put(op.scalar(1), op[2], op.expansion.budget());
    return op[0];
  });

  add<"EmptyTensorList">(table, [](auto& op) { return ItemList(0, stated_item_shape(op, 0)).to_value(op); });
  add<"TensorListReserve">(
      table, [](auto& op) { return ItemList(op.scalar(1), stated_item_shape(op, 0)).to_value(op); });
  add<"TensorListFromTensor">(table, [](auto& op) {
    ItemList items(op.extent(0, 0), stated_item_shape(op, 1));
    scatter_rows(op, items, every_index(op, items), 0);
    return items.to_value(op);
  });
  add<"TensorListStack">(table, [](auto& op) {
    const ItemList& items = ItemList::of(op, 0);
    const Index count = op.integer("num_elements", -1);
    op.expect(count == -1 || count == items.size(), "num_elements is ", count, ", but the list has ",
              items.size());
    return stacked(op, items, every_index(op, items));
  });
  add<"TensorListSetItem">(table, [](auto& op) {
    return with_item(op, op.scalar(1), op[2], op.flag("resize_if_index_out_of_bounds"));
  });
  add<"TensorListPushBack">(table,
                            [](auto& op) { return with_item(op, ItemList::of(op, 0).size(), op[1], true); });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
