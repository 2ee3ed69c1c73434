#pragma once

#include <algorithm>
#include <utility>

#include <weft/cpu/schedule/grouping.hpp>
#include <weft/plan/memory.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Gives each whole temporary an offset, group by group: that of an operand which it can be written over, or
/// else the lowest that is free while it lives.
class MemoryPlan {
 public:
  /// Unless it `reuses`, each has memory of its own.
  WEFT_SHARED MemoryPlan(Items<Storage> storages, Items<Group> groups, bool reuses, Arena& arena)
      : storages_(storages), offsets_(storages.size(), arena) {
    const Items<int> first_dying = arena.take<int>(groups.size());
    const Items<int> next_dying = arena.take<int>(storages.size());
    std::fill_n(first_dying.begin(), groups.size(), -1);
    for (int index = 0; index < groups.size(); ++index) {
      const bool alone = reuses && groups[index].members.size() == 1;
      for (const Task* task : groups[index].members) {
        for (int use = 0; use < task->uses.size(); ++use) {
          if (!task->uses[use].writes || !is_whole_temporary(task->uses[use])) continue;
          const int made = task->uses[use].storage;
          if (!alone || !take_over_operand(*task, use, index))
            storages_[made].origin.offset = offsets_.take(storages_[made].bytes);
          next_dying[made] = std::exchange(first_dying[storages_[made].last_group], made);
        }
      }
      for (int dead = first_dying[index]; reuses && dead >= 0; dead = next_dying[dead]) {
        if (!storages_[dead].is_taken_over)
          offsets_.release(storages_[dead].origin.offset, storages_[dead].bytes);
      }
    }
  }

  Index bytes() const { return offsets_.bytes(); }

 private:
  bool is_whole_temporary(const Use& use) const {
    return use.storage >= 0 && storages_[use.storage].origin.base == temporaries_base;
  }

  WEFT_SHARED bool take_over_operand(const Task& task, int written, int group) {
    constexpr int most_searched = 256;  // which keeps the time linear
    if (task.array_op != nullptr ? !task.adds : task.uses.size() > most_searched) return false;
    Storage& result = storages_[task.uses[written].storage];
    for (const Use& use : task.uses) {
      if (use.writes || !is_whole_temporary(use)) continue;
      Storage& operand = storages_[use.storage];
      const bool is_spent =
          operand.last_group == group && !operand.is_in_use_meanwhile && !operand.is_taken_over;
      if (!is_spent || operand.bytes != result.bytes || !may_write_over(task, written, use.storage)) continue;
      operand.is_taken_over = true;
      result.origin.offset = operand.origin.offset;
      return true;
    }
    return false;
  }

  WEFT_SHARED static bool may_write_over(const Task& task, int written, int storage) {
    for (int use = 0; use < task.uses.size(); ++use) {
      if (task.uses[use].storage == storage && !reads_in_step(task, use, written)) return false;
    }
    return true;
  }

  /// Whether a task is done with each element of an operand when it writes the result's at the same offset.
  WEFT_SHARED static bool reads_in_step(const Task& task, int use, int written) {
    if (task.uses[use].offset != 0) return false;
    if (task.array_op != nullptr)
      return use + 1 == written && is_row_major(task.arrays[use].shape, task.arrays[use].strides);
    const Stream& read = task.nest.streams[use];
    const Stream& store = task.nest.streams[written];
    return read.access == Access::read && store.access == Access::store &&
           read.element_size == store.element_size &&
           std::equal(read.stride, read.stride + task.nest.rank(), store.stride);
  }

  Items<Storage> storages_;
  OffsetAllocator offsets_;
};

}  // namespace weft::detail::inline WEFT_ISA
