#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <weft/explain/formula.hpp>
#include <weft/explain/sources.hpp>

namespace weft::detail {

/// The ops of an Explanation while it is made, and the names of those that need one.
class OpLog {
 public:
  std::vector<ExplainedOp> ops;

  WEFT_SHARED explicit OpLog(const PlanSources& sources)
      : taken_(sources.results.begin(), sources.results.end()) {
    for (const ExplainedOp& input : sources.inputs)
      (input.is_weight ? weight_names_ : taken_).insert(input.name);
  }

  int size() const { return static_cast<int>(ops.size()); }
  ExplainedOp& operator[](int index) { return ops.begin()[index]; }

  WEFT_SHARED int add(ExplainedOp op) {
    ops.push_back(std::move(op));
    return size() - 1;
  }

  WEFT_SHARED int add_number(DType dtype, Literal number) {
    const std::string digits = visit_dtype(dtype, [&]<class T>(T) { return spell(number.as<T>()); });
    return add({.op = "Const", .dtype = dtype, .name = brief_value(digits)});
  }

  /// `t1`, then `t2`, but none that an input or a result has.
  WEFT_SHARED std::string new_name(const std::string& stem) {
    std::string name;
    do name = text(stem, ++counts_[stem]);
    while (taken_.contains(name) || weight_names_.contains(name));
    return name;
  }

  /// Gives a pass the ops from `first` on, and with them its formula, its nodes and its flops.
  WEFT_SHARED void finish(Pass& pass, int first) {
    pass.ops = {first, size() - first};
    std::vector<int> own;
    auto inner = pass.body.begin();
    for (int index = first; index < size(); ++index) {
      while (inner != pass.body.end() && index >= inner->ops.end()) ++inner;
      if (inner == pass.body.end() || index < inner->ops.first) own.push_back(index);
    }
    name_shared_and_deep(own);
    tell_weights_apart(own);
    std::set<std::string_view> seen;
    for (const int index : own) {
      const ExplainedOp& op = (*this)[index];
      pass.flops += op.flops;
      const bool does_work = !op.operands.empty() && (op.flops > 0 || !op.name.empty());
      if (!op.node.empty() && does_work && seen.insert(op.node).second) pass.nodes.push_back(op.node);
    }
    pass.formula = FormulaWriter::write(ops, own);
  }

 private:
  /// So that a formula says nothing twice, and no statement is too long to read.
  WEFT_SHARED void name_shared_and_deep(const std::vector<int>& own) {
    constexpr int longest = 16;
    std::map<int, int> uses;
    std::map<int, int> lengths;
    for (const int index : own) {
      for (const int operand : (*this)[index].operands) ++uses[operand];
    }
    for (const int index : own) {
      ExplainedOp& op = (*this)[index];
      int length = 1;
      for (const int operand : op.operands) length += lengths[operand];
      if (op.name.empty() && (uses[index] != 1 || length > longest)) op.name = new_name("v");
      if (op.name.empty()) lengths[index] = length;
    }
  }

  /// Many layers call theirs `weight`. Where two meet in one pass, the second gets a number.
  WEFT_SHARED void tell_weights_apart(const std::vector<int>& own) {
    std::map<std::string, int> owners;
    for (const int index : own) {
      for (const int operand : (*this)[index].operands) {
        std::string& name = (*this)[operand].name;
        if (!(*this)[operand].is_weight) continue;
        if (taken_.contains(name) || owners.try_emplace(name, operand).first->second != operand)
          name = new_name(name + '_');
      }
    }
  }

  std::set<std::string> taken_;  // by results, and by inputs that are no weights
  std::set<std::string> weight_names_;
  std::map<std::string, int> counts_;
};

}  // namespace weft::detail
