#pragma once

#include <cstdlib>
#include <numeric>

#include <weft/cpu/schedule/tasks.hpp>

// The three stages of a softmax each go over all rows. Run one after another, they would each fetch the
// array from memory. But a row of one needs only the same row of the one before, so they form a *group*,
// which runs all three on a few rows before it takes the next few.
namespace weft::detail::inline WEFT_ISA {

/// Tasks that run as one sweep, or one array op.
struct Group {
  Items<Task*> members;
  Index rows = 1;
};

/// Orders tasks, and groups those that can hand results over a block of rows at a time.
class Grouping {
 public:
  WEFT_SHARED Grouping(const Tasks& made, bool joins, Arena& arena)
      : storages_(made.storages),
        tasks_(made.tasks),
        order_(arena.reserve<Task*>(tasks_.size())),
        groups_(arena.reserve<Group>(tasks_.size())) {
    while (order_.size() < tasks_.size()) {
      Task& first = next_task();
      Group& group = groups_.push({{order_.end(), 0}, first.array_op != nullptr ? 1 : first.nest.extent[0]});
      admit(group, first);
      if (!joins || first.array_op != nullptr || first.work < least_grouped_work) continue;
      for (Task* task = &first + 1; is_in_reach(first, task); ++task) {
        if (task->group >= 0 || task->array_op != nullptr || task->waits_for_all) continue;
        const Index rows = std::gcd(group.rows, task->nest.extent[0]);
        if (!may_join(group, *task, rows)) continue;
        group.rows = rows;
        admit(group, *task);
      }
      if (!first.nest.is_in_cache()) share_fetches(group);
    }
  }

  Items<Group> groups() const { return groups_; }

  static Index row_step(const Task& task, int use, Index rows) {
    return task.nest.streams[use].stride[0] * (task.nest.extent[0] / rows);
  }

  /// What the first row of a use touches, if its storage lies at `address`.
  WEFT_SHARED static ByteRange first_row(const Task& task, int use, Index rows, Index address) {
    const Stream& stream = task.nest.streams[use];
    const Index start = address + task.uses[use].offset;
    ByteRange range{start, start + stream.element_size};
    range.extend((task.nest.extent[0] / rows - 1) * stream.stride[0]);
    for (int axis = 1; axis < task.nest.rank(); ++axis)
      range.extend((task.nest.extent[axis] - 1) * stream.stride[axis]);
    return range;
  }

 private:
  // Less than this stays in the first-level cache anyway.
  static constexpr Index least_grouped_work = 4096;

  static constexpr Index lookahead = 64;  // tasks, which keeps the time linear

  WEFT_SHARED void admit(Group& group, Task& task) {
    task.group = groups_.size() - 1;
    order_.push(&task);
    ++group.members.count;
  }

  /// Memory should be busy all the time, so the members that read an array each prefetch a part of its next
  /// block, by how long they take. What a member writes is in cache already.
  WEFT_SHARED static void share_fetches(const Group& group) {
    constexpr Index cost_of_a_pass = 12;
    for (Task* task : group.members) {
      if (!task->nest.code.fetches_ahead) continue;
      for (int use = 0; use < task->uses.size(); ++use) {
        Index total = 0, begin = 0, end = 0;
        bool is_written = false;
        for (const Task* member : group.members) {
          bool reads = false;
          for (const Use& other : member->uses) {
            if (other.storage != task->uses[use].storage) continue;
            is_written = is_written || other.writes;
            reads = reads || other.offset == task->uses[use].offset;
          }
          if (member == task) begin = total;
          if (reads && member->nest.code.fetches_ahead) total += cost_of_a_pass + member->nest.cost;
          if (member == task) end = total;
        }
        const auto part = [&](Index cost) {
          return static_cast<int>(cost * FetchShare::whole / greater(total, 1));
        };
        task->nest.streams[use].fetches = {part(begin), is_written ? 0 : part(end) - part(begin)};
      }
    }
  }

  /// Nothing moves ahead of an addition to a total, which frees its term's memory for the next.
  bool is_in_reach(const Task& first, const Task* later) const {
    return later != tasks_.end() && later - &first < lookahead && !(later->sums_terms && later->group < 0);
  }

  // Small tasks go first, so that they do not hold back a later member of a large group.
  WEFT_SHARED Task& next_task() {
    while (tasks_[first_open_].group >= 0) ++first_open_;
    Task* best = &tasks_[first_open_];
    const Task& first = *best;
    for (Task* next = best; is_in_reach(first, next) && best->work >= least_grouped_work; ++next) {
      Task& task = *next;
      if (task.group < 0 && task.work < best->work && !task.waits_for_all && is_ready(task)) best = &task;
    }
    return *best;
  }

  /// Whether every task that must come first has a group.
  WEFT_SHARED bool is_ready(const Task& task) const {
    if (task.after >= first_open_) return false;
    for (const Use& use : task.uses) {
      if (use.storage < 0) continue;
      const Storage& storage = storages_[use.storage];
      if (!use.writes && storage.writer >= 0 && tasks_[storage.writer].group < 0) return false;
      if (use.writes && !storage.is_temporary() && awaits_readers(task, use.storage)) return false;
    }
    return true;
  }

  WEFT_SHARED bool awaits_readers(const Task& task, int written) const {
    for (const Task* earlier = &tasks_[first_open_]; earlier < &task; ++earlier) {
      if (earlier->group >= 0) continue;
      for (const Use& use : earlier->uses) {
        if (use.storage >= 0 && storages_[use.storage].overwritten_as == written) return true;
      }
    }
    return false;
  }

  WEFT_SHARED bool may_join(const Group& group, const Task& task, Index rows) const {
    if (rows == 1 || !is_ready(task)) return false;
    bool related = task.nest.extent[0] == group.rows;
    for (const Task* member : group.members) {
      for (int theirs = 0; theirs < member->uses.size(); ++theirs) {
        for (int mine = 0; mine < task.uses.size(); ++mine) {
          if (!conflict(member->uses[theirs], task.uses[mine])) continue;
          if (!rows_match(*member, theirs, task, mine, rows)) return false;
          related = true;
        }
      }
    }
    return related;
  }

  WEFT_SHARED bool conflict(const Use& earlier, const Use& later) const {
    if (earlier.storage < 0 || later.storage < 0) return false;
    if (earlier.writes) return earlier.storage == later.storage;
    return later.writes && storages_[earlier.storage].overwritten_as == later.storage;
  }

  /// Whether each row of one use touches only what the same row of the other does.
  WEFT_SHARED bool rows_match(const Task& a, int use_a, const Task& b, int use_b, Index rows) const {
    const Index step = row_step(a, use_a, rows);
    if (step != row_step(b, use_b, rows)) return false;
    const ByteRange first = first_row(a, use_a, rows, address_of(storages_[a.uses[use_a].storage].data));
    const ByteRange second = first_row(b, use_b, rows, address_of(storages_[b.uses[use_b].storage].data));
    return greater(first.end, second.end) - lesser(first.begin, second.begin) <= std::abs(step);
  }

  Items<Storage> storages_;
  Items<Task> tasks_;
  Items<Task*> order_;
  Items<Group> groups_;
  int first_open_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
