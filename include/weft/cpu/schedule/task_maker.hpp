#pragma once

#include <weft/cpu/loops/copy.hpp>
#include <weft/cpu/nested/nested_code.hpp>
#include <weft/cpu/schedule/task_space.hpp>
#include <weft/plan/view_sums.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Turns steps into tasks: orders each stage's loops, and lays temporaries out to match.
class TaskMaker : TaskSpace {
 public:
  using TaskSpace::Guard;

  TaskMaker(const Arguments& arguments, const PlanCode& code, const Strided* outputs, Arena& arena,
            Guard guard = {})
      : TaskSpace(arguments, outputs, arena, guard), kernels_(code.kernels) {
    const Scratch scratch;
    overlay_ = code.overlay != nullptr ? code.overlay(arguments, code, arena) : nullptr;
    const bool has_sums = overlay_ == nullptr && code.view_sums != nullptr;
    const Items<ViewSum> sums = has_sums ? code.view_sums(arguments, *scratch) : Items<ViewSum>{};
    for (int at = 0; at < (overlay_ != nullptr ? overlay_->plan.order.size() : plan_.steps.size()); ++at) {
      const Scheduled next = overlay_ != nullptr ? overlay_->plan.order[at] : Scheduled{at, at};
      step_ = next.position;
      if (next.stage >= 0) {
        add_components(next.stage, code);
        continue;
      }
      const Step& step = plan_.steps[next.step];
      if (has_sums && sums[at].terms.size() > 0) add_view_sum(sums[at].terms);
      if (has_sums && sums[at].is_replaced) continue;
      if (step.kind == Kind::view) add_view(step);
      if (step.kind == Kind::array && step.op->meaning != Meaning::loop_result)
        is_nested(step) ? add_nested(step) : add_array_op(step);
      if (step.kind == Kind::elementwise) add_stage(step, code.stages[next.step]);
    }
    for (int i = 0; i < plan_.results.size(); ++i) {
      const int stored = plan_.results[i].stored;
      if (!made_.storages[locations_[stored].storage].is_temporary() || element_count(outputs[i].shape) == 0)
        continue;
      add_copy(external(stored, outputs[i], plan_.input_slots + i), outputs[i].shape, stored).waits_for_all =
          true;
    }
  }

  const Tasks& tasks() const { return made_; }
  bool has_overlay() const { return overlay_ != nullptr; }

 private:
  static constexpr Index beyond_cache_bytes = Index{24} << 20;
  static constexpr Kernel no_op{};

  Reading reading_of(const Step& step) const {
    return {plan_.links[step.reads], step.adds,
            step.kind == Kind::array && step.op->meaning == Meaning::overwrites};
  }

  WEFT_SHARED void add_view(const Step& step) {
    const int source = plan_.read(step, 0);
    const Shapes shapes = arguments_.gather_shapes(step.shapes, arena_);
    const auto place_over = [&](const Location& base) {
      const auto placement = step.op->place(arguments_.attributes(step.attributes), shapes, base.strides,
                                            arguments_.shape_of(step.result));
      if (!placement) return false;
      locations_[step.result] = {base.storage, base.offset + placement->offset * element_size(source),
                                 placement->strides};
      return true;
    };
    if (place_over(locations_[source])) return;
    const Location dense = temporary(source, row_major_strides(shapes[0]));
    add_copy(dense, shapes[0], source);
    place_over(dense);
  }

  WEFT_SHARED Task& add_copy(const Location& to, const Shape& shape, int source) {
    Task& task = add_task(2);
    task.nest = copy_nest(arena_.take<Stream>(2), {nullptr, plan_.stored[source].dtype, shape, to.strides},
                          array_of(source));
    task.work = task.nest.elements();
    use(task, locations_[source], false);
    use(task, to, true);
    return task;
  }

  /// Whether an array of positions is too large to be worth storing, and only loop nests read it.
  WEFT_SHARED bool is_counted_in_loops(const Step& step) const {
    const Stored& array = plan_.stored[step.result];
    if (array.output >= 0 || element_count(arguments_.shape_of(step.result)) <= small_array_elements)
      return false;
    for (const Step* later = &step; later <= &plan_.steps[array.last_reader]; ++later) {
      for (const int read : plan_.links[later->reads]) {
        if (read == step.result && later->kind != Kind::elementwise) return false;
      }
    }
    for (int i = 0; overlay_ != nullptr && i < overlay_->plan.accesses.size(); ++i) {
      if (overlay_->plan.accesses[i].stored == step.result) return false;
    }
    return true;
  }

