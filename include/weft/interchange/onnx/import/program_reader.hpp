#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <weft/core/seal.hpp>
#include <weft/core/widen.hpp>
#include <weft/graph/budget.hpp>
#include <weft/interchange/import/op_use.hpp>
#include <weft/interchange/onnx/import/node_order.hpp>
#include <weft/interchange/onnx/import/result_types.hpp>

namespace weft::detail::inline WEFT_ISA::from_onnx {

/// Makes a Program's slots and statements from its model.
WEFT_SHARED class ProgramReader {
 public:
  /// The types of an op that is not `is_known` are taken from the file.
  ProgramReader(Program& program, Budget& budget, bool (*is_known)(const std::string& op))
      : program_(program), budget_(budget), is_known_(is_known) {
    OnnxModel& model = program.model;
    for (OnnxFunction& function : model.functions)
      functions_[{domain_of(function.domain), function.name, function.overload}] = &function;
    for (const OnnxValueInfo& input : model.graph.input) taken_.insert(input.name);
    for (const OnnxTensor& initializer : model.graph.initializer) taken_.insert(initializer.name);
    for (const OnnxNode& node : model.graph.node) taken_.insert(node.output.begin(), node.output.end());
    program.main = read_graph(model.graph, {.opset = onnx::standard_opset(model.opset_import)}, nullptr);
    for (const int output : program.main.outputs)
      program.slots[static_cast<std::size_t>(output)].is_output = true;
  }

 private:
  /// A graph, or one call of a function.
  struct Scope {
    const Scope* outer{};
    std::int64_t opset{};
    const Attributes* arguments{};  // of the call
    std::string prefix{};           // of the names in a call
    int depth{};
    std::unordered_map<std::string_view, int> slots{};
    std::unordered_map<std::string_view, const OnnxType*> declared{};
  };

  static std::string_view domain_of(const std::string& domain) {
    return onnx::is_standard_domain(domain) ? std::string_view() : domain;
  }

  int deeper_than(const Scope& scope) const {
    if (scope.depth >= budget_.limits.max_nesting)
      fail<ValueError>("subgraphs and functions nest more than ", budget_.limits.max_nesting,
                       " deep (Limits::max_nesting)");
    return scope.depth + 1;
  }

  int define(Scope& scope, const std::string& name, OnnxDataType type) {
    if (name.empty()) return omitted;
    const auto slot = static_cast<int>(program_.slots.size());
    if (!scope.slots.emplace(name, slot).second)
      fail<ValueError>("the value ", excerpt(name), " is defined twice");
    std::string full = scope.prefix + name;
    if (!scope.prefix.empty() && !taken_.insert(full).second) {
      do full = text(scope.prefix, name, '_', ++repeats_);
      while (!taken_.insert(full).second);
    }
    budget_.take(sizeof(Slot) + full.size());
    program_.slots.push_back({std::move(full), type, declared(scope, name)});
    return slot;
  }

  static const OnnxType* declared(const Scope& scope, const std::string& name) {
    const auto found = scope.declared.find(name);
    return found == scope.declared.end() ? nullptr : found->second;
  }

  static int find(const Scope& scope, const std::string& name, std::string_view reader) {
    for (const Scope* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->slots.find(name); found != each->slots.end()) return found->second;
    }
    fail<ValueError>(excerpt(reader), " reads ", excerpt(name), ", which nothing gives before it");
  }

