#pragma once

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <weft/core/seal.hpp>
#include <weft/interchange/import/importer.hpp>
#include <weft/interchange/tensorflow/import/control_ops.hpp>
#include <weft/interchange/tensorflow/import/gradient_ops.hpp>
#include <weft/interchange/tensorflow/import/import.hpp>
#include <weft/interchange/tensorflow/import/imported_op.hpp>
#include <weft/interchange/tensorflow/import/indexing_ops.hpp>
#include <weft/interchange/tensorflow/import/layer_ops.hpp>
#include <weft/interchange/tensorflow/import/linalg_ops.hpp>
#include <weft/interchange/tensorflow/import/list_ops.hpp>
#include <weft/interchange/tensorflow/import/loop_ops.hpp>
#include <weft/interchange/tensorflow/import/math_ops.hpp>
#include <weft/interchange/tensorflow/import/reduction_ops.hpp>
#include <weft/interchange/tensorflow/import/result_types.hpp>
#include <weft/interchange/tensorflow/import/shape_ops.hpp>
#include <weft/interchange/tensorflow/import/slicing_ops.hpp>
#include <weft/interchange/tensorflow/import/source_ops.hpp>
#include <weft/interchange/tensorflow/import/variable_values.hpp>
#include <weft/io/protobuf/wire.hpp>
#include <weft/passes/needs.hpp>
#include <weft/session/session.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline const Converters& converters() {
  static const Converters& all =
      make_table<NodeDefUse>({add_math_ops, add_reductions, add_source_ops, add_shape_ops, add_slicing_ops,
                              add_image_ops, add_layer_ops, add_control_ops, add_list_ops, add_loops,
                              add_gradient_ops, add_indexing_ops, add_linalg_ops});
  return all;
}

/// Adds a node to a Graph for each tensor of a GraphDef.
WEFT_SHARED class Importer : ImporterBase {
 public:
  ImportedGraphDef imported;

  Importer(GraphBuilder& graph, GraphDef def, const GraphDefImportOptions& options)
      : ImporterBase(graph, options),
        producer_(def.versions.producer),
        trial_(budget_),
        context_(
            new Context{converters(), Library(std::move(def.library), *budget_), options.limits, prefix_}) {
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
      Seal::put_on(*graph_[added].value);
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
  Trial trial_;
  std::shared_ptr<const Context> context_;
  Aliases aliases_;
  std::optional<VariableValues> values_;
  std::map<Key, Made> made_;
  std::map<Key, Made> mapped_;
  std::unordered_map<std::string, std::size_t> used_results_;
};

/// The members of a group of ops that assign to a variable, themselves or through their inputs. The import's
/// nodes start at `first`.
inline std::vector<int> assigning_members(const GraphBuilder& graph, int first, int group, Budget& budget) {
  const List<bool> needed = needed_nodes(graph, std::array{group}, [&](int node) { return node < first; });
  List<bool> assigns(graph.size(), false);
  for (int node = first; node <= group; ++node) {
    const auto* op = static_cast<const ImportedOp*>(graph[node].deferred.get());
    if (!needed[node] || op == nullptr) continue;
    assigns[node] = std::ranges::any_of(graph.operands(node), [&](int input) { return assigns[input]; }) ||
                    op->assigns_numbers(budget);
  }
  const auto is_member = [&](int node) { return graph[node].op != "NoOp"; };
  const List<bool> in_group = needed_nodes(graph, std::array{group}, is_member);
  std::vector<int> members;
  for (int node = first; node <= group; ++node) {
    if (in_group[node] && is_member(node) && assigns[node]) members.push_back(node);
  }
  return members;
}

/// Runs the op that a SavedModel runs once it is restored. That is usually a group, most of which fills
/// lookup tables or names assets. weft has neither, and a fetch that needs them says so. The rest sets
/// variables.
WEFT_SHARED inline void run_initializer(GraphBuilder& builder, const Graph& graph, int first,
                                        const std::string& name, const Limits& limits) {
  const int initializer = builder.names.find(name);
  if (initializer < first) fail<ValueError>("the SavedModel's initializer ", excerpt(name), " is not in it");
  Budget budget(limits);
  std::vector<NodeRef> fetches;
  for (const int member : assigning_members(builder, first, initializer, budget))
    fetches.emplace_back(Value(builder, member));
  if (fetches.empty()) return;
  try {
    Session(graph, {}, Kernels::of()).run({}, fetches);
  } catch (const Error& error) {
    fail<ValueError>("the SavedModel's initializer ", excerpt(name), " fails: ", error.what());
  }
}

/// The tensor that an encoded VariableDef names.
inline std::string variable_name(std::string_view variable_def) {
  proto::Reader reader(variable_def);
  if (!enter_field(reader, 1)) fail<FileError>("a VariableDef has no variable_name");
  return std::string(reader.rest());
}

inline CollectionDef scoped_collection(const std::string& key, CollectionDef collection,
                                       const std::string& prefix) {
  if (collection.bytes_list && (key.ends_with("variables") || key == "global_step")) {
    collection.node_list = std::exchange(collection.bytes_list, std::nullopt);
    for (std::string& entry : collection.node_list->value) entry = variable_name(entry);
  }
  if (collection.node_list) {
    for (std::string& name : collection.node_list->value) name.insert(0, prefix);
  }
  return collection;
}

}  // namespace detail::inline WEFT_ISA::tensorflow

inline namespace WEFT_ISA {

WEFT_SHARED ImportedGraphDef import_graph_def(Graph& graph, GraphDef def,
                                              const GraphDefImportOptions& options) {
  detail::GraphBuilder& builder = builder_of(graph);
  ImportedGraphDef imported;
  detail::importing::add_all_or_none(builder, "import_graph_def", [&] {
    const int first = builder.size();
    const std::string initializer = def.loading.init_op;
    imported = detail::tensorflow::Importer(builder, std::move(def), options).imported;
    if (initializer.empty()) return;
    const std::string name = detail::importing::name_prefix(builder, options.scope) + initializer;
    detail::tensorflow::run_initializer(builder, graph, first, name, options.limits);
  });
  return imported;
}

WEFT_SHARED ImportedGraphDef import_meta_graph(Graph& graph, MetaGraphDef meta_graph,
                                               const GraphDefImportOptions& options) {
  const std::string prefix = detail::importing::name_prefix(builder_of(graph), options.scope);
  std::map<std::string, CollectionDef> collections;
  for (auto& [key, collection] : meta_graph.collection_def) {
    if (key != "unbound_inputs")
      collections[key] = detail::tensorflow::scoped_collection(key, std::move(collection), prefix);
  }
  meta_graph.graph_def.loading.restore_op = meta_graph.saver_def.restore_op_name;
  ImportedGraphDef imported = import_graph_def(graph, std::move(meta_graph.graph_def), options);
  imported.collections = std::move(collections);
  return imported;
}

}  // namespace WEFT_ISA
}  // namespace weft
