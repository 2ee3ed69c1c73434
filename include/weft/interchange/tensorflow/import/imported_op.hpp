#pragma once

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/op_list.hpp>
#include <weft/interchange/tensorflow/import/interpreter.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A statement as a node of a Graph.
class ImportedOp final : public ImportedOpBase {
 public:
  std::shared_ptr<const Context> context;
  std::shared_ptr<const Statement> statement;
  bool follows_assignment = false;  // to a reference variable, through any chain of inputs

  ImportedOp(std::shared_ptr<const Context> shared, std::shared_ptr<const Statement> own)
      : ImportedOpBase(own->node.op, shared->limits), context(std::move(shared)), statement(std::move(own)) {}

  std::any source() const override { return &statement->node; }
  std::size_t data_count() const override { return statement->data_count(); }

  Values expand(Expansion& expansion, const Values& given) const override {
    Values operands = given;
    for (Value& operand : operands) {
      const auto alias =
          follows_assignment ? expansion.aliases.find(operand.node()) : expansion.aliases.end();
      if (alias != expansion.aliases.end()) operand = {*expansion.graph, alias->second};
    }
    Values results = Interpreter(*context, expansion).run(*statement, std::move(operands));
    return results.empty() ? Values(result_count) : results;
  }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (!ops.searched.insert(this).second) return;
    for_each_statement(ops.searched, [&](const Statement& each) {
      const NodeDef& node = each.node;
      if (!each.loop.empty() || context->library.signature(node.op) != nullptr) return;
      const std::string name = printable(context->prefix + node.name);
      if (!context->converters.contains(node.op)) ops.users.try_emplace(printable(node.op), name);
      const DataType type =
          attr_of(node, "T").type.value_or(attr_of(node, "dtype").type.value_or(DataType::DT_FLOAT));
      const bool only_passes =
          is_one_of(node.op, "Const Identity PlaceholderWithDefault Switch Merge Enter Exit NextIteration");
      const bool is_opaque =
          type == DataType::DT_STRING || type == DataType::DT_RESOURCE || type == DataType::DT_VARIANT;
      if (context->converters.contains(node.op) && (is_opaque ? !only_passes : !computed_type(type)))
        ops.users.try_emplace(text(node.op, " on ", data_type_name(type)), name);
    });
  }

  /// Whether it, or a function that it calls, changes a variable that does not hold strings.
  bool assigns_numbers(Budget& budget) const {
    std::set<const void*> seen;
    bool assigns = false;
    for_each_statement(seen, [&](const Statement& each) {
      budget.count_nodes(1);
      const NodeDef& node = each.node;
      assigns |= is_assignment(node) && attr_of(node, "T").type != DataType::DT_STRING &&
                 attr_of(node, "dtype").type != DataType::DT_STRING;
    });
    return assigns;
  }

 private:
  /// Visits the statement, and those of its loops and of the functions that are not `seen` yet.
  template <class Visit>
  void for_each_statement(std::set<const void*>& seen, Visit visit) const {
    std::vector<const Statement*> pending{statement.get()};
    while (!pending.empty()) {
      const Statement& each = *pending.back();
      pending.pop_back();
      visit(each);
      for (const auto& inner : each.loop) pending.push_back(inner.get());
      std::vector<std::string_view> called{each.node.op};
      gather_function_names(each.node.attr, called);
      for (const std::string_view name : called) {
        const auto function = context->library.functions.find(std::string(name));
        if (function == context->library.functions.end() || !seen.insert(&function->second).second) continue;
        for (const auto& inner : function->second.body) pending.push_back(inner.get());
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