  /// `holder` is the statement whose body it is, if it is not the model's own graph.
  Body read_graph(OnnxGraph& graph, Scope scope, const Statement* holder) {
    Body body;
    budget_.count_nodes(1 + graph.input.size() + graph.initializer.size(), 0);
    for (const auto* values : {&graph.input, &graph.output, &graph.value_info}) {
      for (const OnnxValueInfo& value : *values) scope.declared.emplace(value.name, &value.type);
    }
    for (OnnxTensor& tensor : graph.initializer)
      body.statements.push_back(
          constant(scope, tensor.name, tensor.data_type, [&] { return taken_from(tensor); }));
    for (const OnnxSparseTensor& tensor : graph.sparse_initializer)
      body.statements.push_back(
          constant(scope, tensor.values.name, tensor.values.data_type, [&] { return dense(tensor); }));
    for (Statement& initializer : body.statements) initializer.is_initializer = true;
    const auto first_input = static_cast<int>(program_.slots.size());
    for (const OnnxValueInfo& input : graph.input) {
      if (input.name.empty()) fail<ValueError>("an input of the graph ", excerpt(graph.name), " has no name");
      if (scope.slots.contains(input.name) && scope.slots[input.name] < first_input)
        continue;  // it has a default
      OnnxDataType type = element_type(&input.type);
      if (type == OnnxDataType::undefined && holder != nullptr)
        type = argument_type(program_, *holder, body.inputs.size());
      body.inputs.push_back(define(scope, input.name, type));
    }
    for (OnnxNode* node : in_order(graph.node)) read_node(*node, scope, body);
    for (const OnnxValueInfo& output : graph.output) {
      body.outputs.push_back(find(scope, output.name, "the graph's output"));
      if (body.outputs.back() == omitted)
        fail<ValueError>("the output ", excerpt(output.name), " is left out");
    }
    return body;
  }

  /// A function's constant is the same for all its calls.
  std::shared_ptr<Tensor> taken_from(OnnxTensor& tensor) {
    std::shared_ptr<Tensor>& known = constants_[&tensor];
    if (!known) {
      known = std::make_shared<Tensor>(widened(to_tensor(tensor)));
      Seal::put_on(*known);
      std::string().swap(tensor.raw_data);
      std::vector<float>().swap(tensor.float_data);
    }
    return known;
  }

  std::shared_ptr<Tensor> dense(const OnnxSparseTensor& sparse) {
    auto tensor = std::make_shared<Tensor>(widened(to_tensor(sparse, budget_.limits)));
    budget_.take(tensor->dtype(), tensor->shape());
    return tensor;
  }

  Statement constant(Scope& scope, const std::string& name, OnnxDataType type, const auto& elements) {
    if (name.empty()) fail<ValueError>("a constant has no name");
    Statement statement{.name = name, .op = "Constant", .outputs = {define(scope, name, type)}};
    if (computed_type(type)) statement.constant = elements();
    return statement;
  }

  Statement constant_node(Scope& scope, const Statement& node) {
    if (node.attributes.size() != 1 || node.source->output.size() != 1)
      fail<ValueError>("the Constant ", excerpt(node.name), " must have one value and one result");
    // The model is this reader's own.
    auto& value = const_cast<OnnxAttribute&>(*node.attributes.begin()->second);  // NOLINT(*-const-cast)
    const std::string_view key = node.attributes.begin()->first;
    const std::string& name = node.source->output[0];
    if (value.t) return constant(scope, name, value.t->data_type, [&] { return taken_from(*value.t); });
    if (value.sparse_tensor)
      return constant(scope, name, value.sparse_tensor->values.data_type,
                      [&] { return dense(*value.sparse_tensor); });
    OnnxTensor spelled{.data_type = OnnxDataType::string};
    if (key == "value_float") spelled = {{}, OnnxDataType::float32, {value.f.value_or(0)}};
    if (key == "value_floats") spelled = {{std::ssize(value.floats)}, OnnxDataType::float32, value.floats};
    if (key == "value_int") spelled = {.data_type = OnnxDataType::int64, .int64_data = {value.i.value_or(0)}};
    if (key == "value_ints")
      spelled = {
          .dims = {std::ssize(value.ints)}, .data_type = OnnxDataType::int64, .int64_data = value.ints};
    return constant(scope, name, spelled.data_type, [&] {
      auto tensor = std::make_shared<Tensor>(to_tensor(spelled));
      budget_.take(tensor->dtype(), tensor->shape());
      return tensor;
    });
  }

  static Attributes bound_attributes(const OnnxNode& node, const Scope& scope) {
    Attributes attributes;
    for (const OnnxAttribute& attribute : node.attribute) {
      if (attribute.ref_attr_name.empty()) {
        attributes[attribute.name] = &attribute;
      } else if (scope.arguments != nullptr && scope.arguments->contains(attribute.ref_attr_name)) {
        attributes[attribute.name] = scope.arguments->at(attribute.ref_attr_name);
      }
    }
    return attributes;
  }

