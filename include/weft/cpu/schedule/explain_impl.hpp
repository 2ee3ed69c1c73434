#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <weft/cpu/nested/body_arguments.hpp>
#include <weft/cpu/schedule/explain.hpp>
#include <weft/cpu/schedule/traffic.hpp>
#include <weft/explain/figures.hpp>
#include <weft/explain/plan_reader.hpp>
#include <weft/explain/stopwatch.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Tells what the tasks of one plan do. The body of each loop gets an Explainer of its own.
class Explainer {
 public:
  /// The arguments after `code` are those of a PlanReader, and the names of the plan's results.
  WEFT_SHARED Explainer(const Arguments& arguments, const PlanCode& code, const PlanSources& sources,
                        OpLog& log, const std::vector<int>& inputs, std::vector<std::string> results,
                        int loop_node = -1)
      : plan_(arguments.plan),
        code_(code),
        sources_(sources),
        log_(log),
        reader_(arguments, sources, log, inputs, loop_node),
        results_(std::move(results)),
        is_body_(loop_node >= 0),
        is_read_(plan_.stored.size(), false) {
    for (const Step& step : plan_.steps) {
      if (step.kind == Kind::array && step.op->meaning == Meaning::loop_result) continue;
      for (const int stored : plan_.links[step.reads]) {
        if (stored >= 0) is_read_[stored] = true;
      }
    }
  }

