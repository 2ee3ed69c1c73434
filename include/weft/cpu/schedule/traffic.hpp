#pragma once

#include <map>

#include <weft/cpu/schedule/program.hpp>
#include <weft/explain/explanation.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The bytes that one use of a task spans. A broadcast element counts once.
WEFT_SHARED inline Index bytes_in_reach(const Task& task, int use) {
  if (task.array_op == nullptr) {
    const Stream& stream = task.nest.streams[use];
    Index bytes = stream.element_size;
    for (int axis = 0; axis < task.nest.rank(); ++axis)
      bytes *= stream.stride[axis] != 0 ? task.nest.extent[axis] : 1;
    return bytes;
  }
  const Strided& array = task.arrays[use];
  Index count = 1;
  for (int axis = 0; axis < array.shape.size(); ++axis)
    count *= array.strides[axis] != 0 ? array.shape[axis] : 1;
  return count * array.element_size();
}

/// The same, but an op that looks elements up, or changes some in place, touches only those.
WEFT_SHARED inline Index bytes_touched(const Program& program, const Task& task, int use) {
  const Index all = bytes_in_reach(task, use);
  if (task.op == nullptr || task.uses.size() < 3) return all;
  const int result = task.uses.size() - 1;
  if (task.adds || task.op->meaning == Meaning::overwrites) {
    const Origin before = program.origin_of(task.uses[result - 1]),
                 after = program.origin_of(task.uses[result]);
    const bool is_in_place =
        (before.base == after.base && before.offset == after.offset) ||
        (task.uses[result - 1].storage >= 0 &&
         program.storage(task.uses[result - 1]).overwritten_as == task.uses[result].storage);
    if (use < result - 1 || !is_in_place || task.op->flow == Flow::mixes) return all;
    return lesser(all, element_count(task.arrays[0].shape) * task.arrays[result].element_size());
  }
  const bool looks_up = task.op->role(1) == Role::index && task.op->shape_like < 0;
  return use == 0 && looks_up ? lesser(all, bytes_in_reach(task, result)) : all;
}

/// Sets the bytes of a pass that consists of some groups. `counted_as(storage)` gives the first storage that
/// is the same array, or null for a plain number.
void count_traffic(const Program& program, Range groups, Pass& pass, const auto& counted_as) {
  struct Traffic {
    Index read = 0;
    Index written = 0;
  };
  std::map<const Storage*, Traffic> traffic;
  for (const Group& group : program.groups()[groups]) {
    for (const Task* task : group.members) {
      for (int at = 0; at < task->uses.size(); ++at) {
        const Use& use = task->uses[at];
        if (use.storage < 0) continue;
        Traffic& so_far = traffic[counted_as(program.storage(use))];
        (use.writes ? so_far.written : so_far.read) += bytes_touched(program, *task, at);
      }
    }
  }
  for (const auto& [storage, bytes] : traffic) {
    if (storage == nullptr || storage->origin.base == Origin::in_block) continue;
    const Index written = lesser(bytes.written, storage->bytes);
    if (written == 0) pass.bytes_read += lesser(bytes.read, storage->bytes);
    pass.bytes_written += written;
    if (storage->is_temporary()) pass.temporary_bytes += written;
  }
  for (int index = groups.first; index < groups.end(); ++index)
    pass.block_bytes += program.sweep(index).block_bytes();
}

}  // namespace weft::detail::inline WEFT_ISA
