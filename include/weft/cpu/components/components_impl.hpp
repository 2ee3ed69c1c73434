#pragma once

#include <weft/cpu/components/component_loops.hpp>
#include <weft/cpu/components/components.hpp>
#include <weft/cpu/components/interpreted_components.hpp>
#include <weft/plan/components/component_planner.hpp>

namespace weft::detail::inline WEFT_ISA {

WEFT_SHARED const ComponentTask* prepare_components(const Overlay& overlay, int stage,
                                                    Items<const Strided> arrays, const PlanCode& code,
                                                    Arena& arena) {
  return ComponentLoops::prepare(overlay, stage, arrays, code, arena);
}

/// Whether any array has both a long axis and a short one.
inline bool has_items(const Arguments& arguments) {
  for (const Stored& stored : arguments.plan.stored) {
    bool has_long = false;
    bool has_short = false;
    for (const Index extent : arguments.shapes[stored.shape])
      (extent > longest_short_axis ? has_long : has_short) |= extent > 1;
    if (has_long && has_short) return true;
  }
  return false;
}

WEFT_SHARED inline ComponentDraft plan_components(const Arguments& arguments, bool merges_twins) {
  const Plan& plan = arguments.plan;
  ScratchList<int> twins;  // by stored array
  ScratchList<int> by_slot(plan.input_slots, -1);
  for (int stored = 0; stored < plan.stored.size(); ++stored) {
    const int slot = plan.stored[stored].slot;
    if (slot < 0 || arguments.twins.size() == 0) {
      twins.push(stored);
    } else {
      int& first = by_slot[arguments.twins[slot]];
      twins.push(first = first < 0 ? stored : first);
    }
  }
  // Only the classes of arrays and of their operands have been worked out.
  ScratchList<Shape> shapes(arguments.shapes.size());
  const auto take = [&](int shape) { shapes[shape] = arguments.shapes[shape]; };
  for (const Stored& stored : plan.stored) take(stored.shape);
  for (const Step& step : plan.steps)
    std::for_each_n(plan.links.begin() + step.shapes.first, step.shapes.count, take);
  for (const Sink& sink : plan.sinks) {
    take(sink.domain);
    std::for_each_n(plan.links.begin() + sink.shapes.first, sink.shapes.count, take);
  }
  const Items<const Shape> actual{shapes.begin(), shapes.size()};
  const ShortAxes axes(plan, actual, false, arguments.attribute_slots);
  return ComponentPlanner(axes, actual, {twins.begin(), twins.size()}, merges_twins).plan();
}

WEFT_SHARED inline const Overlay* interpret(const ComponentDraft& draft, const Arguments& arguments,
                                            const PlanCode& code,
                                            InterpretedComponents::ChainRunner chain_runner, Arena& arena) {
  if (draft.stages.size() == 0) return nullptr;
  Overlay& overlay = arena.take<Overlay>(1)[0];
  overlay.plan.zip(draft, [&]<class T>(Items<const T>& kept, const auto& table, unsigned /*index*/) {
    Items<T> copy = arena.reserve<T>(table.size());
    for (const T& item : table) copy.push(item);
    kept = copy;
  });
  if (!overlay.find_domains(arguments, arena)) return nullptr;
  overlay.prepare = ComponentLoops::prepare;
  overlay.kernels = arena.reserve<const ComponentKernel*>(draft.stages.size());
  for (const ComponentStage& stage : overlay.plan.stages) {
    InterpretedComponents& kernel = arena.take<InterpretedComponents>(1)[0];
    kernel.prepare(overlay.plan, stage, code.kernels, chain_runner, arena);
    overlay.kernels.push(&kernel);
  }
  return &overlay;
}

WEFT_SHARED const Overlay* overlay_for_tiles(const Arguments& arguments, const PlanCode& code, Arena& arena) {
  return has_items(arguments) ? interpret(plan_components(arguments, false), arguments, code, nullptr, arena)
                              : nullptr;
}

// A large formula that reuses its parts has a copy of each for every use. Where their numbers turn out to be
// equal, spelling it out merges them.
WEFT_SHARED const Overlay* overlay_for_links(const Arguments& arguments, const PlanCode& code, Arena& arena) {
  ComponentDraft draft;
  if (arguments.twins.size() > 0) draft = plan_components(arguments, true);
  if (draft.stages.size() == 0 || 3 * draft.lines.size() > arguments.plan.instructions.size())
    draft = has_items(arguments) ? plan_components(arguments, false) : ComponentDraft{};
  return interpret(draft, arguments, code, InterpretedComponents::run_as_chain, arena);
}

}  // namespace weft::detail::inline WEFT_ISA
