#pragma once

#include <array>

#include <weft/cpu/calls/product_calls.hpp>
#include <weft/cpu/calls/stage_calls.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A Program of interpreted stages as one list of bound calls. A small stage, copy, product or concatenation
/// is spelt out, and any other group is one call back into the Program. Which is which depends on sizes
/// alone.
class BoundProgram {
 public:
  /// `bases` is the table of addresses for all runs.
  WEFT_SHARED BoundProgram(const Program& program, std::span<std::byte* const> bases)
      : program_(program), bases_(bases.data()), calls_(bases.size()) {
    const Items<Group> groups = program.groups();
    for (int index = 0; index < groups.size(); ++index) {
      const Task& task = *groups[index].members[0];
      first_groups_.push_back(index);
      first_calls_.push_back(calls_.size());
      if (groups[index].members.size() == 1 &&
          (task.array_op != nullptr ? add_array_op(task) : add_nest(task)))
        continue;
      calls_.add({run_group, index, {}, this});
      unbound_tasks_.push_back(groups[index].members[0]);
      leave(groups[index]);
      if (program.has_epilogue(index)) leave(groups[++index]);
    }
    first_calls_.push_back(calls_.size());
    for (std::size_t base = 0; base < bases.size(); ++base) follow_base(base);
  }

  BoundProgram(const BoundProgram&) = delete;
  BoundProgram& operator=(const BoundProgram&) = delete;
  ~BoundProgram() = default;

  const Program& program() const { return program_; }

  /// That of the tasks that are left to the Program, component stages aside.
  Index unbound_work() const { return unbound_work_; }

  /// The first task of each group that is left to the Program.
  const std::vector<Task*>& unbound_tasks() const { return unbound_tasks_; }

  /// For whenever an entry of `bases` has changed.
  void follow_base(std::size_t base) { calls_.set_base(base, bases_[base]); }

  WEFT_INLINE void run() const { calls_.run(); }

  /// For each part that runs by itself, the group at which it starts.
  const std::vector<int>& pass_starts() const { return first_groups_; }
  void run_pass(int pass) const { calls_.run(first_calls_.begin()[pass], first_calls_.begin()[pass + 1]); }

 private:
  WEFT_SHARED static void run_group(const BoundCall& call) {
    const auto& self = *static_cast<const BoundProgram*>(call.context);
    self.program_.run_group(static_cast<int>(call.count), self.bases_);
  }

  void leave(const Group& group) {
    for (const Task* task : group.members) unbound_work_ += task->components == nullptr ? task->work : 0;
  }

  WEFT_SHARED Place place_of(const Use& use) const { return {program_.origin_of(use)}; }

  WEFT_SHARED bool add_nest(const Task& task) {
    const NestRows rows{task.nest};
    const TiledStage* stage = TiledStage::behind(task.nest.code);
    if (stage != nullptr && StageCalls::suits(*stage, rows)) {
      const StageCalls added(calls_, program_, task, *stage);
      return true;
    }
    if (!is_copy(task.nest) || !rows.are_few()) return false;
    add_copy(calls_, rows, place_of(task.uses[1]), place_of(task.uses[0]));
    return true;
  }

  WEFT_SHARED bool add_array_op(const Task& task) {
    if (task.components != nullptr || task.adds) return false;
    if (task.op->id == id_of<Concat>) return add_concat(task);
    const DType dtype = task.arrays.back().dtype;
    return dtype == DType::float32
               ? ProductCalls<float>::add(calls_, program_, task)
               : dtype == DType::float64 && ProductCalls<double>::add(calls_, program_, task);
  }

  WEFT_SHARED bool add_concat(const Task& task) {
    const Strided& result = task.arrays.back();
    const int axis = decode<Axes>(task.attributes).only(Concat::name, result.shape.size());
    for (const bool adds : {false, true}) {
      Place to = place_of(task.uses.back());
      for (int i = 0; i + 1 < task.arrays.size(); ++i) {
        const Strided& part = task.arrays[i];
        if (element_count(part.shape) == 0) continue;
        std::array<Stream, 2> streams;
        const Nest nest = copy_nest(streams, {nullptr, result.dtype, part.shape, result.strides}, part);
        if (!NestRows{nest}.are_few()) return false;
        if (adds) add_copy(calls_, {nest}, to, place_of(task.uses[i]));
        to = to.after(part.shape[axis] * result.strides[axis] * result.element_size());
      }
    }
    return true;
  }

  Program program_;
  std::byte* const* bases_;
  CallList calls_;
  std::vector<int> first_groups_;
  std::vector<std::size_t> first_calls_;
  std::vector<Task*> unbound_tasks_;
  Index unbound_work_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA
