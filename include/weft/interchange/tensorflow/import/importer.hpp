#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/interchange/import/importer.hpp>
#include <weft/interchange/tensorflow/import/imported_op.hpp>
#include <weft/interchange/tensorflow/import/options.hpp>
#include <weft/interchange/tensorflow/import/result_types.hpp>
#include <weft/interchange/tensorflow/import/variable_values.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Adds a node to a Graph for each tensor of a GraphDef.
template <class...>
class Importer : importing::ImporterBase {
 public:
  ImportedGraphDef imported;

  Importer(GraphBuilder& graph, GraphDef def, const GraphDefImportOptions& options,
           const Converters& converters)
      : ImporterBase(graph, options),
        producer_(def.versions.producer),
        trial_(budget_),
        context_(
            new Context{converters, Library(std::move(def.library), *budget_), options.limits, prefix_}) {
    for (NodeDef& node : def.node) {
      if (node.name.empty() || node.name.find_first_of(":^") != std::string::npos)
        fail<ValueError>(excerpt(node.name), " is not a name for a node");
      if (options.clear_devices) node.device.clear();
    }
    aliases_ = join_shared_variables(def.node);
    const Body statements = in_order(make_statements(std::move(def.node), *budget_));
    values_.emplace(options.variables, statements, def.loading.restore_op, context_->library, *budget_);
    for (const auto& [name, value] : options.input_map) {
      mapped_[key_of(name)] = {value.node(), trial_.unknown({value.dtype(), graph[value.node()].shape})};
      note_use(name);
    }
    for (const std::string& name : options.return_elements) note_use(name);
    for (const auto& statement : statements)
      std::ranges::for_each(statement->node.input, [&](const std::string& input) { note_use(input); });
    for (const auto& statement : statements) add_statement(statement);
    for (const auto& [name, value] : options.input_map) check_replacement(name, value);
    for (const std::string& name : options.return_elements)
      imported.elements.emplace_back(graph, own(name, "return_elements").node);
  }

 private:
  /// A tensor: a node's name, and which of its results.
  using Key = std::pair<std::string, std::size_t>;

  /// What stands for a tensor in the Graph, and in the trial.
  struct Made {
    int node = -1;
    Value on_trial{};
    bool is_after_assignment = false;
  };

  static Key key_of(std::string_view input) {
    const InputName name = split_input(input);
    return {std::string(name.node), name.output};
  }

  void note_use(std::string_view input) {
    const auto [node, output] = key_of(input);
    if (output >= most_results) fail<ValueError>(excerpt(input), " names a result that no op has");
    used_results_[node] = (std::max)(used_results_[node], output + 1);
  }

  const Made& own(std::string_view input, std::string_view user) const {
    const auto found = made_.find(key_of(input));
    if (found == made_.end())
      fail<ValueError>(user, " names ", excerpt(input), ", which is not in the graph, or is inside a loop");
    return found->second;
  }

  void check_replacement(const std::string& name, Value value) const {
    if (name.starts_with("$unbound_inputs_")) return;  // what a graph that was cut from a larger one reads
    const NodeRecord& replaced = graph_[own(name, "input_map").node];
    const auto* op = static_cast<const ImportedOp*>(replaced.deferred.get());
    const bool is_sure = op == nullptr || context_->converters.contains(op->op());
    if (is_sure && replaced.dtype != value.dtype())
      fail<TypeError>("input_map gives ", value.dtype(), " for ", excerpt(name), ", which is ",
                      replaced.dtype);
  }

  void add_statement(const std::shared_ptr<Statement>& statement) {
    const NodeDef& node = statement->node;
    const auto dtype = computed_type(attr_of(node, "dtype").type.value_or(DataType::DT_INVALID));
    if (statement->constant && node.input.empty()) {
      const int added = graph_.input(claim(node.name), statement->constant->dtype(),
                                     statement->constant->shape(), statement->constant);
      graph_[added].frozen = true;
      graph_[added].op = constant_info.name;
      made_[{node.name, 0}] = {added, trial_.constant(statement->constant)};
    } else if (dtype && is_one_of(node.op, "Placeholder PlaceholderV2")) {
      add_input(node, {*dtype, input_shape(node)}, nullptr);
      if (attr_of(node, "dtype").type == DataType::DT_STRING)
        graph_.nodes.back().attributes["holds"] = "string";
    } else if (dtype && is_variable(node)) {
      add_variable(node, {*dtype, input_shape(node)});
    } else {
      add_op(statement);
    }
  }

