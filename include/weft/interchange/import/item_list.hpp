#pragma once

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/graph/deferred.hpp>

namespace weft::detail::inline WEFT_ISA::importing {

/// One state of a list of tensors. A loop leaves a state behind at every step, so the items are in a tree, of
/// which a write copies one path.
class ItemList {
 public:
  std::optional<Shape> item_shape;  // as far as it was declared
  bool may_grow;
  Value whole{};  // if it is not empty, its rows stand for the items that are not written

  /// What a loop's turn does to a list that it was handed. See tensorflow/import/loop_ops.hpp.
  struct Turn {
    std::size_t open_loops;
    bool has_read = false;
  };
  std::shared_ptr<Turn> turn{};
  std::vector<std::pair<Value, Value>> pending{};  // the turn's writes: an index and an item each

  /// So many items, none of them written.
  ItemList(Index count, const std::optional<Shape>& declared, bool grows = false)
      : item_shape(declared), may_grow(grows) {
    grow(count);
  }

  /// The list that a node stands for, which must be one.
  static ItemList& at(const Expansion& expansion, Value list) {
    return *static_cast<ItemList*>(expansion.lists.at(list.node()).get());
  }

  /// The list that an input stands for.
  static ItemList& of(const auto& op, int input) {
    op.expect(op.expansion.lists.contains(op[input].node()), "input ", input, " is not a list of tensors");
    return at(op.expansion, op[input]);
  }

  /// A new node that stands for a copy of this state.
  Value to_value(const auto& op) const {
    const Value list = op.number(DType::boolean, true);
    op.expansion.lists[list.node()] = std::make_shared<ItemList>(*this);
    return list;
  }

  Index size() const { return size_; }

  /// The first item that is written, or else an empty Value.
  Value first_written() const { return first_written_ < size_ ? (*this)[first_written_] : Value(); }

  /// Empty if it is not written.
  Value operator[](Index index) const {
    expect_within(index);
    const Branch* branch = root_.get();
    for (; branch != nullptr && index > 0; index = (index - 1) / fan_out)
      branch = branch->children[child_for(index)].get();
    return branch != nullptr ? branch->item : Value();
  }

  void put(Index index, Value item, Budget& budget) {
    if (may_grow && index >= size_) grow(lesser(index, most_items) + 1);
    expect_within(index);
    first_written_ = lesser(first_written_, index);
    for (std::shared_ptr<Branch>* place = &root_;; index = (index - 1) / fan_out) {
      if (place->use_count() != 1) {  // it is absent, or another state has it too
        budget.take(sizeof(Branch));
        *place = *place ? std::make_shared<Branch>(**place) : std::make_shared<Branch>();
      }
      if (index == 0) {
        (*place)->item = item;
        return;
      }
      place = &(*place)->children[child_for(index)];
    }
  }

 private:
  static constexpr Index fan_out = 4;
  static constexpr Index most_items = 1 << 20;

  /// Holds item 0 of its part of the list, and deals the others to its children in turn.
  struct Branch {
    Value item;
    std::array<std::shared_ptr<Branch>, fan_out> children;
  };

  static void expect(bool holds, const auto&... otherwise) {
    if (!holds) fail<ValueError>(otherwise...);
  }

  static std::size_t child_for(Index index) { return static_cast<std::size_t>((index - 1) % fan_out); }

  void grow(Index count) {
    expect(count >= 0 && count <= most_items, "a list cannot have ", count, " items");
    size_ = count;
  }

  void expect_within(Index index) const {
    expect(index >= 0 && index < size_, "index ", index, " is out of range for a list of ", size_);
  }

  std::shared_ptr<Branch> root_;
  Index size_ = 0;
  Index first_written_ = most_items;
};

}  // namespace weft::detail::inline WEFT_ISA::importing
