#pragma once

#include <numeric>
#include <optional>
#include <ranges>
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
  if (is_live(items.whole) && !(shape && is_known(*shape)))
    shape = merged(shape, without_first(op.shape_of(items.whole)));
  if (is_live(written) && !(shape && is_known(*shape))) shape = merged(shape, op.shape_of(written));
  op.expect(shape && is_known(*shape), "nothing is written, and the shape of the items is not known");
  const char* type_key = op.node.op.starts_with("TensorArray") ? "dtype" : "element_dtype";
  return spread(op, op.number(is_live(written) ? written.dtype() : op.type(type_key), 0), *shape);
}

/// Thrown where a loop's writes to a list cannot wait until the loop has ended.
struct WritesCannotWait {};

Value item_at(const auto& op, const ItemList& items, Index index) {
  if (items.turn) items.turn->has_read = true;
  if (is_live(items[index])) return items[index];
  return is_live(items.whole) && index < op.shape_of(items.whole)[0]
             ? sliced_along(decltype(op[0])(items.whole), 0, index)
             : unwritten_item(op, items);
}

Value stacked(const auto& op, const ItemList& items, const std::vector<Index>& indices) {
  if (indices.empty())
    return sliced_along(expand_dims(unwritten_item(op, items), axis<0>), 0, weft::range(0, 0));
  if (items.turn) items.turn->has_read = true;
  const bool is_whole = is_live(items.whole) && !is_live(items.first_written()) &&
                        op.shape_of(items.whole)[0] == std::ssize(indices) &&
                        std::ranges::equal(indices, std::views::iota(Index{0}, std::ssize(indices)));
  op.expansion.budget().count_nodes(1, is_whole ? indices.size() / 64 : indices.size());
  Values picked;
  for (const Index index : is_whole ? std::vector<Index>{0} : indices)
    picked.push_back(item_at(op, items, index));
  merged(op.shape_of(picked[0]), stated_item_shape(op, op.size() - 1));
  return is_whole ? items.whole : stack(axis<0>, picked);
}

inline std::vector<Index> every_index(const NodeDefUse& op, const ItemList& items) {
  std::vector<Index> indices = op.buffer<Index>(items.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// In a loop, an index that changes from turn to turn gathers from all the items, if they are alike.
Value read_item(const auto& op) {
  const ItemList& items = ItemList::of(op, 0);
  try {
    return item_at(op, items, op.scalar(1));
  } catch (const DependsOnTurn&) {
    const std::vector<Index> indices = every_index(op, items);
    const auto is_alike = [&](Index at) {
      return is_live(items[at]) && op.shape_of(items[at]) == op.shape_of(items[0]);
    };
    if (is_live(items.first_written()) ? !std::ranges::all_of(indices, is_alike) : !is_live(items.whole))
      throw;
    return gather(decltype(op[0])(stacked(op, items, indices)), reshape(op[1], Shape{}), axes(0));
  }
}

/// Puts the rows of an input into a list.
void scatter_rows(const auto& op, ItemList& items, const std::vector<Index>& indices, int input) {
  op.expect(op.extent(input, 0) == std::ssize(indices), "there are ", indices.size(), " indices for ",
            op.extent(input, 0), " rows");
  if (items.turn) throw WritesCannotWait{};
  const bool is_whole = !is_live(items.first_written()) && indices == every_index(op, items);
  if (indices.empty()) items.item_shape = merged(items.item_shape, without_first(op.shape(input)));
  if (is_whole) items.whole = op[input];
  for (Index row = 0; !is_whole && row < std::ssize(indices); ++row)
    items.put(indices[static_cast<std::size_t>(row)], sliced_along(op[input], 0, row), op.expansion.budget());
}

/// Writes the third input at the second.
inline void write_item(const NodeDefUse& op, ItemList& items) {
  if (!items.turn) return items.put(op.scalar(1), op[2], op.expansion.budget());
  if (items.may_grow) throw WritesCannotWait{};
  op.expect_no_open_loop(items.turn->open_loops);
  items.pending.emplace_back(op[1], op[2]);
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
  add<"TensorArrayReadV3 TensorListGetItem">(table, [](auto& op) { return read_item(op); });
  add<"TensorArrayGatherV3 TensorListGather">(
      table, [](auto& op) { return stacked(op, ItemList::of(op, 0), op.integers(1)); });
  add<"TensorArrayScatterV3">(table, [](auto& op) {
    op.expect_no_open_loop();
    scatter_rows(op, ItemList::of(op, 0), op.integers(1), 2);
    return op[0];
  });
  add<"TensorArrayWriteV3">(table, [](auto& op) {
    if (!ItemList::of(op, 0).turn) op.expect_no_open_loop();
    write_item(op, ItemList::of(op, 0));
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
    ItemList items = ItemList::of(op, 0);
    items.may_grow = op.flag("resize_if_index_out_of_bounds");
    write_item(op, items);
    return items.to_value(op);
  });
  add<"TensorListPushBack">(table, [](auto& op) {
    ItemList items = ItemList::of(op, 0);
    if (items.turn) throw WritesCannotWait{};
    items.may_grow = true;
    items.put(items.size(), op[1], op.expansion.budget());
    return items.to_value(op);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