  WEFT_SHARED void add_array_op(const Step& step) {
    const Shape& shape = arguments_.shape_of(step.result);
    if (step.op->meaning == Meaning::counts && is_counted_in_loops(step)) {
      locations_[step.result] = {Use::of_positions, 0, row_major_strides(shape)};
      return;
    }
    place_dense(step.result, row_major_strides(shape), reading_of(step));
    // Updates that have no place to go are an error, which the op reports.
    const bool has_updates = step.op->may_throw && step.op->shape_like == 2 &&
                             element_count(arguments_.shape_of(plan_.read(step, 0))) > 0;
    if (element_count(shape) == 0 && !has_updates) return;
    Task& task = add_task(step.reads.count + 1);
    task.op = step.op;
    task.array_op = kernels_[step.node];
    task.sums_terms = task.adds = step.adds;
    task.attributes = arguments_.attributes(step.attributes);
    task.arrays = arena_.reserve<Strided>(step.reads.count + 1);
    task.work = element_count(shape);
    add_operands(task, step);
    add_array(task, step.result, true);
    note_throwing(step);
  }

  WEFT_SHARED void add_operands(Task& task, const Step& step) {
    for (int i = 0; i < step.reads.count; ++i) {
      if (const int stored = plan_.read(step, i); stored < 0) {
        task.uses.push({});
        task.arrays.push({nullptr, {}, arguments_.shapes[plan_.links[step.shapes.first + i]], {}});
      } else {
        add_array(task, stored, false);
      }
    }
  }

  // A loop also writes the results of the later steps that stand for them. Either kind of step may throw when
  // it has written a part of its results, so then those are not the caller's arrays.
  WEFT_SHARED void add_nested(const Step& step) {
    Items<int> results = arena_.reserve<int>(plan_.steps.size());
    Items<int> positions = arena_.reserve<int>(plan_.steps.size());
    results.push(step.result);
    for (const Step& later : plan_.steps) {
      if (!gives_result_of(plan_, later, step)) continue;
      results.push(later.result);
      positions.push(static_cast<int>(*arguments_.attributes(later.attributes)));
    }
    for (const int result : results) {
      const Dims strides = row_major_strides(arguments_.shape_of(result));
      step.op->may_throw ? void(locations_[result] = temporary(result, strides))
                         : place_dense(result, strides, reading_of(step));
    }
    if (element_count(arguments_.shape_of(step.result)) == 0) return;
    Task& task = add_task(step.reads.count + results.size());
    task.array_op = &no_op;
    task.arrays = arena_.reserve<Strided>(step.reads.count + results.size());
    task.work = element_count(arguments_.shape_of(results.back()));
    add_operands(task, step);
    for (const int result : results) add_array(task, result, true);
    note_throwing(step);
    const Kernel& kernel = *kernels_[step.node];
    task.components = kernel.nested->prepare(
        {*step.op, arguments_.attributes(step.attributes), kernel, task.arrays, positions, arguments_},
        arena_);
  }

  void note_throwing(const Step& step) {
    if (step_ <= last_throwing_step_ && may_throw(step)) last_throwing_task_ = made_.tasks.size() - 1;
  }

  /// The chain that ends at this step, as one op. sum_of_boxes.hpp describes its operands and attributes.
  WEFT_SHARED void add_view_sum(Items<const BoxTerm> terms) {
    const Step& last = plan_.steps[step_];
    const Shape& shape = arguments_.shape_of(last.result);
    Items<int> operands = arena_.reserve<int>(2 * terms.size());
    Items<Index> attributes = arena_.reserve<Index>(terms.size() * (1 + shape.size()));
    for (const BoxTerm& term : terms) {
      operands.push(term.array);
      operands.push(term.scale < 0 ? term.array : term.scale);
      attributes.push(Literal::of(term.factor).bits);
      for (const Index position : term.corner) attributes.push(position);
    }
    place_dense(last.result, row_major_strides(shape), {operands});
    Task& task = add_task(operands.size() + 1);
    task.op = last.op;
    task.sums_terms = true;
    task.array_op = &arena_.reserve<Kernel>(1).push({.run = kernels_[last.node]->add_boxes});
    task.attributes = attributes.data();
    task.arrays = arena_.reserve<Strided>(operands.size() + 1);
    task.work = element_count(shape);
    for (const int operand : operands) add_array(task, operand, false);
    add_array(task, last.result, true);
  }