  WEFT_SHARED std::vector<Pass> passes(const Program& program, std::span<const int> starts) {
    std::vector<Pass> all(starts.size());
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const Range groups{starts[i],
                         (i + 1 < starts.size() ? starts[i + 1] : program.groups().size()) - starts[i]};
      const int first = log_.size();
      for (const Group& group : program.groups()[groups]) {
        for (const Task* task : group.members) {
          const int before = log_.size();
          add_task(program, *task, all[i]);
          if (group.members.size() > 1) all[i].loop_ops.push_back({before, log_.size() - before});
        }
      }
      if (all[i].method.empty()) tell_method(program, groups, all[i]);
      count_traffic(program, groups, all[i], [&](const Storage& storage) { return counted_as(storage); });
      log_.finish(all[i], first);
    }
    return all;
  }

  /// The whole plan as one pass.
  WEFT_SHARED Pass straight_line(std::string method) {
    Pass pass{.method = std::move(method)};
    const int first = log_.size();
    std::vector<int> wanted;
    for (const Result& result : plan_.results) wanted.push_back(result.stored);
    const std::vector<int> made = reader_.compute(wanted, {});
    for (int stored = 0; stored < plan_.stored.size(); ++stored) {
      if (plan_.stored[stored].slot >= 0 && !is_number(stored)) pass.bytes_read += bytes_of(stored);
    }
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      reader_.store(wanted[i], made[i], results_[i], !is_body_);
      pass.bytes_written += bytes_of(wanted[i]);
    }
    log_.finish(pass, first);
    return pass;
  }

 private:
  Index bytes_of(int stored) const {
    return element_count(reader_.arguments.shape_of(stored)) *
           static_cast<Index>(size_of(plan_.stored[stored].dtype));
  }

  WEFT_SHARED bool is_number(int stored) const {
    return plan_.stored[stored].slot >= 0 && log_[reader_.op_of(stored)].op == "Const";
  }

  WEFT_SHARED const Storage* counted_as(const Storage& storage) {
    if (storage.writer >= 0 || plan_.stored[storage.stored].slot < 0) return &storage;
    return is_number(storage.stored)
               ? nullptr
               : inputs_.try_emplace(reader_.op_of(storage.stored), &storage).first->second;
  }

  WEFT_SHARED void store(const Storage& storage, int op) {
    const bool is_result = !storage.is_temporary();
    reader_.store(storage.stored, op,
                  is_result ? results_.begin()[storage.origin.base - first_array_base - plan_.input_slots]
                            : log_.new_name("t"),
                  is_result && !is_body_);
  }

  WEFT_SHARED void add_task(const Program& program, const Task& task, Pass& pass) {
    std::set<int> read;
    std::vector<int> wanted;
    std::vector<const Storage*> written;
    for (const Use& use : task.uses) {
      if (use.storage < 0) continue;
      const Storage& storage = program.storage(use);
      if (!use.writes) read.insert(storage.stored);
      if (use.writes) wanted.push_back(written.emplace_back(&storage)->stored);
    }
    const bool is_loop = task.components != nullptr && reader_.maker_of(wanted[0]).kind == Kind::array &&
                         reader_.maker_of(wanted[0]).op->meaning == Meaning::loop;
    if (is_loop) return add_loop(task, written, read, pass);
    const std::vector<int> made = reader_.compute(wanted, read);
    for (std::size_t i = 0; i < made.size(); ++i) store(*written[i], made[i]);
  }

  /// The task writes its count of turns, and then the loop's results.
  WEFT_SHARED void add_loop(const Task& task, const std::vector<const Storage*>& written,
                            const std::set<int>& read, Pass& pass) {
    const Step& step = reader_.maker_of(written[0]->stored);
    const Kernel& kernel = *code_.kernels[step.node];
    Arena arena(std::size_t{1} << 14);
    const BodyArguments loop(
        {*step.op, reader_.arguments.attributes(step.attributes), kernel, task.arrays, {}, reader_.arguments},
        arena);
    const std::vector<int> inputs = add_loop_inputs(step, loop, read);
    std::vector<std::string> outputs;
    for (int i = 0; i < loop.outputs.size(); ++i)
      outputs.push_back(i < loop.layout.carried() ? log_[inputs.begin()[i]].name + '\'' : log_.new_name("t"));
    Explainer body(loop.arguments, loop.code, sources_, log_, inputs, outputs, reader_.outermost(step.node));
    if (loop.code.stages == nullptr) {
      pass.body = {body.straight_line(kernel.nested->run_fixed != nullptr
                                          ? "straight-line code"
                                          : "straight-line code, with the turns across the lanes")};
    } else {
      const Program program = loop.schedule(arena);
      pass.body = body.passes(program, pass_starts(program));
    }
    pass.loops = task.arrays[0].shape;
    pass.may_end_early = loop.layout.goes_on >= 0 || loop.layout.is_limited;
    pass.method = text("a loop of ", pass.may_end_early ? "at most " : "", pass.loops[0], " turns",
                       loop.layout.reversed ? ", backward" : "");
    const Pass turn = sum_of(pass.body);
    pass.flops = pass.loops[0] * turn.flops;
    pass.may_end_early = pass.may_end_early || turn.may_end_early;

    const auto output_of = [&](int position) {
      return body.reader_.op_of(loop.code.plan.results[position].stored);
    };
    for (int i = 0; i < loop.layout.carried(); ++i) log_[inputs.begin()[i]].next = output_of(i);
    if (is_read_[written[0]->stored] || !written[0]->is_temporary())
      store(*written[0], reader_.add({.op = "LoopCount"}, written[0]->stored, step.node));
    for (const Storage* storage : std::span(written).subspan(1)) {
      const auto position =
          static_cast<int>(*reader_.arguments.attributes(reader_.maker_of(storage->stored).attributes));
      const int value = output_of(position);
      if (value < 0) continue;
      const char* op = position < loop.layout.carried() ? "LoopFinal" : "LoopStack";
      store(*storage, reader_.add({.op = op, .operands = {value}}, storage->stored, step.node));
    }
  }

  /// The op for each input of a loop's body.
  WEFT_SHARED std::vector<int> add_loop_inputs(const Step& step, const BodyArguments& loop,
                                               const std::set<int>& read) {
    const LoopLayout& layout = loop.layout;
    std::vector<int> inputs;
    for (int slot = 0; const Strided& input : loop.arguments.inputs) {
      const bool is_sum = slot >= layout.states && slot < layout.carried();
      int op = is_sum ? log_.add_number(input.dtype, {})
                      : reader_.compute({plan_.read(step, first_body_operand + slot)}, read)[0];
      if (slot < layout.carried() + layout.items) {
        const bool is_item = layout.is_item(slot);
        op = log_.add({.op = is_item ? "LoopItem" : "LoopState",
                       .operands = {op},
                       .dtype = input.dtype,
                       .shape = input.shape,
                       .name = log_.new_name(is_item ? "item" : "state")});
        sources_.locate(reader_.outermost(step.node), log_[op]);
      }
      if (log_[op].name.empty()) log_[op].name = log_.new_name("v");
      inputs.push_back(op);
      ++slot;
    }
    return inputs;
  }

  WEFT_SHARED static void tell_method(const Program& program, Range groups, Pass& pass) {
    const Task& first = *program.groups()[groups.first].members[0];
    const Group& last = program.groups()[groups.end() - 1];
    if (first.array_op != nullptr) {
      const bool takes_items = first.components != nullptr && first.nest.rank() > 0;
      pass.loops = takes_items ? first.nest.extent : first.arrays.back().shape;
      pass.method = takes_items ? "one fused loop over " + extents_text(pass.loops) +
                                      " items, with short axes in registers"
                                : "a kernel that gives " + extents_text(pass.loops);
      if (groups.count > 1) pass.method += ", and the rest on each part of it";
      return;
    }
    const Task* largest = &first;
    for (const Task* task : last.members) largest = task->work > largest->work ? task : largest;
    pass.loops = largest->nest.extent;
    while (pass.loops.size() > 1 && pass.loops[0] == 1) pass.loops.erase(0);
    const int count = last.members.size();
    pass.method =
        count == 1
            ? "one fused loop over " + extents_text(pass.loops)
            : text(count, " fused loops over ", extents_text(pass.loops), ", in blocks of ",
                   program.sweep(groups.first).block_rows() * (largest->nest.extent[0] / last.rows), " rows");
  }

  const Plan& plan_;
  PlanCode code_;
  const PlanSources& sources_;
  OpLog& log_;
  PlanReader reader_;
  std::vector<std::string> results_;
  bool is_body_;
  List<bool> is_read_;                    // by stored array: for its elements
  std::map<int, const Storage*> inputs_;  // by op
};

