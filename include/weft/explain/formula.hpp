#pragma once

#include <string>
#include <vector>

#include <weft/explain/explanation.hpp>
#include <weft/explain/notation.hpp>

namespace weft::detail {

/// Writes some ops as one line of math: `t1 = x * w + 1; result = t1 / sum(t1, axis=1)`. An op that has a
/// name gets a statement of its own.
class FormulaWriter {
 public:
  /// `own` are the ops to write, in order. Each other one that they read has a name.
  WEFT_SHARED static std::string write(const std::vector<ExplainedOp>& ops, const std::vector<int>& own) {
    FormulaWriter writer(ops);
    std::string line;
    for (const int index : own) {
      const ExplainedOp& op = ops.begin()[index];
      if (op.op == "Const" || op.op == "Input") continue;
      Term term = writer.term_for(op);
      if (op.name.empty()) {
        writer.unnamed_[index] = std::move(term);
      } else {
        line += text(line.empty() ? "" : "; ", op.name, " = ", term.text);
      }
    }
    return line;
  }

 private:
  static constexpr int tightest = unary_precedence + 1;

  struct Term {
    std::string text;
    int precedence = tightest;
  };

  explicit FormulaWriter(const std::vector<ExplainedOp>& ops) : ops_(ops) {}

  /// In brackets, unless it binds at least as tightly as `least`.
  WEFT_SHARED std::string operand(int index, int least = 0) const {
    const std::string& name = ops_.begin()[index].name;
    const Term term =
        name.empty() ? unnamed_.at(index) : Term{name, name.starts_with('-') ? unary_precedence : tightest};
    return term.precedence < least ? '(' + term.text + ')' : term.text;
  }

  WEFT_SHARED Term term_for(const ExplainedOp& op) const {
    if (const Operator* sign = operator_of(op.op, op.operands.size())) {
      const int level = sign->precedence;
      if (level == unary_precedence) return {text(sign->sign, operand(op.operands[0], tightest)), level};
      return {text(operand(op.operands[0], level), ' ', sign->sign, ' ', operand(op.operands[1], level + 1)),
              level};
    }
    if (op.op == "Identity") return {operand(op.operands[0]), 0};
    if (op.op == "Slice" && op.mapped_axes == 0)
      return {operand(op.operands[0], tightest) + slice_text(op.attributes)};
    std::vector<std::string> arguments;
    for (const int index : op.operands) arguments.push_back(operand(index));
    for (std::string& attribute : telling_attributes(op.op, op.attributes))
      arguments.push_back(std::move(attribute));
    std::string name = op.op == "Cast" ? std::string(name_of(op.dtype)) : function_name(op.op);
    for (int axis = 0; axis < op.mapped_axes; ++axis) name = "vmap(" + name + ')';
    return {text(name, '(', joined_text(arguments, ", ", std::identity{}), ')')};
  }

  const std::vector<ExplainedOp>& ops_;
  std::map<int, Term> unnamed_;
};

}  // namespace weft::detail
