#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include <weft/cpu/huge_pages.hpp>
#include <weft/cpu/packed/packing.hpp>
#include <weft/cpu/schedule/tasks.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Lets the programs of one Session share their packed weights, each of which lasts as long as one needs it.
class WeightStore {
 public:
  /// A task whose op has a WeightPacking, and whose weights never change and have their address.
  struct Candidate {
    Task* task;
    bool is_copy;
  };

  /// Its holder must keep the original weights too, since they are known by their address.
  using Share = std::shared_ptr<std::byte>;

  /// Has the tasks run on packed weights where that pays. New ones lie in one block, in the order of the
  /// tasks, so that a run reads on from one into the next.
  WEFT_SHARED std::vector<Share> pack(std::span<const Candidate> candidates) {
    std::erase_if(packed_, [](const auto& entry) { return entry.second.expired(); });
    struct Wanted {
      Task* task;
      PackedForm form;
      std::weak_ptr<std::byte>* known;
    };
    std::vector<Wanted> wanted;
    Index new_bytes = 0;
    for (const auto& [task, is_copy] : candidates) {
      const PackedForm form = task->array_op->packing->form(call_of(*task), is_copy);
      if (form.order == PackedOrder::none) continue;
      const auto [entry, is_new] = packed_.try_emplace(key_of(task->arrays[1], form));
      if (is_new) new_bytes += round_up(form.bytes, alignment);
      wanted.push_back({task, form, &entry->second});
    }
    const Share block = new_bytes == 0 ? nullptr : Share(allocate_in_huge_pages(new_bytes));
    std::byte* next = block.get();
    std::vector<Share> shares;
    for (const auto& [task, form, known] : wanted) {
      Share& share = shares.emplace_back(known->lock());
      if (share == nullptr) {
        // Not an alias of the block, which may outlive these weights' original.
        share = Share(next, [held = block](std::byte* /*weights*/) {});
        task->array_op->packing->pack(call_of(*task), {form.order, next});
        next += round_up(form.bytes, alignment);
        *known = share;
      }
    }
    for (std::size_t i = 0; i < wanted.size(); ++i)
      wanted[i].task->packed = {wanted[i].form.order, shares[i].get()};
    return shares;
  }

 private:
  using Key = std::array<Index, 4 + 2 * max_rank>;

  WEFT_SHARED static Key key_of(const Strided& weights, const PackedForm& form) {
    Key key{address_of(weights.data), static_cast<Index>(form.order), form.reading, weights.shape.size()};
    std::ranges::copy(weights.strides, std::ranges::copy(weights.shape, key.begin() + 4).out);
    return key;
  }

  std::map<Key, std::weak_ptr<std::byte>> packed_;
};

}  // namespace weft::detail::inline WEFT_ISA
