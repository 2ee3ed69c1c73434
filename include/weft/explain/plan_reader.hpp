#pragma once

#include <map>
#include <set>
#include <vector>

#include <weft/explain/op_log.hpp>
#include <weft/expr/mapped_op.hpp>
#include <weft/plan/arguments.hpp>

// Turns a plan back into ops. A back end regroups steps in many ways, so it only says which arrays a piece of
// its work reads and which it writes. The ops are those of the steps that lie between the two.
namespace weft::detail {

class PlanReader {
 public:
  const Arguments& arguments;

  /// `inputs` are ops, by slot. For the body of a loop, `loop_node` is the loop's in the outermost trace.
  WEFT_SHARED PlanReader(const Arguments& given, const PlanSources& sources, OpLog& log,
                         const std::vector<int>& inputs, int loop_node = -1)
      : arguments(given),
        plan_(given.plan),
        sources_(sources),
        log_(log),
        loop_node_(loop_node),
        makers_(plan_.stored.size(), -1),
        in_memory_(plan_.stored.size(), -1) {
    for (int index = 0; const Step& step : plan_.steps) {
      if (step.kind != Kind::elementwise) makers_[step.result] = index;
      for (const Sink& sink : plan_.sinks[step.sinks]) makers_[sink.stored] = index;
      ++index;
    }
    for (int stored = 0; stored < plan_.stored.size(); ++stored) {
      if (const int slot = plan_.stored[stored].slot; slot >= 0) in_memory_[stored] = inputs.begin()[slot];
    }
  }

  const Step& maker_of(int stored) const { return plan_.steps[makers_[stored]]; }
  int outermost(int traced) const { return loop_node_ >= 0 ? loop_node_ : traced; }

  /// The op whose result is in memory as a stored array, or -1.
  int op_of(int stored) const { return in_memory_[stored]; }

  /// Adds the ops that give the `wanted` arrays from those in memory, and returns the last for each. Of views
  /// that were copied, it takes those in `read` as they are.
  WEFT_SHARED std::vector<int> compute(const std::vector<int>& wanted, const std::set<int>& read) {
    values_.clear();
    std::map<int, Needed> steps;
    const auto need = [&](int stored) {
      if (stored < 0) return;
      const bool is_copied_view = makers_[stored] >= 0 && maker_of(stored).kind == Kind::view;
      if (in_memory_[stored] >= 0 && (!is_copied_view || read.contains(stored))) {
        values_[stored] = in_memory_[stored];
      } else if (const Shape& shape = arguments.shape_of(stored); element_count(shape) == 0) {
        values_[stored] =
            log_.add({.op = "Const", .dtype = plan_.stored[stored].dtype, .shape = shape, .name = "empty"});
      } else {
        steps[makers_[stored]].arrays.insert(stored);
      }
    };
    for (const int stored : wanted) need(stored);
    for (auto each = steps.end(); each != steps.begin();) {
      const Step& step = plan_.steps[(--each)->first];
      const bool is_stage = step.kind == Kind::elementwise;
      if (is_stage) each->second.lines = lines_behind(step, each->second.arrays);
      for (int port = 0; port < step.reads.count; ++port) {
        if (!is_stage || each->second.lines.begin()[port]) need(plan_.read(step, port));
      }
    }
    for (const auto& [index, needed] : steps) {
      const Step& step = plan_.steps[index];
      step.kind == Kind::elementwise ? add_stage(step, needed) : add_step(step);
    }
    std::vector<int> found;
    for (const int stored : wanted) found.push_back(values_.at(stored));
    return found;
  }

  /// Notes that an op's result is now in memory. An op that has a name already is copied.
  WEFT_SHARED void store(int stored, int op, std::string name, bool is_result) {
    if (!log_[op].name.empty())
      op = add({.op = "Identity", .operands = {op}}, stored, plan_.stored[stored].node);
    log_[op].name = std::move(name);
    log_[op].shape = arguments.shape_of(stored);
    log_[op].is_result = is_result;
    in_memory_[stored] = op;
  }

  /// An op with the type and shape of a stored array.
  WEFT_SHARED int add(ExplainedOp op, int stored, int traced) {
    op.dtype = plan_.stored[stored].dtype;
    op.shape = arguments.shape_of(stored);
    sources_.locate(outermost(traced), op);
    return log_.add(std::move(op));
  }

 private:
  struct Needed {
    std::set<int> arrays;
    std::vector<bool> lines;  // of a stage
  };

  WEFT_SHARED std::vector<bool> lines_behind(const Step& stage, const std::set<int>& arrays) const {
    const Items<const Instruction> lines = plan_.instructions[stage.instructions];
    std::vector<bool> used(static_cast<std::size_t>(lines.size()));
    for (const Sink& sink : plan_.sinks[stage.sinks]) {
      if (arrays.contains(sink.stored)) used.begin()[sink.instruction] = true;
    }
    for (int at = lines.size() - 1; at >= 0; --at) {
      const int count = lines[at].form == Form::quotient ? 2 : lines[at].operand_count;
      for (int i = 0; used.begin()[at] && i < count; ++i) used.begin()[lines[at].operands[i]] = true;
    }
    return used;
  }

