#pragma once

#include <utility>

#include <weft/plan/levels.hpp>
#include <weft/plan/shape_steps.hpp>

// The last step of planning. At each level, every stored elementwise node and every reduction is a sink.
// Sinks that share work are *joined*, each group under a *leader*, and a group becomes one stage.
namespace weft::detail {

/// Cuts a lowered trace into steps, level by level. The sinks of a level that share work make one fused
/// stage.
class Planner {
 public:
  constexpr Planner(const Trace& trace, const List<int>& outputs, Target target, bool fuses)
      : trace_(trace),
        lowering_(trace, outputs, target, fuses),
        levels_(lowering_, fuses),
        marks_(lowering_.nodes.size()),
        fuses_(fuses) {
    plan_.results = List<Result>(outputs.size());
  }

  constexpr PlanDraft plan() && {
    const List<int> first_at_level = thread_by_level();
    for (int level = 0; level < levels_.count(); ++level) {
      List<int> sinks;
      for (int node = first_at_level[level]; node >= 0; node = marks_[node].next_at_level) {
        const Kind kind = lowering_.nodes[node].kind;
        if (kind == Kind::view || kind == Kind::array) add_op_step(node);
        if (kind == Kind::elementwise || kind == Kind::reduction) sinks.push(node);
      }
      add_stages(sinks, level);
    }
    if (trace_.known_shapes.empty()) plan_shapes(plan_, lowering_);
    find_last_readers();
    copy_slots();
    return std::move(plan_);
  }

 private:
  /// Sinks that share no work stop joining here. Preparing a stage takes its loads times its sinks.
  static constexpr int crowded = 64;

  struct Mark {
    int stored = -1;
    int next_at_level = -1;
    int reached_by = -1;  // the last sink whose walk came here
    int leader = -1;      // of a sink: another of its stage
    int sinks = 1;        // of a leader: in its stage
    int next_in_stage = -1;
    int stage = -1;  // the last step to give it an instruction
    Section section{};
    int instruction = -1;
  };

  constexpr const Trace::Node& traced(int node) const { return trace_.nodes[lowering_.nodes[node].origin]; }
  constexpr bool reduces(int node) const { return lowering_.nodes[node].kind == Kind::reduction; }

  /// What a sink stores or reduces.
  constexpr int source_of(int sink) const { return reduces(sink) ? lowering_.operands(sink)[0] : sink; }

  constexpr bool is_loaded(int node, int level) const {
    return lowering_.nodes[node].kind != Kind::elementwise ||
           (levels_[node].stored && levels_[node].level < level);
  }

  constexpr List<int> thread_by_level() {
    List<int> first(levels_.count(), -1);
    for (int node = marks_.size() - 1; node >= 0; --node) {
      if (!levels_[node].stored) continue;
      const int output = lowering_.nodes[node].output;
      const int slot = lowering_.nodes[node].kind == Kind::input ? traced(node).slot : -1;
      const Trace::Node& origin = traced(node);
      const Range noted = slot < 0 ? Range{} : origin.attributes.words;
      const int outer_axes = noted.count > 0 ? static_cast<int>(trace_.words[noted.first]) : origin.rank;
      marks_[node].stored = plan_.stored.push({origin.dtype, origin.shape_class, slot, output,
                                               lowering_.nodes[node].origin, origin.rank, outer_axes});
      if (output >= 0) plan_.results[output] = {marks_[node].stored, traced(node).rank};
      marks_[node].next_at_level = std::exchange(first[levels_[node].level], node);
    }
    return first;
  }

