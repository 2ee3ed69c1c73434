#pragma once

#include <map>
#include <string>
#include <vector>

#include <weft/cuda/ops/mapped.hpp>
#include <weft/cuda/schedule/index_checks.hpp>
#include <weft/cuda/schedule/loop_call.hpp>
#include <weft/cuda/schedule/spelt_plan.hpp>

namespace weft::detail::gpu {

/// An input or an output of a run, with all that its tasks depend on.
struct Argument {
  Place place;
  bool is_alone = true;     ///< No other argument shares its memory.
  bool is_tangled = false;  ///< One does, and has another storage.
};

/// Turns a plan's steps into tasks. A result goes straight to its output only if nothing can still need what
/// is there, and nothing can still throw. Otherwise it is copied at the end, which mostly joins the kernel
/// that made it.
class TaskMaker {
 public:
  static TaskList make(const SpeltPlan& spelt, const Context& context, std::span<const Argument> arguments,
                       const RunPiece& run_piece) {
    TaskMaker maker(spelt, context, arguments);
    maker.run_piece_ = run_piece;
    maker.add_steps();
    maker.add_outputs();
    return std::move(maker.tasks_);
  }

 private:
  TaskMaker(const SpeltPlan& spelt, const Context& context, std::span<const Argument> arguments)
      : spelt_(spelt),
        plan_(spelt.plan()),
        outputs_(arguments.last(static_cast<std::size_t>(plan_.results.size()))),
        tasks_(context, arguments.size(), spelt.fuses()),
        checks_(tasks_, spelt.throwing_steps()),
        places_(plan_.stored.size()) {
    for (int stored = 0; stored < plan_.stored.size(); ++stored) {
      if (const int slot = plan_.stored[stored].slot; slot >= 0)
        places_[stored] = arguments.begin()[slot].place;
    }
  }

  void add_steps() {
    for (step_ = 0; step_ < plan_.steps.size(); ++step_) {
      const Step& step = plan_.steps[step_];
      if (step.kind == Kind::view) add_view(step);
      if (step.kind == Kind::array && step.op->meaning != Meaning::loop_result) add_array_op(step);
      if (step.kind == Kind::elementwise) add_stage(step);
      if (step_ == spelt_.last_throwing_step()) checks_.finish();
    }
  }

  void add_outputs() {
    for (const bool tangled : {false, true}) {
      for (int i = 0; const Argument& output : outputs_) {
        const Place& result = places_[plan_.results[i++].stored];
        if (output.is_tangled != tangled || result == output.place) continue;
        if (tangled) tasks_.fence();
        tasks_.copy(output.place, result);
      }
    }
  }

  const Place& place_result(int stored, bool must_be_dense) {
    const Shape& shape = spelt_.shape_of(stored);
    // A run that is not fused may be watched, and its watcher may throw at any step.
    const bool may_still_throw = step_ <= spelt_.last_throwing_step() || !spelt_.fuses();
    if (const int index = plan_.stored[stored].output; index >= 0 && !may_still_throw) {
      const Argument& output = outputs_.begin()[index];
      if (output.is_alone && output.place.shape == shape && (!must_be_dense || output.place.is_dense()))
        return places_[stored] = output.place;
    }
    return places_[stored] = tasks_.temporary(plan_.stored[stored].dtype, shape);
  }

  void mark(int stored) {
    if (!spelt_.fuses() && places_[stored].size() > 0)
      tasks_.add(Task{.operands = {places_[stored]}, .finished_node = plan_.stored[stored].node});
  }

  void add_view(const Step& step) {
    const std::vector<Shape> shapes = spelt_.shapes_of(step.shapes);
    const Shape& shape = spelt_.shape_of(step.result);
    Place source = places_[plan_.read(step, 0)];
    const auto place = [&] {
      return step.op->place(spelt_.words_of(step.attributes), shapes, source.strides, shape);
    };
    if (!place()) source = tasks_.dense(source);
    places_[step.result] = source.seen(*place(), shape);
  }

  /// Whether an op may change an operand, since that is a temporary which nothing else reads.
  bool may_take_over(const Step& step, int stored, std::span<const Place> operands) const {
    const Stored& array = plan_.stored[stored];
    const Place& place = places_[stored];
    const bool is_own_temporary =
        array.slot < 0 && array.output < 0 && !spelt_.is_view(stored) && place.is_dense();
    return is_own_temporary && array.last_reader == step_ && place.shape == spelt_.shape_of(step.result) &&
           std::ranges::count(operands, place.storage, &Place::storage) == 1;
  }

  void add_array_op(const Step& step) {
    const Shape& shape = spelt_.shape_of(step.result);
    const Index* words = spelt_.words_of(step.attributes);
    const std::vector<Shape> shapes = spelt_.shapes_of(step.shapes);
    if (SpeltPlan::is_known_ahead(*step.op)) {
      const DType dtype = plan_.stored[step.result].dtype;
      places_[step.result] = step.op->id == id_of<Count>
                                 ? Place::constant(dtype, Count::of(decode<Axes>(words), shapes[0]))
                                 : Place::positions(shape);
      return;
    }

    std::vector<Place> operands;
    for (int i = 0; const int stored : plan_.links[step.reads]) {
      operands.push_back(stored >= 0 ? places_[stored] : Place::positions(shapes.begin()[i]));
      ++i;
    }
    if (step.op->meaning == Meaning::loop) return add_loop(step, operands);
    const int last = plan_.read(step, step.reads.count - 1);
    const bool in_place =
        (step.adds || step.op->meaning == Meaning::overwrites) && may_take_over(step, last, operands);
    const Place result = in_place ? places_[step.result] = places_[last] : place_result(step.result, true);
    if (step.adds && !in_place) tasks_.copy(result, operands.back());
    if (step.adds) operands.pop_back();
    // Updates that have no place to go are an error, which the op reports.
    const bool has_updates = step.op->may_throw && step.op->shape_like == 2 && operands[0].size() > 0;
    if (result.size() == 0 && !has_updates) return;
    const auto fault_note = [&](std::string_view op, const char* noun, Index extent) {
      return checks_.add(op, noun, extent);
    };
    const OpCall call{tasks_, *step.op, words, operands, result, step.adds, fault_note};
    runs_by_items(*step.op) ? add_mapped(spelt_.code_of(step.node), call)
                            : spelt_.code_of(step.node).add_tasks(call);
    mark(step.result);
  }

