#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <utility>

#include <weft/interchange/import/importer.hpp>
#include <weft/interchange/import/loops.hpp>
#include <weft/interchange/onnx/import/node_use.hpp>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// What the nodes of one import share.
struct Context {
  const Converters& converters;
  Limits limits;
  std::string prefix;
  /// Gives a result the type that its slot has.
  Value (*conform)(Value result, const Slot& slot);
  Program program{};
};

/// Converts one statement of the model's own graph, with the bodies that it runs.
class Interpreter {
 public:
  TurnCount turns;
  Values turn_numbers;  // of the loops around the statement that is being converted

  Interpreter(const Context& context, Expansion& expansion)
      : turns(context.limits), context_(context), expansion_(expansion) {}

  /// `operands` has a value for each slot that it reads. Results that are left out are empty.
  Values run(const Statement& statement, const Values& operands) {
    for (std::size_t i = 0; i < operands.size(); ++i) values_[statement.reads[i]] = operands[i];
    return converted(statement);
  }

  Values call(const Body& body, const Values& arguments) {
    NodeUse::expect(arguments.size() == body.inputs.size(), body.attribute, " takes ", body.inputs.size(),
                    " inputs, not ", arguments.size());
    expansion_.budget().count_nodes(1 + body.statements.size(), 0);
    for (std::size_t i = 0; i < arguments.size(); ++i) values_[body.inputs[i]] = arguments[i];
    for (const Statement& statement : body.statements) {
      const Values results = converted(statement);
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (statement.outputs[i] != omitted) values_[statement.outputs[i]] = results[i];
      }
    }
    return values_of(body.outputs);
  }

 private:
  Values values_of(const std::vector<int>& slots) const {
    Values values;
    for (const int slot : slots) values.push_back(slot == omitted ? Value() : values_.at(slot));
    return values;
  }

  Values converted(const Statement& statement) {
    if (statement.constant) return {expansion_.constant(statement.constant)};
    const NodeUse op{{expansion_, values_of(statement.inputs)}, statement, context_.program, *this};
    return errors_.naming(context_.prefix, statement, [&] {
      const auto is_inert = [](std::string_view key, const auto& /*value*/) { return key.starts_with('_'); };
      Values results = statement.op == "Identity"
                           ? Values{op.any(0)}
                           : convert(context_.converters, op, statement.attributes, is_inert);
      results.resize(statement.outputs.size());
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (!op.wants(i)) continue;
        op.expect(is_live(results[i]), "it has no result ", i);
        if (!expansion_.lists.contains(results[i].node()))
          results[i] = context_.conform(results[i], context_.program[statement.outputs[i]]);
      }
      return results;
    });
  }

  const Context& context_;
  Expansion& expansion_;
  std::unordered_map<int, Value> values_;  // by slot
  NodeErrors errors_;
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
