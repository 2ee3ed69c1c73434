#pragma once

#include <array>
#include <memory>
#include <vector>

#include <weft/convert/tensorflow/call.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// One state of a list of tensors. A loop leaves a state behind at every step, so they share unchanged
/// chunks.
class ItemList {
 public:
  /// So many items, none of them written.
  explicit ItemList(Index count = 0) { grow(count); }

  /// The list that an input stands for.
  ItemList(const Call& op, int input) {
    const auto found = op.expansion.lists.find(op[input].node());
    Call::expect(found != op.expansion.lists.end(), "input ", input, " is not a list of tensors");
    *this = *static_cast<const ItemList*>(found->second.get());
  }

  /// A new node that stands for this state.
  Value to_value(const Call& op) const {
    op.expansion.budget().take(chunks_.size() * sizeof(chunks_[0]) + sizeof(Chunk));
    const Value list = op.done();
    op.expansion.lists[list.node()] = std::make_shared<ItemList>(*this);
    return list;
  }

  Index size() const { return size_; }

  /// The first item that is written, or else an empty Value.
  Value first_written() const { return first_written_ < size_ ? (*this)[first_written_] : Value(); }

  /// Empty if it is not written.
  Value operator[](Index index) const {
    const auto& chunk = chunks_[chunk_of(index)];
    return chunk ? (*chunk)[static_cast<std::size_t>(index % chunk_size)] : Value();
  }

  void put(Index index, Value item, bool may_grow) {
    if (may_grow && index >= size_) grow(Call::bounded(index) + 1);
    auto& chunk = chunks_[chunk_of(index)];
    chunk = chunk ? std::make_shared<Chunk>(*chunk) : std::make_shared<Chunk>();
    (*chunk)[static_cast<std::size_t>(index % chunk_size)] = item;
    first_written_ = lesser(first_written_, index);
  }

 private:
  static constexpr Index chunk_size = 64;
  static constexpr Index most_items = 1 << 20;
  using Chunk = std::array<Value, chunk_size>;

  void grow(Index count) {
    Call::expect(count >= 0 && count <= most_items, "a list cannot have ", count, " items");
    chunks_.resize(static_cast<std::size_t>(ceil_div(count, chunk_size)));
    size_ = count;
  }

  std::size_t chunk_of(Index index) const {
    Call::expect(index >= 0 && index < size_, "index ", index, " is out of range for a list of ", size_);
    return static_cast<std::size_t>(index / chunk_size);
  }

  std::vector<std::shared_ptr<Chunk>> chunks_;
  Index size_ = 0;
  Index first_written_ = most_items;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