  // A result may go over an array that the stage reads, if each item then takes its own place.
  WEFT_SHARED void add_components(int index, const PlanCode& code) {
    const ComponentStage& stage = overlay_->plan.stages[index];
    const Items<const ItemAccess> reads = overlay_->plan.accesses[stage.reads];
    Task& task = add_task(reads.size() + stage.results.count);
    task.array_op = &no_op;
    task.arrays = arena_.reserve<Strided>(reads.size() + stage.results.count);
    task.nest.extent = overlay_->domains[index];
    task.work = element_count(task.nest.extent);
    Items<int> read_arrays = arena_.reserve<int>(reads.size());
    for (const ItemAccess& read : reads) add_array(task, read_arrays.push(read.stored), false);
    for (const ItemAccess& result : overlay_->plan.accesses[stage.results]) {
      const Shape& shape = arguments_.shape_of(result.stored);
      bool in_step = !result.reduces;
      for (const ItemAccess& read : reads)
        in_step = in_step && (read.roles == result.roles || arguments_.shape_of(read.stored) != shape);
      if (!place_in_output(result.stored, {read_arrays}, in_step))
        locations_[result.stored] = temporary(result.stored, strides_in_order(shape, result.outer_axes));
      add_array(task, result.stored, true);
    }
    task.components = overlay_->prepare(*overlay_, index, task.arrays, code, arena_);
  }

  /// Whether a stage that undoes or makes a broadcast turns out to copy one temporary to another. A plan that
  /// knew its shapes has no such stage.
  WEFT_SHARED bool only_copies(const Step& step) const {
    if (plan_.shape_classes == 0 || step.sinks.count != 1 || step.reads.count != 1) return false;
    for (const Instruction& line : plan_.instructions[step.instructions]) {
      if (line.form != Form::load && (line.form != Form::op || line.op->meaning != Meaning::passes))
        return false;
    }
    const Sink& sink = plan_.sinks[step.sinks.first];
    const int source = plan_.read(step, 0);
    const int storage = locations_[source].storage;
    return plan_.stored[sink.stored].output < 0 && (!sink.reduces || sink.op->shape_like >= 0) &&
           storage >= 0 && made_.storages[storage].is_temporary() &&
           arguments_.shape_of(source) == arguments_.shapes[sink.domain] &&
           arguments_.shape_of(source) == arguments_.shape_of(sink.stored);
  }

  // Sinks whose shapes turn out to differ get a pass each, in which the kernel's other results are thrown
  // away.
  WEFT_SHARED void add_stage(const Step& step, const StageCode& code) {
    const Items<const Sink> sinks = plan_.sinks[step.sinks];
    if (only_copies(step)) return void(locations_[sinks[0].stored] = locations_[plan_.read(step, 0)]);
    const auto domain_of = [&](const Sink& sink) -> const Shape& { return arguments_.shapes[sink.domain]; };
    bool one_pass = true;
    for (const Sink& sink : sinks) one_pass = one_pass && domain_of(sink) == domain_of(sinks[0]);
    for (const Sink& sink : sinks) {
      const Sink* first_alike = sinks.begin();
      while (domain_of(*first_alike) != domain_of(sink)) ++first_alike;
      if (element_count(domain_of(sink)) == 0) {
        add_empty(sink);
      } else if (first_alike == &sink) {
        add_pass(step, code, domain_of(sink), one_pass);
      }
    }
  }

  WEFT_SHARED void add_empty(const Sink& sink) {
    const Shape& shape = arguments_.shape_of(sink.stored);
    locations_[sink.stored] = temporary(sink.stored, row_major_strides(shape));
    if (element_count(shape) == 0) return;
    Task& task = add_task(1);
    const Index size = element_size(sink.stored);
    task.nest = {{[](const void*, const Port*, Index, Index, int) {}},
                 1,
                 {element_count(shape)},
                 arena_.take<Stream>(1)};
    task.nest.streams[0] = {{size}, size, Access::reduce, kernels_[sink.node]->reducer, 0, false};
    use(task, locations_[sink.stored], true);
  }