  constexpr void add_op_step(int node) {
    Step step;
    step.adds = lowering_.nodes[node].term >= 0;
    const int origin = step.adds ? lowering_.nodes[node].term : lowering_.nodes[node].origin;
    step.kind = lowering_.nodes[node].kind;
    step.op = trace_.nodes[origin].op;
    step.node = origin;
    step.attributes = trace_.nodes[origin].attributes;
    step.result = marks_[node].stored;
    step.shapes = link_operand_shapes(plan_, trace_, origin);
    step.reads = {plan_.links.size(), step.shapes.count};
    for (int i = 0; const int operand : trace_.operands(origin)) {
      plan_.links.push(step.op->role(i++) == Role::shape ? -1 : marks_[lowering_.lowered[operand]].stored);
    }
    if (step.adds) {
      plan_.links.push(marks_[lowering_.operands(node).back()].stored);
      ++step.reads.count;
    }
    plan_.steps.push(step);
  }

  constexpr int leader_of(int sink) const {
    while (marks_[sink].leader >= 0) sink = marks_[sink].leader;
    return sink;
  }

  /// Puts two sinks in one stage, unless their shapes are likely to differ.
  constexpr bool join(int a, int b, bool share_work) {
    const int first = lowering_.nodes[source_of(a)].origin;
    const int second = lowering_.nodes[source_of(b)].origin;
    const bool differ = !trace_.known_shapes.empty() && !trace_.same_shape(first, second);
    if (!fuses_ || differ || lowering_.is_smaller(first, second) || lowering_.is_smaller(second, first))
      return false;
    a = leader_of(a);
    b = leader_of(b);
    if (a == b) return true;
    if (!share_work && marks_[a].sinks + marks_[b].sinks > crowded) return false;
    if (b < a) std::swap(a, b);
    marks_[b].leader = a;
    marks_[a].sinks += marks_[b].sinks;
    return true;
  }

  constexpr void join_previous(int& previous, int sink) {
    if (previous >= 0) join(previous, sink, false);
    previous = sink;
  }

  // Sinks of scalars share one stage, and so do the stored results, even if they have no work in common.
  constexpr void add_stages(const List<int>& sinks, int level) {
    int last_output = -1;
    int last_scalar = -1;
    for (const int sink : sinks) {
      const bool is_output = lowering_.nodes[sink].output >= 0 && !reduces(sink);
      if (traced(source_of(sink)).rank == 0) {
        join_previous(last_scalar, sink);
      } else if (is_output) {
        join_previous(last_output, sink);
      }
      if (sinks.size() > 1) join_sharers(sink, level);
    }
    for (int at = sinks.size() - 1; at >= 0; --at) {
      if (const int sink = sinks[at]; marks_[sink].leader >= 0)
        marks_[sink].next_in_stage = std::exchange(marks_[leader_of(sink)].next_in_stage, sink);
    }
    for (const int leader : sinks) {
      if (marks_[leader].leader < 0) add_stage(leader, level);
    }
  }

  constexpr void join_sharers(int sink, int level) {
    stack_.push(source_of(sink));
    while (stack_.size() > 0) {
      const int node = stack_[stack_.size() - 1];
      stack_.truncate(stack_.size() - 1);
      const int other = std::exchange(marks_[node].reached_by, sink);
      if (other == sink || levels_[node].uniform) continue;
      const bool loaded = is_loaded(node, level);
      if (other >= 0 && levels_[other].level == level && join(other, sink, !loaded)) continue;
      if (loaded) continue;
      for (const int operand : lowering_.operands(node)) stack_.push(operand);
    }
  }

  constexpr void add_stage(int leader, int level) {
    Step step;
    List<int> sections[section_count];
    for (int node = leader; node >= 0; node = marks_[node].next_in_stage)
      collect(sections, source_of(node), level);
    step.instructions.first = plan_.instructions.size();
    step.reads.first = plan_.links.size();
    for (int section = 0; section < section_count; ++section) {
      for (const int node : sections[section]) add_instruction(step, node);
      step.section_starts[section + 1] = step.instructions.count;
    }
    step.sinks.first = plan_.sinks.size();
    for (int node = leader; node >= 0; node = marks_[node].next_in_stage) {
      const int source = source_of(node);
      const Range shapes =
          reduces(node) ? link_operand_shapes(plan_, trace_, lowering_.nodes[node].origin) : Range{};
      plan_.sinks.push({marks_[source].instruction, marks_[node].stored, traced(source).shape_class,
                        reduces(node), traced(node).op, lowering_.nodes[node].origin, traced(node).attributes,
                        shapes});
      ++step.sinks.count;
    }
    plan_.steps.push(step);
  }

