#pragma once

#include <map>

#include <weft/cpu/schedule/program.hpp>
#include <weft/explain/explanation.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The bytes that one use of a task touches. A broadcast element counts once.
WEFT_SHARED inline Index bytes_touched(const Task& task, int use) {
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
  const bool is_looked_up = use == 0 && task.op != nullptr && task.op->shape_like < 0 &&
                            task.uses.size() > 2 && task.op->role(1) == Role::index;
  return (is_looked_up ? lesser(count, element_count(task.arrays.back().shape)) : count) *
         array.element_size();
}

/// Sets the bytes of a pass that consists of some groups. `is_number(storage)` tells what to leave out.
void count_traffic(const Program& program, Range groups, Pass& pass, const auto& is_number) {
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
        Traffic& so_far = traffic[&program.storage(use)];
        (use.writes ? so_far.written : so_far.read) += bytes_touched(*task, at);
      }
    }
  }
  for (const auto& [storage, bytes] : traffic) {
    if (storage->origin.base == Origin::in_block || is_number(*storage)) continue;
    const Index written = lesser(bytes.written, storage->bytes);
    if (written == 0) pass.bytes_read += lesser(bytes.read, storage->bytes);
    pass.bytes_written += written;
    if (storage->is_temporary()) pass.temporary_bytes += written;
  }
  for (int index = groups.first; index < groups.end(); ++index)
    pass.block_bytes += program.sweep(index).block_bytes();
}

}  // namespace weft::detail::inline WEFT_ISA
