#pragma once

#include <weft/cpu/schedule/overlap_index.hpp>
#include <weft/cpu/schedule/tasks.hpp>
#include <weft/plan/throwing_steps.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The tasks that have been made so far, and where each stored array lies. A result goes through a temporary
/// where writing it in place could change what is still to be read, or where a later step may throw.
class TaskSpace {
 public:
  /// Which results a run that throws must leave as they were.
  struct Guard {
    int first_output;
    bool any_step_may_throw;
  };

 protected:
  TaskSpace(const Arguments& arguments, const Strided* outputs, Arena& arena, Guard guard)
      : arguments_(arguments),
        plan_(arguments.plan),
        outputs_(outputs),
        arena_(arena),
        inputs_(plan_.input_slots, arena),
        first_guarded_(guard.first_output),
        last_throwing_step_(guard.any_step_may_throw ? plan_.steps.size()
                                                     : find_last_throwing_step(arguments, arena)) {
    const int extras = plan_.steps.size() + plan_.sinks.size() + plan_.results.size();
    made_ = {arena.reserve<Storage>(plan_.stored.size() + extras), arena.reserve<Task>(extras)};
    locations_ = arena.reserve<Location>(plan_.stored.size());
    for (int stored = 0; stored < plan_.stored.size(); ++stored) {
      const int slot = plan_.stored[stored].slot;
      if (slot < 0) continue;
      locations_[stored] = external(stored, arguments.inputs[slot], slot);
      inputs_.add(addresses(arguments.inputs[slot]), stored);
    }
    inputs_.finish();
  }

  struct Location {
    int storage;
    Index offset;  // bytes
    Dims strides;
  };

  /// What the task that makes a result reads.
  struct Reading {
    Items<const int> arrays;
    bool adds = false;        // to the last of them, a total
    bool overwrites = false;  // parts of the last of them
  };

  Index element_size(int stored) const { return static_cast<Index>(size_of(plan_.stored[stored].dtype)); }

  Index bytes_of(int stored) const {
    return element_count(arguments_.shape_of(stored)) * element_size(stored);
  }

  WEFT_SHARED Location external(int stored, const Strided& array, int position) {
    made_.storages.push({array.data, {first_array_base + position}, stored, bytes_of(stored)});
    return {made_.storages.size() - 1, 0, array.strides};
  }

  WEFT_SHARED Location temporary(int stored, const Dims& strides) {
    made_.storages.push({nullptr, {temporaries_base}, stored, bytes_of(stored)});
    return {made_.storages.size() - 1, 0, strides};
  }

  WEFT_SHARED Strided array_of(int stored) const {
    const Location& location = locations_[stored];
    std::byte* data = made_.storages[location.storage].data;
    return {data == nullptr ? data : data + location.offset, plan_.stored[stored].dtype,
            arguments_.shape_of(stored), location.strides};
  }

  int last_reader(int stored) const {
    return overlay_ != nullptr ? overlay_->plan.last_readers[stored] : plan_.stored[stored].last_reader;
  }

  bool is_guarded(int stored) const { return plan_.stored[stored].output >= first_guarded_; }

  WEFT_SHARED Task& add_task(int uses) {
    Task& task = made_.tasks.push({});
    task.uses = arena_.reserve<Use>(uses);
    return task;
  }

  WEFT_SHARED void use(Task& task, const Location& location, bool writes) {
    task.uses.push({location.storage, location.offset, writes});
    Storage& storage = made_.storages[location.storage];
    if (writes) storage.writer = made_.tasks.size() - 1;
    if (!writes) ++storage.readers;
    if (writes && !storage.is_temporary() && is_guarded(storage.stored)) task.after = last_throwing_task_;
  }

  WEFT_SHARED void add_array(Task& task, int stored, bool writes) {
    use(task, locations_[stored], writes);
    task.arrays.push(array_of(stored));
  }

  /// For a result that needs exactly these strides, and that must not overlap what its step reads.
  WEFT_SHARED void place_dense(int stored, const Dims& strides, const Reading& reading) {
    const int output = plan_.stored[stored].output;
    const bool fits =
        output >= 0 && same_elements(outputs_[output], {outputs_[output].data, plan_.stored[stored].dtype,
                                                        arguments_.shape_of(stored), strides});
    if (!fits || !place_in_output(stored, reading, false)) locations_[stored] = temporary(stored, strides);
  }

  /// Places a result straight in the caller's array, if that is safe. `in_step` says that the step writes
  /// each element just after reading its operands' elements at the same position.
  WEFT_SHARED bool place_in_output(int stored, const Reading& reading, bool in_step) {
    const int output = plan_.stored[stored].output;
    if (output < 0 || outputs_[output].shape != arguments_.shape_of(stored)) return false;
    // An op checks before it writes, but a total is first copied to where it is added to.
    const int* changed = reading.adds || reading.overwrites ? reading.arrays.end() - 1 : nullptr;
    const bool is_in_place = changed != nullptr && same_elements(array_of(*changed), outputs_[output]);
    const int first_safe_step = last_throwing_step_ + (reading.adds && !is_in_place ? 1 : 0);
    if (is_guarded(stored) && step_ < first_safe_step) return false;
    const Items<int> overwritten = inputs_.overlapping(addresses(outputs_[output]));
    for (const int input : overwritten) {
      const int storage = locations_[input].storage;
      if (last_reader(input) > step_ || made_.storages[storage].overwritten_as >= 0) return false;
      for (const int& read : reading.arrays) {
        if (read < 0 || locations_[read].storage != storage || (is_in_place && &read == changed)) continue;
        if (!in_step || !same_elements(array_of(read), outputs_[output])) return false;
      }
    }
    locations_[stored] = external(stored, outputs_[output], plan_.input_slots + output);
    for (const int input : overwritten)
      made_.storages[locations_[input].storage].overwritten_as = locations_[stored].storage;
    return true;
  }

  const Arguments& arguments_;
  const Plan& plan_;
  const Strided* outputs_;
  Arena& arena_;
  OverlapIndex inputs_;  // of stored arrays
  int first_guarded_;
  int last_throwing_step_;
  int last_throwing_task_ = -1;
  Tasks made_;
  Items<Location> locations_;  // by stored array
  const Overlay* overlay_ = nullptr;
  int step_ = 0;  // whose place the next task takes
};

}  // namespace weft::detail::inline WEFT_ISA