  // A loop also writes the results of the later steps that stand for them.
  void add_loop(const Step& step, std::span<const Place> operands) {
    const auto layout = decode<LoopLayout>(spelt_.words_of(step.attributes));
    std::vector<Place> outputs(static_cast<std::size_t>(layout.states));
    std::vector<int> results;
    for (const Step& later : plan_.steps) {
      if (!gives_result_of(plan_, later, step)) continue;
      const auto position = static_cast<std::size_t>(*spelt_.words_of(later.attributes));
      outputs.resize((std::max)(outputs.size(), position + 1));
      outputs[position] = place_result(results.emplace_back(later.result), true);
    }
    for (int state = 0; state < layout.states; ++state) {
      const Place& start = operands.begin()[first_body_operand + state];
      if (Place& output = outputs.begin()[state]; output.storage < 0)
        output = tasks_.temporary(start.dtype, start.shape);
    }
    LoopCall::add(tasks_, layout, operands, outputs, place_result(step.result, true), run_piece_);
    for (const int result : results) mark(result);
  }

  /// Returns the term of each line.
  List<int> add_lines(const Step& step, Nest& nest) const {
    List<int> terms;
    for (const Instruction& line : plan_.instructions[step.instructions]) {
      std::vector<int> operands;
      for (int i = 0; i < line.operand_count; ++i) operands.push_back(terms[line.operands[i]]);
      if (line.form == Form::load) {
        terms.push(nest.load(places_[plan_.read(step, terms.size())]));
      } else if (const std::string pattern = spelt_.pattern_of(line);
                 pattern == "$0" && nest[operands[0]].dtype == line.dtype) {
        terms.push(operands[0]);
      } else {
        terms.push(nest.line(line.dtype, pattern, operands, line.form == Form::op ? line.op->cost : 1));
      }
    }
    return terms;
  }

  // A nest reduces along one set of axes and has a bounded number of outlets, so a stage may become several.
  // Reductions along the last axis go first, since the stores most likely belong with them.
  void add_stage(const Step& step) {
    constexpr std::size_t most_sinks = 64;
    enum Turn : std::uint8_t { along_rows, stores, others };
    const Items<const Sink> sinks = plan_.sinks[step.sinks];
    const Shape& domain = spelt_.shapes()[sinks[0].domain];
    std::map<std::pair<Turn, unsigned>, std::vector<const Sink*>> groups;
    for (const Sink& sink : sinks) {
      AxisSet axes;
      if (sink.reduces)
        axes = Nest(domain,
                    sink.op->reduced_axes(spelt_.words_of(sink.attributes), spelt_.shapes_of(sink.shapes)))
                   .reduced;
      groups[{axes.bits == 0                ? stores
              : axes.has(domain.size() - 1) ? along_rows
                                            : others,
              axes.bits}]
          .push_back(&sink);
    }
    for (const auto& [kind, members] : groups) {
      for (std::size_t first = 0; first < members.size(); first += most_sinks) {
        Nest nest(domain, {kind.second});
        const List<int> terms = add_lines(step, nest);
        for (std::size_t i = first; i < (std::min)(first + most_sinks, members.size()); ++i)
          add_sink(*members[i], terms[members[i]->instruction], nest);
        tasks_.add(std::move(nest));
      }
    }
    for (const Sink& sink : sinks) mark(sink.stored);
  }

  void add_sink(const Sink& sink, int term, Nest& nest) {
    const Place& result = place_result(sink.stored, false);
    if (result.size() == 0) return;
    if (!sink.reduces) return nest.store(result, term);
    const DType dtype = nest[term].dtype;
    const Combination how = spelt_.code_of(sink.node).combine(dtype);
    const Place count = Place::constant(dtype, nest.column_count());
    const auto finished = [&](Nest& in, int total) {
      return sink.op->meaning == Meaning::averages ? in.call(dtype, "divide", {total, in.load(count)})
             : dtype != result.dtype               ? in.line(result.dtype, "$0", {total})
                                                   : total;
    };
    if (element_count(nest.shape) > 0)
      return nest.store_by_row(result, finished(nest, nest.reduce(term, how)));
    Nest of_nothing(result.shape);
    of_nothing.store(result, finished(of_nothing, of_nothing.line(dtype, how.identity)));
    tasks_.add(std::move(of_nothing));
  }

  const SpeltPlan& spelt_;
  const Plan& plan_;
  std::span<const Argument> outputs_;
  TaskList tasks_;
  IndexChecks checks_;
  List<Place> places_;  // by stored array
  int step_ = 0;
  RunPiece run_piece_;
};

}  // namespace weft::detail::gpu
