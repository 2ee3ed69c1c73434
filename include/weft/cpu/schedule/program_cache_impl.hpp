#pragma once

#include <weft/cpu/schedule/program.hpp>
#include <weft/cpu/schedule/program_cache.hpp>
#include <weft/cpu/schedule/task_maker.hpp>

namespace weft::detail::inline WEFT_ISA {

WEFT_SHARED bool ProgramCache::run_again(std::byte** bases) const {
  std::byte* const* inputs = bases + first_array_base;
  for (const Repeat& repeat : plan_->repeats) {
    if (!same_array(inputs[repeat.slot], inputs[repeat.first_slot], arrays_[repeat.slot].scalar_bytes))
      return false;
  }
  if (!fills_outputs_ || !overlaps_as_before(bases)) return false;
  start(bases);
  return true;
}

WEFT_SHARED void ProgramCache::run(Arguments& arguments, const PlanCode& code, const Strided* outputs,
                                   Arena& scratch) {
  const Items<const Strided> results{outputs, arguments.plan.results.size()};
  std::byte** bases =
      scratch.take<std::byte*>(first_array_base + arguments.inputs.size() + results.size()).data();
  Match match(*this, bases);
  for (const Items<const Index> words : arguments.attribute_slots)
    match.add_words([&](auto visit) { std::for_each(words.begin(), words.end(), visit); });
  for (const Strided& input : arguments.inputs) match.add_input(input);
  for (const Strided& output : results) match.add_input(output);
  if (!match.holds() || !overlaps_as_before(bases)) prepare(arguments, code, results, bases);
  start(bases);
}

WEFT_SHARED void ProgramCache::start(std::byte** bases) const {
  const Scratch scratch;
  Program::add_own_bases(bases, scratch->take_bytes(program_->temporary_bytes()));
  program_->run(bases);
}

WEFT_SHARED void ProgramCache::prepare(Arguments& arguments, const PlanCode& code,
                                       Items<const Strided> outputs, std::byte* const* bases) {
  is_ready_ = false;
  arena_.rewind({});
  plan_ = &arguments.plan;
  keep_attributes(arguments);
  arrays_ = arena_.reserve<Footprint>(arguments.inputs.size() + outputs.size());
  layouts_ = arena_.reserve<Index>((arguments.inputs.size() + outputs.size()) * layout_words);
  for (const Strided& input : arguments.inputs) keep_layout(input);
  fills_outputs_ = true;
  for (int i = 0; i < outputs.size(); ++i) {
    keep_layout(outputs[i]);
    fills_outputs_ = fills_outputs_ && outputs[i].shape == arguments.shape_of(plan_->results[i].stored);
  }
  read_slots_ = arena_.reserve<int>(arguments.inputs.size());
  for (const Stored& stored : plan_->stored) {
    if (stored.slot >= 0) read_slots_.push(stored.slot);
  }
  leads_ = arena_.reserve<Index>(arguments.inputs.size() * outputs.size());
  for_each_lead(bases, [&](Index lead) { leads_.push(lead); });
  if (code.uses_twins) arguments.find_twins(arena_);
  const TaskMaker maker(arguments, code, outputs.begin(), arena_);
  twins_ = maker.has_overlay() ? arguments.twins : Items<int>{};
  program_ = &arena_.reserve<Program>(1).push(Program(maker.tasks(), true, true, arena_));
  is_ready_ = true;
}

WEFT_SHARED void ProgramCache::keep_attributes(Arguments& arguments) {
  int room = 0;
  for (const Items<const Index> words : arguments.attribute_slots) room += 1 + words.size();
  attributes_ = arena_.reserve<Index>(room);
  for (Items<const Index>& words : arguments.attribute_slots) {
    const Index* copy = &attributes_.push(words.size()) + 1;
    for (const Index word : words) attributes_.push(word);
    words.first = copy;
  }
}

WEFT_SHARED void ProgramCache::keep_layout(Strided array) {
  array.data = nullptr;
  arrays_.push({addresses(array), array.shape.empty() ? array.element_size() : 0});
  layouts_.push(array.shape.size());
  for (int axis = 0; axis < max_rank; ++axis) {
    layouts_.push(array.shape[axis]);
    layouts_.push(array.strides[axis]);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