  void read_node(const OnnxNode& node, Scope& scope, Body& body) {
    budget_.count_nodes(1, node.input.size() + node.output.size() + node.attribute.size());
    const std::string& own_name = node.name.empty() && !node.output.empty() ? node.output[0] : node.name;
    Statement statement{scope.prefix + own_name, onnx::full_op_name(node), &node, scope.opset,
                        bound_attributes(node, scope)};
    budget_.take(sizeof(Statement) + statement.name.size() + statement.op.size());
    for (const std::string& name : node.input)
      statement.inputs.push_back(name.empty() ? omitted : find(scope, name, statement.name));
    if (const auto called = functions_.find({domain_of(node.domain), node.op_type, node.overload});
        called != functions_.end())
      return read_call(*called->second, statement, scope, body);
    if (statement.op == "Constant") return body.statements.push_back(constant_node(scope, statement));
    std::ranges::copy_if(statement.inputs, std::back_inserter(statement.reads),
                         [](int slot) { return slot != omitted; });
    read_bodies(statement, scope);
    if (node.output.size() > importing::most_results)
      fail<ValueError>("the node ", excerpt(statement.name), " has too many results");
    for (const std::string& name : node.output) {
      const OnnxDataType stated =
          is_known_(statement.op) ? OnnxDataType::undefined : element_type(declared(scope, name));
      statement.outputs.push_back(define(scope, name,
                                         stated != OnnxDataType::undefined
                                             ? stated
                                             : result_type(program_, statement, statement.outputs.size())));
    }
    body.statements.push_back(std::move(statement));
  }

  void read_bodies(Statement& statement, const Scope& scope) {
    const auto first_inside = static_cast<int>(program_.slots.size());
    std::unordered_set<int> seen;
    const auto read = [&](int slot) {
      if (slot < first_inside && seen.insert(slot).second) statement.reads.push_back(slot);
    };
    for (const auto& [key, attribute] : statement.attributes) {
      if (!attribute->g) continue;
      auto& graph = const_cast<OnnxGraph&>(*attribute->g);  // NOLINT(*-const-cast)
      Body body = read_graph(graph, {&scope, scope.opset, scope.arguments, scope.prefix, deeper_than(scope)},
                             &statement);
      body.attribute = key;
      for (const Statement& inner : body.statements) std::ranges::for_each(inner.reads, read);
      std::ranges::for_each(body.outputs, read);
      statement.bodies.push_back(std::move(body));
    }
  }

  void read_call(OnnxFunction& function, Statement& call, Scope& caller, Body& body) {
    const OnnxNode& node = *call.source;
    if (node.input.size() > function.input.size() || node.output.size() > function.output.size())
      fail<ValueError>("the node ", excerpt(call.name), " has more inputs or results than the function ",
                       excerpt(function.name));
    budget_.count_nodes(1, function.input.size() + function.attribute_proto.size());
    for (const OnnxAttribute& usual : function.attribute_proto) call.attributes.emplace(usual.name, &usual);
    const std::int64_t opset = onnx::standard_opset(function.opset_import);
    Scope scope{nullptr, opset > 0 ? opset : caller.opset, &call.attributes, call.name + '/',
                deeper_than(caller)};
    call.inputs.resize(function.input.size(), omitted);
    for (std::size_t i = 0; i < function.input.size(); ++i) scope.slots[function.input[i]] = call.inputs[i];
    for (OnnxNode* inner : in_order(function.node)) read_node(*inner, scope, body);
    for (std::size_t i = 0; i < node.output.size(); ++i) {
      if (node.output[i].empty()) continue;
      const int result = find(scope, function.output[i], function.name);
      if (result == omitted)
        fail<ValueError>("the function ", excerpt(function.name), " gives an input that is left out");
      body.statements.push_back({.name = call.name,
                                 .op = "Identity",
                                 .inputs = {result},
                                 .outputs = {define(caller, node.output[i], program_[result].type)},
                                 .reads = {result}});
    }
  }

  Program& program_;
  Budget& budget_;
  bool (*is_known_)(const std::string& op);
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, OnnxFunction*> functions_;
  std::unordered_map<const OnnxTensor*, std::shared_ptr<Tensor>> constants_;
  std::unordered_set<std::string> taken_;  // the names that a function's values must not get
  std::size_t repeats_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