  // Depth first, so that each value is computed close to its use.
  constexpr void collect(List<int>* sections, int root, int level) {
    const int stage = plan_.steps.size();
    stack_.push(root);
    while (stack_.size() > 0) {
      const int depth = stack_.size();
      const int node = stack_[depth - 1];
      Mark& mark = marks_[node];
      if (mark.stage != stage) {
        const bool loaded = is_loaded(node, level);
        const Items<const int> operands = lowering_.operands(node);
        mark.section = loaded ? (traced(node).rank == 0 ? Section::scalar_loads : Section::array_loads)
                       : operands.count == 0 ? Section::constants
                                             : Section::hoisted;
        for (int i = loaded ? -1 : operands.count - 1; i >= 0; --i) {
          const Mark& operand = marks_[operands.first[i]];
          if (operand.stage != stage) stack_.push(operands.first[i]);
          if (operand.section == Section::array_loads || operand.section == Section::body)
            mark.section = Section::body;
        }
        if (stack_.size() > depth) continue;
        sections[static_cast<int>(mark.section)].push(node);
        mark.stage = stage;
      }
      stack_.truncate(depth - 1);
    }
  }

  constexpr void add_instruction(Step& step, int node) {
    const Trace::Node& origin = traced(node);
    Mark& mark = marks_[node];
    Instruction line{lowering_.nodes[node].form,   origin.dtype,   0,        {},
                     lowering_.nodes[node].origin, origin.literal, origin.op};
    if (mark.section <= Section::array_loads) {
      line.form = Form::load;
      plan_.links.push(mark.stored);
      ++step.reads.count;
    } else if (const Items<const int> operands = lowering_.operands(node); operands.count > 0) {
      line.operand_count = operands.count;
      for (int i = 0; i < max_fused_operands; ++i)
        line.operands[i] = marks_[operands.first[i < operands.count ? i : 0]].instruction;
    }
    if (mark.section == Section::array_loads) ++step.cost;
    if (mark.section == Section::body) step.cost += levels_.own_cost(node);
    step.has_wide_lanes = step.has_wide_lanes || size_of(line.dtype) == 8;
    mark.instruction = step.instructions.count++;
    plan_.instructions.push(line);
  }

  constexpr void find_last_readers() {
    for (int index = plan_.steps.size() - 1; index >= 0; --index) {
      const Step& step = plan_.steps[index];
      const int reader = step.kind == Kind::view ? plan_.stored[step.result].last_reader : index;
      for (int link = step.reads.first; link < step.reads.end(); ++link) {
        if (plan_.links[link] < 0) continue;
        int& last = plan_.stored[plan_.links[link]].last_reader;
        if (reader > last) last = reader;
      }
    }
  }

  constexpr void copy_slots() {
    for (int slot = 0; slot < trace_.slots.size(); ++slot) {
      const int first_slot = trace_.nodes[trace_.slots[slot].node].slot;
      if (first_slot != slot) plan_.repeats.push({trace_.slots[slot].name, slot, first_slot});
    }
    for (const Index word : trace_.words) plan_.words.push(word);
    plan_.input_slots = trace_.slots.size();
    plan_.attribute_slots = trace_.attribute_slots;
    plan_.mistake = trace_.mistake;
  }

  const Trace& trace_;
  Lowering lowering_;
  Levels levels_;
  List<Mark> marks_;
  bool fuses_;
  List<int> stack_;
  PlanDraft plan_;
};

}  // namespace weft::detail
