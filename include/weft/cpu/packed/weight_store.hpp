#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include <weft/core/seal.hpp>
#include <weft/cpu/packed/packing.hpp>
#include <weft/cpu/schedule/tasks.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Lets the programs of one Session share their packed weights, each of which lasts as long as one needs it.
/// One that stands in for its original lasts as long as that, and serves other Sessions too.
class WeightStore {
 public:
  /// A task whose op has a WeightPacking, and whose weights lie in a constant tensor.
  struct Candidate {
    Task* task;
    const Tensor* original;
    bool has_other_readers;
  };

  /// Its holder must keep the original too, since that is known by its address.
  using Share = std::shared_ptr<std::byte>;

  /// Has the tasks run on packed weights where that pays. New ones lie in one block, in the order of the
  /// tasks, so that a run reads on from one into the next. `words` hold the tasks' attributes.
  WEFT_SHARED std::vector<Share> pack(std::span<const Candidate> candidates, Items<const Index> words) {
    std::erase_if(packed_, [](const auto& entry) { return entry.second.expired(); });
    struct Wanted {
      const Candidate& candidate;
      PackedForm form;
      Known::iterator known;
    };
    std::vector<Wanted> wanted;
    std::vector<Share> shares;
    Index new_bytes = 0;
    for (const Candidate& candidate : candidates) {
      const auto& [task, original, has_other_readers] = candidate;
      Seal* const seal = Seal::of(*original);
      const bool is_second_copy = Seal::is_large(*original) && (seal == nullptr || has_other_readers);
      const PackedForm form = task->array_op->packing->form(call_of(*task), is_second_copy);
      if (form.order == PackedOrder::none) continue;
      const auto [known, is_new] = packed_.try_emplace(key_of(*task, form));
      shares.push_back(is_new && seal != nullptr ? seal->find(known->first) : known->second.lock());
      if (shares.back()) known->second = shares.back();
      if (is_new && !shares.back()) new_bytes += round_up(form.bytes, alignment);
      wanted.push_back({candidate, form, known});
    }
    NewWeights made(new_bytes, words);
    for (std::size_t i = 0; const auto& [candidate, form, known] : wanted) {
      Share& share = shares[i++];
      if (!share) share = known->second.lock();
      if (!share) known->second = share = made.pack(candidate, form, known->first);
    }
    for (std::size_t i = 0; i < wanted.size(); ++i)
      wanted[i].candidate.task->packed = {wanted[i].form.order, shares[i].get()};
    return shares;
  }

 private:
  using Known = std::map<Seal::Key, std::weak_ptr<std::byte>>;

  /// Fills one block.
  class NewWeights {
   public:
    WEFT_SHARED NewWeights(Index bytes, Items<const Index> words) : words_(words) {
      if (bytes == 0) return;
      block_ = std::make_shared<Block>(Block{allocate_in_huge_pages(bytes), {words.begin(), words.end()}});
      next_ = block_->bytes.get();
    }

    WEFT_SHARED Share pack(const Candidate& candidate, const PackedForm& form, const Seal::Key& key) {
      const Task& task = *candidate.task;
      const PackedWeights packed{form.order, std::exchange(next_, next_ + round_up(form.bytes, alignment))};
      const auto make = [&] {
        task.array_op->packing->pack(call_of(task), packed);
        // Not an alias of the block, which may outlive these weights' original.
        Seal::Copy copy{Share(packed.data, [held = block_](std::byte* /*weights*/) {}), {}};
        if (form.is_reversible && shows_all_once(task.arrays[1], *candidate.original))
          copy.restore = restorer(task, form, packed.data);
        return copy;
      };
      Seal* const seal = Seal::of(*candidate.original);
      return seal != nullptr ? seal->copy(*candidate.original, key, make) : make().bytes;
    }

   private:
    struct Block {
      AlignedBytes bytes;
      std::vector<Index> words;
    };

    WEFT_SHARED static bool shows_all_once(const Strided& view, const Tensor& whole) {
      for (int axis = 0; axis < view.shape.size(); ++axis) {
        if (view.shape[axis] > 1 && view.strides[axis] <= 0) return false;
      }
      return element_count(view.shape) == whole.size();
    }

    /// It outlives the task.
    WEFT_SHARED std::function<void()> restorer(const Task& task, PackedForm form,
                                               const std::byte* packed) const {
      return [unpack = task.array_op->packing->unpack, form, packed,
              attributes = block_->words.data() + (task.attributes - words_.begin()),
              arrays = std::vector<Strided>(task.arrays.begin(), task.arrays.end())] {
        unpack({attributes, {arrays.data(), arrays.size() - 1}, arrays.back()}, form, packed);
      };
    }

    Items<const Index> words_;
    std::shared_ptr<Block> block_;
    std::byte* next_ = nullptr;
  };

  WEFT_SHARED static Seal::Key key_of(const Task& task, const PackedForm& form) {
    const Strided& weights = task.arrays[1];
    // With the code's address, since the order differs between instruction sets.
    Seal::Key key(4 + 2 * static_cast<std::size_t>(weights.shape.size()));
    const Index first[]{address_of(weights.data), static_cast<Index>(form.order), form.reading,
                        address_of(reinterpret_cast<const std::byte*>(task.array_op->packing))};
    std::ranges::copy(weights.strides,
                      std::ranges::copy(weights.shape, std::ranges::copy(first, key.begin()).out).out);
    return key;
  }

  Known packed_;
};

}  // namespace weft::detail::inline WEFT_ISA