  WEFT_SHARED void add_stage(const Step& stage, const Needed& needed) {
    List<int> made(stage.instructions.count, -1);
    for (int at = 0; at < made.size(); ++at) {
      const Instruction& line = plan_.instructions[stage.instructions.first + at];
      if (!needed.lines.begin()[at]) continue;
      made[at] = line.form == Form::load ? values_.at(plan_.read(stage, at)) : add_line(line, made);
    }
    for (const Sink& sink : plan_.sinks[stage.sinks]) {
      if (!needed.arrays.contains(sink.stored)) continue;
      values_[sink.stored] =
          sink.reduces ? add_reduction(sink, made[sink.instruction]) : made[sink.instruction];
    }
  }

  /// One that undoes a broadcast is shown as the sum that it turns out to be.
  WEFT_SHARED int add_reduction(const Sink& sink, int operand) {
    const bool undoes_broadcast = sink.op->shape_like >= 0;
    const Shape& domain = arguments.shapes[sink.domain];
    if (undoes_broadcast && domain == arguments.shape_of(sink.stored)) return operand;
    const int made = add_whole(*sink.op, {operand}, sink.attributes, sink.shapes, sink.stored, sink.node);
    if (!undoes_broadcast) return made;
    const Scratch scratch;
    const AxisSet reduced = sink.op->reduced_axes(arguments.attributes(sink.attributes),
                                                  arguments.gather_shapes(sink.shapes, *scratch));
    Dims axes;
    for (int axis = 0; axis < domain.size(); ++axis) {
      if (reduced.has(axis)) axes.push_back(axis);
    }
    log_[made].op = "Sum";
    log_[made].mapped_axes = 0;
    log_[made].attributes = {{"axis", text(axes)}};
    return made;
  }

  WEFT_SHARED int add_line(const Instruction& line, const List<int>& made) {
    if (line.form == Form::constant) return log_.add_number(line.dtype, line.literal);
    std::vector<int> in;
    for (int i = 0; i < line.operand_count; ++i) in.push_back(made[line.operands[i]]);
    const auto apply = [&](std::string_view op, std::vector<int> operands) {
      return add_elementwise(op, std::move(operands), line.dtype, line.node);
    };
    switch (line.form) {
      case Form::fma: return apply("Add", {apply("Mul", {in[0], in[1]}), in[2]});
      case Form::fms: return apply("Sub", {apply("Mul", {in[0], in[1]}), in[2]});
      case Form::fnma: return apply("Sub", {in[2], apply("Mul", {in[0], in[1]})});
      case Form::quotient: return apply("Div", {in[0], in[1]});
      default:
        return line.form == Form::copy || line.op->meaning == Meaning::passes ? in[0]
                                                                              : apply(line.op->name, in);
    }
  }

  WEFT_SHARED int add_elementwise(std::string_view name, std::vector<int> operands, DType dtype, int traced) {
    ExplainedOp op{std::string(name), std::move(operands), dtype};
    for (const int operand : op.operands) op.shape = broadcast_shapes(name, op.shape, log_[operand].shape);
    op.flops = element_count(op.shape);
    sources_.locate(outermost(traced), op);
    return log_.add(std::move(op));
  }

  WEFT_SHARED void add_step(const Step& step) {
    std::vector<int> operands;
    for (const int stored : plan_.links[step.reads]) {
      if (stored >= 0) operands.push_back(values_.at(stored));
    }
    const int total = step.adds ? operands.back() : -1;
    if (step.adds) operands.pop_back();
    const Index updates = operands.empty() ? 0 : element_count(log_[operands[0]].shape);
    if (step.kind == Kind::array && step.op->meaning == Meaning::overwrites)
      std::swap(operands.front(), operands.back());  // as users call it
    int made = add_whole(*step.op, std::move(operands), step.attributes, step.shapes, step.result, step.node);
    if (step.adds) {
      made = add_elementwise("Add", {total, made}, log_[made].dtype, step.node);
      // The gradient of a slice or a gather is added only where it has elements.
      if (step.op->flow != Flow::mixes) log_[made].flops = log_[made - 1].flops > 0 ? 0 : updates;
    }
    values_[step.result] = made;
  }

  /// A reduction, a view or an array op. One under `vmap` is described by one of its items.
  WEFT_SHARED int add_whole(const OpInfo& op, std::vector<int> operands, AttributeRef attributes,
                            Range shapes, int stored, int traced) {
    std::vector<Shape> in;
    for (const int each : plan_.links[shapes]) in.push_back(arguments.shapes[each]);
    ExplainedOp item{
        .op = std::string(op.name), .operands = std::move(operands), .shape = arguments.shape_of(stored)};
    Index items = 1;
    for (int axis = 0; axis < op.mapped_axes; ++axis) {
      Index extent = item.shape[0];
      for (Shape& shape : in) extent = greater(extent, std::exchange(shape, without_first(shape))[0]);
      item.shape.erase(0);
      items *= extent;
    }
    sources_.describe(unmapped(op), arguments.attributes(attributes), in, item);
    item.flops *= items;
    item.mapped_axes = op.mapped_axes;
    return add(std::move(item), stored, traced);
  }

  const Plan& plan_;
  const PlanSources& sources_;
  OpLog& log_;
  int loop_node_;
  List<int> makers_;           // by stored array: a step
  List<int> in_memory_;        // by stored array: an op
  std::map<int, int> values_;  // the same, for all that one call of `compute` meets
};

}  // namespace weft::detail
