#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include <weft/interchange/onnx/import/interpreter.hpp>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// A statement as nodes of a Graph.
class ImportedOp final : public ImportedOpBase {
 public:
  ImportedOp(std::shared_ptr<const Context> context, const Statement& statement)
      : ImportedOpBase(statement.op, context->limits), context_(std::move(context)), statement_(statement) {
    result_count = statement.outputs.size();
  }

  std::any source() const override {
    return statement_.source != nullptr ? std::any(statement_.source) : std::any();
  }
  std::size_t data_count() const override { return statement_.reads.size(); }

  Values expand(Expansion& expansion, const Values& operands) const override {
    if (!std::ranges::all_of(operands, is_live)) return Values(result_count);
    return Interpreter(*context_, expansion).run(statement_, operands);
  }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (statement_.bodies.empty() || ops.searched.insert(this).second) list_unsupported(statement_, ops);
  }

 private:
  void list_unsupported(const Statement& statement, UnsupportedOps& ops) const {
    const auto list = [&](const auto&... what) {
      ops.users.try_emplace(text(printable(statement.op), what...),
                            printable(context_->prefix + statement.name));
    };
    if (!statement.is_built_in() && statement.op != "Constant" &&
        !context_->converters.contains(statement.op))
      return list();
    for (const auto* slots : {&statement.inputs, &statement.outputs}) {
      for (const int slot : *slots) {
        if (slot != omitted && !computed_type(context_->program[slot].type))
          list(" on ", onnx::type_name(context_->program[slot].type));
      }
    }
    for (const Body& body : statement.bodies) {
      for (const Statement& inner : body.statements) list_unsupported(inner, ops);
    }
  }

  std::shared_ptr<const Context> context_;
  const Statement& statement_;  // which the context holds
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
