#pragma once

#include <algorithm>

#include <weft/cpu/nested/body_arguments.hpp>
#include <weft/cpu/nested/loop_task.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A RunLoop. Each state has two buffers, which its body reads and writes in turns, and a sum is added to
/// where it lies.
class LoopTask : public ComponentTask {
 public:
  WEFT_SHARED void prepare(const NestedStep& step, Arena& arena) {
    const BodyArguments body(step, arena);
    run = [](const ComponentTask& task, Items<const Strided> arrays) {
      static_cast<const LoopTask&>(task).run_all(arrays);
    };
    layout_ = body.layout;
    inputs_ = body.arguments.inputs.size();
    run_fixed_ = step.kernel.nested->run_fixed;
    results_ = arena.take<int>(body.outputs.size());
    std::ranges::fill(results_, -1);
    for (int at = count_result() + 1; const int position : step.positions) results_[position] = at++;
    if (run_fixed_ == nullptr) program_ = body.schedule(arena);
  }

 private:
  int count_result() const { return first_body_operand + inputs_; }
  static Index bytes_of(const Strided& array) { return element_count(array.shape) * array.element_size(); }

  WEFT_SHARED void run_all(Items<const Strided> arrays) const {
    const Scratch scratch;
    const Index length = arrays[0].shape[0];
    const Index limit = *arrays[1].as<Index>();
    const Index count = limit < 0 ? length : lesser(limit, length);
    const int total = inputs_ + results_.size();
    std::byte** bases = scratch->take<std::byte*>(first_array_base + total).data();
    const Items<Index> steps = scratch->take<Index>(total);
    const BodyArrays body{bases + first_array_base, steps.data()};
    const auto start = [&](int index, const Strided& array, bool moves) {
      const Index step = moves && count > 0 ? array.strides[0] * array.element_size() : 0;
      body.at[index] = array.data + (layout_.reversed ? (count - 1) * step : 0);
      steps[index] = layout_.reversed ? -step : step;
    };
    for (int slot = 0; slot < inputs_; ++slot)
      start(slot, readied_input(arrays, slot, *scratch), layout_.is_item(slot));
    for (int i = 0; i < results_.size(); ++i) {
      const bool is_state = i < layout_.states;
      const Strided& like = arrays[is_state ? first_body_operand + i : results_[i]];
      start(inputs_ + i, is_state ? scratch_array(*scratch, like.dtype, like.shape) : like,
            i >= layout_.carried());
    }
    const Index taken = *arrays[count_result()].as<Index>() =
        run_fixed_ != nullptr ? run_fixed_(body, count) : run_program(arrays, bases, body, count);
    for (int i = 0; i < results_.size(); ++i) {
      if (results_[i] < 0) continue;
      const Strided& result = arrays[results_[i]];
      if (i < layout_.states) std::copy_n(body.at[i], bytes_of(result), result.data);
      if (i >= layout_.carried() && taken < length)
        std::fill(result.data + bytes_of(result) / length * taken, result.data + bytes_of(result),
                  std::byte{});
    }
  }

  /// Where the body finds one of the loop's operands.
  WEFT_SHARED Strided readied_input(Items<const Strided> arrays, int slot, Arena& scratch) const {
    const Strided& given = arrays[first_body_operand + slot];
    if (slot >= layout_.carried()) return run_fixed_ != nullptr ? contiguous(given, scratch) : given;
    if (slot >= layout_.states) {
      clear_array(arrays[results_[slot]]);
      return arrays[results_[slot]];
    }
    const Strided state = scratch_array(scratch, given.dtype, given.shape);
    copy_array(state, given);
    return state;
  }

  WEFT_SHARED Index run_program(Items<const Strided> arrays, std::byte** bases, const BodyArrays& body,
                                Index count) const {
    const Scratch scratch;
    Program::add_own_bases(bases, scratch->take_bytes(program_.temporary_bytes()));
    const Index flags = layout_.goes_on < 0 ? 0 : bytes_of(arrays[first_body_operand + layout_.goes_on]);
    for (Index turn = 0; turn < count; ++turn) {
      if (layout_.goes_on >= 0 && std::none_of(body.at[layout_.goes_on], body.at[layout_.goes_on] + flags,
                                               [](std::byte flag) { return flag != std::byte{}; }))
        return turn;
      for (int i = layout_.carried(); turn > 0 && i < inputs_ + results_.size(); ++i)
        body.at[i] += body.steps[i];
      program_.run(bases);
      for (int i = 0; i < layout_.states; ++i) std::swap(body.at[i], body.at[inputs_ + i]);
    }
    return count;
  }

  LoopLayout layout_;
  int inputs_ = 0;
  Items<int> results_;  // by output of the body: which of the task's arrays it goes to, or -1
  Index (*run_fixed_)(const BodyArrays& arrays, Index count) = nullptr;
  Program program_;
};

WEFT_SHARED const ComponentTask* prepare_loop(const NestedStep& step, Arena& arena) {
  LoopTask& task = arena.take<LoopTask>(1)[0];
  task.prepare(step, arena);
  return &task;
}

}  // namespace weft::detail::inline WEFT_ISA
