#pragma once

#include <algorithm>
#include <bit>

#include <weft/cpu/loops/copy.hpp>
#include <weft/cpu/loops/sweep.hpp>
#include <weft/cpu/schedule/memory_plan.hpp>

// What runs. A Program holds no addresses: each run brings a table of *bases*, the addresses of its arrays
// and of its scratch memory. A group that follows a matrix product or a convolution may run as its
// *epilogue*, on each part of the result while that is still in cache.
namespace weft::detail::inline WEFT_ISA {

/// Tasks in their order, with places for their temporaries: a plan that is ready to run, as often as wanted,
/// on any arrays that are laid out, and overlap, as the first did.
class Program {
 public:
  Program() = default;

  /// Unless it `joins`, each task runs alone and to its end.
  WEFT_SHARED Program(const Tasks& made, bool joins, bool reuses_memory, Arena& arena)
      : storages_(made.storages), groups_(Grouping(made, joins, arena).groups()) {
    Items<Sweep> sweeps = arena.reserve<Sweep>(groups_.size());
    epilogue_rows_ = arena.reserve<Index>(groups_.size());
    for (int index = 0; index < groups_.size(); ++index) sweeps.push(cut_into_blocks(index));
    for (int index = 0; index < groups_.size(); ++index)
      epilogue_rows_.push(joins ? attach_epilogue(index) : 0);
    temporary_bytes_ = MemoryPlan(storages_, groups_, reuses_memory, arena).bytes();
    sweeps_ = arena.take<SweepRunner>(groups_.size());
    for (int index = 0; index < groups_.size(); ++index) {
      if (groups_[index].members[0]->array_op != nullptr) continue;
      list_nests(groups_[index], sweeps[index], arena);
      sweeps_[index] = SweepRunner(sweeps[index], arena);
    }
  }

  Index temporary_bytes() const { return temporary_bytes_; }
  Items<Group> groups() const { return groups_; }
  const Storage& storage(const Use& use) const { return storages_[use.storage]; }
  const SweepRunner& sweep(int group) const { return sweeps_[group]; }
  bool has_epilogue(int group) const { return epilogue_rows_[group] > 0; }

  WEFT_SHARED Origin origin_of(const Use& use) const {
    if (use.storage < 0) return {use.storage == Use::of_positions ? counting_base : zeros_base};
    return {storage(use).origin.base, storage(use).origin.offset + use.offset};
  }

  /// Completes a run's table of addresses, whose arrays' entries the caller fills in.
  WEFT_SHARED static void add_own_bases(std::byte** bases, std::byte* temporaries) {
    alignas(8) static constexpr std::byte zeros[8]{};
    bases[temporaries_base] = temporaries;
    bases[zeros_base] = const_cast<std::byte*>(zeros);
    bases[counting_base] = std::bit_cast<std::byte*>(counting_address);
  }

  void run(std::byte* const* bases) const {
    for (int index = 0; index < groups_.size();) index = run_group(index, bases);
  }

  /// Returns the next group to run.
  WEFT_SHARED int run_group(int index, std::byte* const* bases) const {
    const Task& task = *groups_[index].members[0];
    if (task.array_op == nullptr) {
      sweeps_[index].run(bases);
      return index + 1;
    }
    for (int i = 0; i < task.uses.size(); ++i) task.arrays[i].data = origin_of(task.uses[i]).resolve(bases);
    if (task.components != nullptr) {
      task.components->run(*task.components, task.arrays);
      return index + 1;
    }
    if (task.adds) {
      const Strided& total = task.arrays.back();
      if (const Strided& so_far = task.arrays.end()[-2]; so_far.data != total.data) copy_array(total, so_far);
      task.array_op->add_to(*task.op, task.attributes, {task.arrays.begin(), task.arrays.end() - 2}, total,
                            {});
      return index + 1;
    }
    const Follower follower{sweeps_.begin() + index + 1, bases, epilogue_rows_[index]};
    const bool is_followed = follower.row_elements > 0;
    const Epilogue done = is_followed ? Epilogue{Follower::run, &follower} : Epilogue{};
    const ProductCall call = call_of(task);
    if (task.packed.data != nullptr) {
      task.array_op->packing->run(call, task.packed, done);
    } else {
      task.array_op->run(*task.op, call.attributes, call.in, call.result, done);
    }
    return index + (is_followed ? 2 : 1);
  }

 private:
  static constexpr Index block_target_bytes = 32 * Index{1024};

  /// A sweep as the epilogue of an array op.
  struct Follower {
    const SweepRunner* sweep;
    std::byte* const* bases;
    Index row_elements;  // of the op's result

    static void run(const void* context, Index begin, Index end) {
      const auto& self = *static_cast<const Follower*>(context);
      self.sweep->run_part(self.bases, begin / self.row_elements, end / self.row_elements);
    }
  };

  /// Chooses a group's block, and keeps a temporary that only the group uses to one block's worth.
  WEFT_SHARED Sweep cut_into_blocks(int index) {
    const Group& group = groups_[index];
    const bool blocked = group.members.size() > 1;
    Index row_bytes = 0;
    for_each_use(group, [&](const Task& task, int use, Storage& storage) {
      if (blocked && storage.last_group != index)
        row_bytes += std::abs(Grouping::row_step(task, use, group.rows));
      if (!task.uses[use].writes) --storage.readers;
      storage.last_group = index;
    });
    Sweep sweep{{}, {}, group.rows, group.rows, 0};
    if (!blocked) return sweep;
    sweep.block_rows = std::clamp(block_target_bytes / greater(row_bytes, 1), Index{1}, group.rows);
    if (sweep.block_rows > simd::lanes / 2)
      sweep.block_rows = (sweep.block_rows + simd::lanes / 2) / simd::lanes * simd::lanes;
    for_each_use(group, [&](const Task& task, int use, Storage& storage) {
      const Index step = Grouping::row_step(task, use, group.rows);
      if (!task.uses[use].writes || !storage.is_temporary() || storage.readers > 0 || step == 0) return;
      storage.origin = {Origin::in_block, sweep.block_bytes};
      sweep.block_bytes += round_up(step * sweep.block_rows, alignment);
    });
    return sweep;
  }

  /// If the next group can run on each part of an op's result as it is made: the elements of that result in
  /// each of the group's rows. Otherwise 0.
  WEFT_SHARED Index attach_epilogue(int index) {
    const Task& op = *groups_[index].members[0];
    if (op.array_op == nullptr || op.array_op->grain == nullptr || index + 1 == groups_.size()) return 0;
    const Group& next = groups_[index + 1];
    const Strided& result = op.arrays.back();
    const Index row = element_count(result.shape) / next.rows;
    if (next.members[0]->array_op != nullptr || row * next.rows != element_count(result.shape) ||
        op.array_op->grain(op.attributes, result.shape) % row != 0) {
      return 0;
    }
    const Items<Use> operands{op.uses.begin(), op.uses.size() - 1};
    bool fits = true;
    for (const Use& use : operands) fits = fits && (use.storage < 0 || storage(use).overwritten_as < 0);
    bool reads_result = false;
    for_each_use(next, [&](const Task& task, int use, const Storage& /*storage*/) {
      const Stream& stream = task.nest.streams[use];
      fits = fits && !task.waits_for_all && (stream.access != Access::reduce || stream.stride[0] != 0);
      if (task.uses[use].storage != op.uses.back().storage) return;
      const Index row_bytes = row * result.element_size();
      const ByteRange touched = Grouping::first_row(task, use, next.rows, 0);
      reads_result = true;
      fits = fits && Grouping::row_step(task, use, next.rows) == row_bytes && touched.begin >= 0 &&
             touched.end <= row_bytes;
    });
    if (!fits || !reads_result) return 0;
    for (const Use& use : operands) {
      if (use.storage < 0 || storage(use).last_group > index + 1) continue;
      storages_[use.storage].last_group = index + 1;
      storages_[use.storage].is_in_use_meanwhile = true;
    }
    return row;
  }

  WEFT_SHARED void list_nests(const Group& group, Sweep& sweep, Arena& arena) const {
    const Items<Task*> members = group.members;
    int use_count = 0;
    for (const Task* task : members) use_count += task->uses.size();
    Items<Nest> nests = arena.reserve<Nest>(members.size());
    Items<Origin> origins = arena.reserve<Origin>(use_count);
    for (const Task* task : members) {
      nests.push(task->nest);
      for (const Use& use : task->uses) origins.push(origin_of(use));
    }
    sweep.nests = nests;
    sweep.origins = origins;
  }

  template <class Visit>
  void for_each_use(const Group& group, Visit visit) const {
    for (const Task* task : group.members) {
      for (int use = 0; use < task->uses.size(); ++use) {
        if (task->uses[use].storage >= 0) visit(*task, use, storages_[task->uses[use].storage]);
      }
    }
  }

  Items<Storage> storages_;
  Items<Group> groups_;
  Items<SweepRunner> sweeps_;   // by group
  Items<Index> epilogue_rows_;  // by group: what `attach_epilogue` gave
  Index temporary_bytes_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