WEFT_SHARED std::vector<int> pass_starts(const Program& program) {
  std::vector<int> starts;
  for (int group = 0; group < program.groups().size(); group += program.has_epilogue(group) ? 2 : 1)
    starts.push_back(group);
  return starts;
}

/// An op for each input that the plan reads, by slot. Copies of one unnamed array share theirs.
WEFT_SHARED inline std::vector<int> add_inputs(const Arguments& arguments, const PlanSources& sources,
                                               OpLog& log) {
  std::vector<int> ops(sources.inputs.size(), -1);
  std::multimap<const std::byte*, int> unnamed;  // slots, by address
  for (const Stored& stored : arguments.plan.stored) {
    if (stored.slot < 0) continue;
    const Strided& array = arguments.inputs[stored.slot];
    ExplainedOp input = sources.inputs.begin()[stored.slot];
    int& op = ops.begin()[stored.slot];
    if (input.name.empty() && array.data != nullptr) {
      if (array.shape.empty())
        op = log.add_number(
            array.dtype, visit_dtype(array.dtype, [&]<class T>(T) { return Literal::of(*array.as<T>()); }));
      for (auto [seen, end] = unnamed.equal_range(array.data); op < 0 && seen != end; ++seen) {
        if (same_array(arguments.inputs[seen->second], array)) op = ops.begin()[seen->second];
      }
      if (op >= 0) continue;
      unnamed.emplace(array.data, stored.slot);
    }
    if (input.name.empty()) input.name = log.new_name("array");
    input.op = "Input";
    input.dtype = array.dtype;
    input.shape = array.shape;
    op = log.add(std::move(input));
  }
  return ops;
}

WEFT_SHARED Explanation explain_program(const Arguments& arguments, const PlanCode& code,
                                        const Program* program, std::span<const int> starts,
                                        const PlanSources& sources) {
  OpLog log(sources);
  Explainer explainer(arguments, code, sources, log, add_inputs(arguments, sources, log), sources.results);
  Explanation explanation;
  if (program == nullptr) {
    explanation.passes = {explainer.straight_line("straight-line code on the stack")};
  } else {
    explanation = {explainer.passes(*program, starts), program->temporary_bytes()};
  }
  explanation.ops = std::move(log.ops);
  return explanation;
}

WEFT_SHARED Explanation explain_plan(Arguments& arguments, const PlanCode& code, const PlanSources& sources,
                                     bool times) {
  Arena arena;
  Items<Strided> outputs = arena.reserve<Strided>(arguments.plan.results.size());
  for (const Result& result : arguments.plan.results) {
    const DType dtype = arguments.plan.stored[result.stored].dtype;
    const Shape& shape = arguments.shape_of(result.stored);
    outputs.push(times ? scratch_array(arena, dtype, shape)
                       : row_major(made_up_address(outputs.size()), dtype, shape));
  }
  if (code.uses_twins) arguments.find_twins(arena);
  const Program program(TaskMaker(arguments, code, outputs.data(), arena).tasks(), true, true, arena);
  const std::vector<int> starts = pass_starts(program);
  Explanation explanation = explain_program(arguments, code, &program, starts, sources);
  if (!times) return explanation;
  std::vector<std::byte*> bases(first_array_base);
  Program::add_own_bases(bases.data(), arena.take_bytes(program.temporary_bytes()));
  for (const Strided& input : arguments.inputs) bases.push_back(input.data);
  for (const Strided& output : outputs) bases.push_back(output.data);
  time_passes(explanation, true, [&](int pass) { program.run_group(starts.begin()[pass], bases.data()); });
  return explanation;
}

}  // namespace weft::detail::inline WEFT_ISA
