#pragma once

#include <string>
#include <utility>
#include <vector>

#include <weft/cuda/ops/codes.hpp>
#include <weft/plan/planner.hpp>
#include <weft/plan/throwing_steps.hpp>

namespace weft::detail::gpu {

/// A GPU computes a value twice sooner than it stores and loads it. A kernel's parameters are limited, and a
/// long one is slow to compile.
inline constexpr Target gpu_target{.lanes = 4, .has_fma = true, .worth_storing = 100, .most_fused = 1000};

/// The Plan of a Trace whose shapes are known, with a GPU's code for its ops.
class SpeltPlan {
 public:
  /// `codes` are by traced node, and null where there is none.
  SpeltPlan(const Trace& trace, const List<int>& outputs, std::vector<const OpCode*> codes, bool fuses)
      : tables_(Planner(trace, outputs, gpu_target, fuses).plan()),
        plan_(refer_to(tables_)),
        shapes_(trace.known_shapes.begin(), trace.known_shapes.end()),
        codes_(std::move(codes)),
        patterns_(trace.size()),
        is_view_(plan_.stored.size(), false),
        fuses_(fuses) {
    for (const Instruction& line : plan_.instructions) {
      if (line.form == Form::op)
        patterns_[line.node] = spell(trace.nodes[line.node], codes_.begin()[line.node]);
    }
    for (const Sink& sink : plan_.sinks) {
      if (sink.reduces && codes_.begin()[sink.node] == nullptr) refuse(*sink.op);
    }
    for (const Step& step : plan_.steps) {
      if (step.kind == Kind::view) is_view_[step.result] = true;
      if (step.kind != Kind::array || is_known_ahead(*step.op)) continue;
      const OpCode* code = codes_.begin()[step.node];
      if (!is_loop_part(step.op->meaning) && (code == nullptr || code->add_tasks == nullptr))
        refuse(*step.op);
      throwing_steps_ += may_throw(step) ? 1U : 0U;
    }
    const Scratch scratch;
    last_throwing_step_ = find_last_throwing_step(Arguments(plan_, *scratch), *scratch);
  }

  SpeltPlan(const SpeltPlan&) = delete;
  SpeltPlan& operator=(const SpeltPlan&) = delete;
  ~SpeltPlan() = default;

  /// Whether an array op's result follows from shapes alone, and so needs no kernel.
  static bool is_known_ahead(const OpInfo& op) {
    return op.id == id_of<Positions> || op.id == id_of<PositionsAlong> || op.id == id_of<Count>;
  }

  const Plan& plan() const { return plan_; }
  bool fuses() const { return fuses_; }
  std::size_t throwing_steps() const { return throwing_steps_; }
  int last_throwing_step() const { return last_throwing_step_; }
  bool is_view(int stored) const { return is_view_[stored]; }
  const OpCode& code_of(int node) const { return *codes_.begin()[node]; }
  const Index* words_of(AttributeRef attributes) const {
    return plan_.words.begin() + attributes.words.first;
  }

  /// By class.
  Items<const Shape> shapes() const { return shapes_; }
  const Shape& shape_of(int stored) const { return shapes()[plan_.stored[stored].shape]; }

  std::vector<Shape> shapes_of(Range classes) const {
    std::vector<Shape> found;
    for (const int each : plan_.links[classes]) found.push_back(shapes()[each]);
    return found;
  }

  std::string pattern_of(const Instruction& line) const {
    switch (line.form) {
      case Form::constant: return spell_literal(line.dtype, line.literal);
      case Form::copy: return "$0";
      case Form::fma: return "fma($0, $1, $2)";
      case Form::fms: return "fms($0, $1, $2)";
      case Form::fnma: return "fnma($0, $1, $2)";
      default: return patterns_[line.node];
    }
  }

 private:
  [[noreturn]] static void refuse(const OpInfo& op, const char* why = "") {
    fail<DeviceError>("cuda: the op ", op.name, " has no GPU kernel", why);
  }

  static std::string spell(const Trace::Node& node, const OpCode* code) try {
    if (code == nullptr) refuse(*node.op, "; include <weft/cuda.hpp> in the file that adds it to the Graph");
    if (code->spell == nullptr)
      refuse(*node.op, ", since it is_cpu_only, or its compute() takes only xsimd batches");
    return code->spell(node.operand_type);
  } catch (const symbolic::Branches&) {
    refuse(*node.op, ", since its compute() branches on its operands; use select");
  }

  PlanDraft tables_;
  Plan plan_;
  std::vector<Shape> shapes_;
  std::vector<const OpCode*> codes_;
  List<std::string> patterns_;  // by traced node
  List<bool> is_view_;          // by stored array
  bool fuses_;
  std::size_t throwing_steps_ = 0;
  int last_throwing_step_ = -1;
};

}  // namespace weft::detail::gpu