  /// Old graphs have no way to tell a scalar from an unknown shape.
  std::optional<Shape> input_shape(const NodeDef& node) const {
    const auto& shape = attr_of(node, "shape").shape;
    const bool is_old = node.op == "Variable" || (node.op == "Placeholder" && producer_ <= 21);
    const bool is_string = attr_of(node, "dtype").type == DataType::DT_STRING;
    return !shape || is_string || (is_old && shape->dim.empty()) ? std::nullopt : to_shape(*shape);
  }

  void add_input(const NodeDef& node, const TensorType& type, std::shared_ptr<Tensor> value) {
    made_[{node.name, 0}] = {graph_.input(claim(node.name), type.dtype, type.shape, std::move(value)),
                             trial_.unknown(type)};
  }

  void add_variable(const NodeDef& node, const TensorType& type) {
    const std::vector<std::string>& aliases = aliases_[node.name];
    const auto value = std::make_shared<Tensor>(values_->value_of(node, aliases));
    if (value->defined()) *value = widened(std::move(*value));
    if (value->defined() &&
        (value->dtype() != type.dtype || (type.shape && !may_equal(value->shape(), *type.shape)))) {
      fail<ValueError>("the variable ", excerpt(node.name), " is ", type.dtype,
                       type.shape ? text(' ', *type.shape) : "", ", but its value is ", value->dtype(), ' ',
                       value->shape());
    }
    add_input(node, type, value);
    imported.variables[node.name] = value;
    for (const std::string& alias : aliases) imported.variables[alias] = value;
  }

  static bool assigns_to_reference(const Statement& statement) {
    return is_one_of(statement.node.op, "Assign AssignAdd AssignSub") ||
           std::ranges::any_of(statement.loop,
                               [](const auto& inner) { return assigns_to_reference(*inner); });
  }

  void add_op(const std::shared_ptr<Statement>& statement) {
    const NodeDef& node = statement->node;
    std::vector<int> inputs;
    Values operands;
    const auto op = std::make_shared<ImportedOp>(context_, statement);
    for (const std::string& input : node.input) {
      const auto mapped = mapped_.find(key_of(input));
      const Made& source =
          mapped != mapped_.end() ? mapped->second : own(input, "the node " + excerpt(node.name));
      inputs.push_back(source.node);
      operands.push_back(source.on_trial);
      op->follows_assignment |= source.is_after_assignment;
    }
    if (declared_count(node, context_->library) > most_results)
      fail<ValueError>("the node ", excerpt(node.name), " has too many results");
    const auto convert = [&] { return Interpreter(*context_, trial_).run(*statement, operands); };
    Values results = results_vary(*statement) ? Values{} : trial_.attempt(operands, convert);
    const bool is_after_assignment = op->follows_assignment || assigns_to_reference(*statement);
    op->result_count =
        !statement->loop.empty() ? statement->exits.size()
        : !results.empty()
            ? results.size()
            : (std::max)({declared_count(node, context_->library), used_results_[node.name], std::size_t{1}});
    count_results(*op, inputs.size(), node.name.size() + node.device.size());
    for (std::size_t result = 0; result < op->result_count; ++result) {
      if (result == results.size())
        results.push_back(trial_.unknown(declared_result(*statement, operands, result, context_->library)));
      const NodeRecord& typed = (*trial_.graph)[results[result].node()];
      const Key key = statement->loop.empty() ? Key{node.name, result} : Key{statement->exits[result], 0};
      Node made{claim(result_name(key.first, key.second)), {}, typed.dtype, typed.shape, inputs};
      if (!node.device.empty()) made.attributes["device"] = node.device;
      made_[key] = {add_deferred(graph_, std::move(made), op, result), results[result], is_after_assignment};
    }
  }

  int producer_;
  importing::Trial trial_;
  std::shared_ptr<const Context> context_;
  Aliases aliases_;
  std::optional<VariableValues> values_;
  std::map<Key, Made> made_;
  std::map<Key, Made> mapped_;
  std::unordered_map<std::string, std::size_t> used_results_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