  WEFT_SHARED void add_pass(const Step& step, const StageCode& code, const Shape& domain, bool one_pass) {
    Task& task = add_task(step.reads.count + step.sinks.count);
    task.nest = {code, step.cost, {}, arena_.take<Stream>(step.reads.count + step.sinks.count)};
    Stream* stream = task.nest.streams.data();
    for (const int stored : plan_.links[step.reads]) {
      *stream = {{}, element_size(stored), Access::read, nullptr, 1, false};
      if (one_pass || broadcasts_to(arguments_.shape_of(stored), domain)) {
        set_strides(*stream, arguments_.shape_of(stored), locations_[stored].strides, domain.size());
        stream->counts = locations_[stored].storage == Use::of_positions;
        stream->counts ? void(task.uses.push({Use::of_positions})) : use(task, locations_[stored], false);
      } else {
        task.uses.push({});
      }
      ++stream;
    }

    // Results that go straight to the caller have a say in the order of the loops; the others follow it.
    const Items<const Sink> sinks = plan_.sinks[step.sinks];
    const Items<AxisSet> reduced = arena_.take<AxisSet>(sinks.size());
    for (int i = 0; i < sinks.size(); ++i) {
      const Sink& sink = sinks[i];
      const bool active = one_pass || arguments_.shapes[sink.domain] == domain;
      stream[i] = {{},   element_size(sink.stored), active ? Access::store : Access::discard, nullptr, 1,
                   false};
      if (!active) continue;
      if (sink.reduces) reduced[i] = start_reduction(sink, domain, stream[i]);
      locations_[sink.stored].storage = -1;
      if (stream[i].access == Access::store && place_in_output(sink.stored, reading_of(step), one_pass)) {
        for_each_kept_axis(domain, reduced[i], sink.stored, [&](int axis, int own_axis) {
          stream[i].stride[axis] = locations_[sink.stored].strides[own_axis] * stream[i].element_size;
        });
      }
    }
    const Dims order = memory_order(domain, task.nest.streams);
    for (int i = 0; i < sinks.size(); ++i) {
      if (stream[i].access == Access::discard) {
        task.uses.push({});
        continue;
      }
      if (locations_[sinks[i].stored].storage < 0)
        place_dense(sinks[i].stored, follow_order(sinks[i].stored, stream[i], domain, reduced[i], order),
                    reading_of(step));
      use(task, locations_[sinks[i].stored], true);
    }
    set_loops(task.nest, domain, order);
    task.work = task.nest.elements();
    for (int i = 0; i < sinks.size(); ++i)
      stream[i].bypasses_cache = is_far_result(sinks[i].stored, stream[i], task);
  }

  /// Whether a result is written in long runs, and would only push other things out of the cache.
  WEFT_SHARED bool is_far_result(int stored, const Stream& stream, const Task& task) {
    if (task.work * stream.element_size < beyond_cache_bytes || stream.access != Access::store) return false;
    const Storage& storage = made_.storages[locations_[stored].storage];
    return last_reader(stored) < 0 && task.nest.extent.back() * stream.element_size >= 1024 &&
           (storage.is_temporary() || inputs_.overlapping(addresses(array_of(stored))).size() == 0);
  }

  WEFT_SHARED AxisSet start_reduction(const Sink& sink, const Shape& domain, Stream& stream) {
    const AxisSet reduced = sink.op->reduced_axes(arguments_.attributes(sink.attributes),
                                                  arguments_.gather_shapes(sink.shapes, arena_));
    for (int axis = 0; axis < domain.size(); ++axis) stream.terms *= reduced.has(axis) ? domain[axis] : 1;
    if (stream.terms > 1) stream.access = Access::reduce;
    stream.reducer = kernels_[sink.node]->reducer;
    return reduced;
  }

  /// Pairs the domain's axes with the result's own. Leaving extents of 1 aside, they are the same, in the
  /// same order.
  template <class Visit>
  void for_each_kept_axis(const Shape& domain, AxisSet reduced, int stored, Visit visit) const {
    const Shape& own = arguments_.shape_of(stored);
    for (int axis = 0, own_axis = 0; axis < domain.size(); ++axis) {
      if (domain[axis] == 1 || reduced.has(axis)) continue;
      while (own[own_axis] == 1) ++own_axis;
      visit(axis, own_axis++);
    }
  }

  /// Lays a stream out densely in the order of the loops, and returns its array's strides.
  WEFT_SHARED Dims follow_order(int stored, Stream& stream, const Shape& domain, AxisSet reduced,
                                const Dims& order) {
    Index by_axis[max_rank];
    Index stride = 1;
    for (int loop = order.size() - 1; loop >= 0; --loop) {
      const int axis = static_cast<int>(order[loop]);
      if (reduced.has(axis)) continue;
      by_axis[axis] = stride;
      stream.stride[axis] = stride * stream.element_size;
      stride *= domain[axis];
    }
    Dims strides = Dims::filled(arguments_.shape_of(stored).size(), 0);
    for_each_kept_axis(domain, reduced, stored,
                       [&](int axis, int own_axis) { strides[own_axis] = by_axis[axis]; });
    return strides;
  }

  const Kernel* const* kernels_;
};

}  // namespace weft::detail::inline WEFT_ISA
