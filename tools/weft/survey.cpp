// Shapes and flops of a file that may not run as a whole: it may lack its weights, leave extents open, or
// hold ops that weft does not know.
//
// Each node is imported alone, as a probe (probe.hpp). One that fails leaves the node with the shapes that
// the file states.
#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/draw/node_facts.hpp>
#include <weft/interchange/mxnet/format/ops.hpp>
#include <weft/interchange/mxnet/import/import.hpp>
#include <weft/interchange/tensorflow/import/import.hpp>

#include "probe.hpp"
#include "survey.hpp"
#include "weights.hpp"

namespace weft::command {
namespace {

using detail::attr_of;
using detail::is_one_of;

/// One result of a node.
struct Result {
  MaybeShape shape{};
  DataType type = DataType::DT_FLOAT;
  std::optional<TensorProto> value{};
};

using Results = std::vector<Result>;

MaybeShape stated(const NodeDef& node, std::size_t output) {
  const TensorShapeProto* proto = detail::stated_shape(node, output);
  return proto == nullptr ? std::nullopt : detail::to_shape(*proto);
}

/// Keeps every extent that is stated already.
void state(NodeDef& node, std::size_t output, const MaybeShape& shape) {
  if (!shape) return;
  Shape both = *merged(stated(node, output), shape);
  for (Index& extent : both) extent = extent < 0 ? dynamic : extent;
  AttrValue& attr = node.attr["_output_shapes"];
  if (!attr.list) attr = {.list = ListValue{}};
  if (attr.list->shape.size() <= output) attr.list->shape.resize(output + 1, {.unknown_rank = true});
  attr.list->shape[output] = detail::to_shape_proto(both);
}

/// Whether a probe's results would not be TensorFlow's: the node has none, or they are no plain arrays, or
/// they depend on the run.
bool is_opaque(const NodeDef& node) {
  const auto type = detail::stated_type(node);
  if (node.op == "Placeholder") return false;
  return is_one_of(node.op, "NoOp Assert Merge RefMerge") || node.op.starts_with("Tensor") ||
         node.op.starts_with("Assign") || type == DataType::DT_STRING || type == DataType::DT_VARIANT;
}

/// Some ops take only one rank, and a convolution's data has the channels of its filter.
void add_implied_shapes(const NodeDef& node, Results& operands) {
  const bool convolves = is_one_of(node.op, "Conv2D DepthwiseConv2dNative");
  if (!convolves && !is_one_of(node.op, "MatMul MaxPool AvgPool")) return;
  for (Result& operand : operands)
    operand.shape = merged(operand.shape, Shape::filled(node.op == "MatMul" ? 2 : 4, dynamic));
  if (!convolves || operands.size() != 2) return;
  Shape data = Shape::filled(4, dynamic);
  data[attr_of(node, "data_format").s == "NCHW" ? 1 : 3] = extent_of(operands[1].shape, 2);
  operands[0].shape = merged(operands[0].shape, data);
}

void import_tensorflow_probe(Graph& probe, NodeDef node, const Results& operands, int producer) {
  GraphDef def{.versions = {.producer = operands.empty() ? producer : 100}};
  node.name = "y";
  node.input.clear();
  // Graphs written by hand leave out the padding. A placeholder of strings would lose its shape.
  if (node.op == "Conv2D") node.attr.try_emplace("padding", AttrValue{.s = "VALID"});
  if (attr_of(node, "dtype").type == DataType::DT_STRING) node.attr["dtype"].type = DataType::DT_UINT8;
  for (const Result& operand : operands) {
    node.input.push_back(detail::text('x', def.node.size()));
    NodeDef& input =
        def.node.emplace_back(NodeDef{node.input.back(), operand.value ? "Const" : "Placeholder"});
    input.attr["dtype"].type = operand.type;
    if (operand.value) input.attr["value"].tensor = *operand.value;
    if (operand.shape) input.attr["shape"].shape = detail::to_shape_proto(*operand.shape);
  }
  def.node.push_back(std::move(node));
  import_graph_def(probe, std::move(def), {.limits = probe_limits});
}

void import_mxnet_probe(Graph& probe, Symbol::Node node, const Results& operands) {
  Symbol symbol;
  SymbolImportOptions options{.limits = probe_limits};
  for (const Result& operand : operands) {
    const std::string name = detail::text('x', symbol.nodes.size());
    options.input_map[name] =
        operand.shape ? probe.variable(name, DType::float32, *operand.shape) : probe.variable(name);
    node.inputs.push_back({symbol.nodes.size()});
    symbol.nodes.push_back({"null", name});
  }
  symbol.nodes.push_back(std::move(node));
  import_symbol(probe, symbol, {}, options);
}

/// The probe's op, from a picture's node.
Symbol::Node symbol_node(const NodeDef& drawn) {
  Symbol::Node node{std::string(detail::mxnet::main_op_name(drawn.op)), "y"};
  detail::for_each_param(
      drawn, [&](std::string_view key, std::string_view value) { node.attrs.emplace(key, value); });
  return node;
}

/// Fills in `results`, and returns the flops. Only the values of indices are passed on.
std::optional<std::int64_t> read_probe(const Graph& probe, bool translates, Results& results) {
  ProbeReading reading;
  const auto is_index = [](DType dtype) { return dtype == DType::int32 || dtype == DType::int64; };
  try {
    reading.read(probe, translates, is_index);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what the import has told still holds
  }
  for (const ProbedValue& each : reading.results) {
    results.push_back({each.shape, detail::to_data_type(each.dtype)});
    if (each.value.defined()) results.back().value = to_tensor_proto(each.value);
  }
  return reading.flops;
}

/// Some of MXNet's ops import only for known extents. This tries two sizes for the open ones, and keeps the
/// extents on which the results agree, such as the channels after pooling.
Results common_to_samples(const Symbol::Node& node, const Results& operands) {
  const auto results_for = [&](Index extent) {
    Results sample = operands;
    for (Result& operand : sample) {
      if (operand.shape) std::ranges::replace(*operand.shape, Index{dynamic}, extent);
      if (node.op == "Crop") extent /= 2;  // the second operand gives the size of a part of the first
    }
    Graph probe;
    import_mxnet_probe(probe, node, sample);
    Results results;
    read_probe(probe, false, results);
    return results;
  };
  Results common = results_for(840);  // it has many divisors
  const Results other = results_for(1680);
  for (std::size_t i = 0; i < common.size(); ++i) {
    MaybeShape& shape = common[i].shape;
    if (shape && (!other[i].shape || other[i].shape->size() != shape->size())) shape.reset();
    for (int axis = 0; shape && axis < shape->size(); ++axis) {
      if ((*shape)[axis] != (*other[i].shape)[axis]) (*shape)[axis] = dynamic;
    }
  }
  return common;
}

class Survey {
 public:
  Flops flops;

  /// Visits each node after its inputs, except around a loop, where an input is still unknown.
  Survey(GraphDef& graph, const GivenShapes& given)
      : graph_(graph),
        given_(given),
        index_(graph.node),
        results_(graph.node.size()),
        is_symbol_(std::ranges::any_of(graph.node, [](const NodeDef& node) { return node.op == "null"; })) {
    for (const FunctionDef& function : graph.library.function) functions_.insert(function.signature.name);
    std::vector<bool> seen(graph.node.size());
    std::vector<std::pair<std::size_t, std::size_t>> path;  // a node, and how many of its inputs are done
    for (std::size_t root = 0; root < seen.size(); ++root) {
      if (!seen[root]) path.emplace_back(root, 0);
      while (!path.empty()) {
        const std::size_t position = path.back().first;
        const std::size_t slot = path.back().second++;
        const std::vector<std::string>& inputs = graph.node[position].input;
        seen[position] = true;
        if (slot == inputs.size()) {
          visit(position);
          path.pop_back();
        } else if (const auto source = index_.find(detail::split_input(inputs[slot]).node)) {
          if (!seen[*source]) path.emplace_back(*source, 0);
        }
      }
    }
  }

 private:
  void visit(std::size_t position) {
    NodeDef& node = graph_.node[position];
    Results operands;
    std::vector<NodeDef*> variables;  // by operand: a symbol's variable, or else null
    for (const std::string& name : node.input) {
      const detail::InputName input = detail::split_input(name);
      if (input.is_control) continue;
      const auto source = index_.find(input.node);
      operands.push_back(source ? result_of(*source, input.output) : Result{});
      variables.push_back(source && graph_.node[*source].op == "null" ? &graph_.node[*source] : nullptr);
    }
    Results& results = results_[position];
    try {
      if (is_symbol_) {
        probe_mxnet(position, operands, variables);
      } else {
        probe_tensorflow(position, operands);
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    if (node.op == "VarHandleOp") return;  // its readers see the variable's shape, but the handle is a scalar
    for (std::size_t output = 0; output < results.size(); ++output)
      state(node, output, results[output].shape);
    if (const auto found = given_.find(&node); found != given_.end()) {
      if (auto& list = node.attr["_output_shapes"].list; list && !list->shape.empty())
        list->shape[0] = {.unknown_rank = true};
      state(node, 0, found->second);
    }
  }

  Result result_of(std::size_t position, std::size_t output) const {
    const NodeDef& node = graph_.node[position];
    Result result = output < results_[position].size()
                        ? results_[position][output]
                        : Result{.type = detail::stated_type(node).value_or(DataType::DT_FLOAT)};
    if (node.op != "VarHandleOp") result.shape = stated(node, output);
    return result;
  }

  static bool all_known(const Results& operands) {
    return std::ranges::all_of(
        operands, [](const Result& each) { return each.shape && detail::is_known(*each.shape); });
  }

  void probe_tensorflow(std::size_t position, Results& operands) {
    const NodeDef& node = graph_.node[position];
    if (const auto& value = attr_of(node, "value").tensor; value && node.op == "Const") {
      const MaybeShape shape = stated(node, 0);
      results_[position] = {{shape, value->dtype, is_tiny(shape) ? std::optional(*value) : std::nullopt}};
    } else if (functions_.contains(node.op)) {
      flops[&node] = std::nullopt;
    } else if (!is_opaque(node)) {
      add_implied_shapes(node, operands);
      Graph probe;
      import_tensorflow_probe(probe, node, operands, graph_.versions.producer);
      const bool computes = !operands.empty() && node.op != "PlaceholderWithDefault";
      read(position, probe, computes, all_known(operands));
    }
  }

  void probe_mxnet(std::size_t position, Results& operands, const std::vector<NodeDef*>& variables) {
    Symbol::Node node = symbol_node(graph_.node[position]);
    if (operands.empty()) state(graph_.node[position], 0, declared_shape(node));
    const std::vector<MaybeShape> implied =
        operands.empty() ? std::vector<MaybeShape>{} : input_shapes(node, operands[0].shape);
    for (std::size_t slot = 0; slot < std::min(implied.size(), operands.size()); ++slot) {
      operands[slot].shape = merged(operands[slot].shape, implied[slot]);
      if (slot > 0 && variables[slot] != nullptr) state(*variables[slot], 0, implied[slot]);
    }
    if (node.op == "null") return;
    Graph probe;
    if (!operands.empty() &&
        std::ranges::none_of(operands, [](const Result& each) { return each.shape.has_value(); })) {
      // A probe could tell only whether the op is imported, so one serves for all such nodes.
      const auto [known, is_new] = is_imported_.try_emplace(node.op, false);
      if (is_new) import_mxnet_probe(probe, node, operands);
      if (is_new) known->second = is_supported(probe);
      if (known->second) flops[&graph_.node[position]] = std::nullopt;
      return;
    }
    import_mxnet_probe(probe, node, operands);
    read(position, probe, !operands.empty(), !operands.empty() && all_known({operands[0]}));
    Results& results = results_[position];
    if (!results[0].shape && !all_known(operands)) results = common_to_samples(node, operands);
  }

  /// The node keeps an empty count if a shape is unknown, or if its inputs do not fit it.
  void read(std::size_t position, const Graph& probe, bool computes, bool has_shapes) {
    const NodeDef& node = graph_.node[position];
    const bool only_routes =
        is_one_of(node.op, "Identity Switch RefSwitch Enter Exit NextIteration LoopCond");
    const bool counts = computes && !only_routes && is_supported(probe);
    if (counts) flops[&node] = std::nullopt;
    const auto total = read_probe(probe, computes && has_shapes, results_[position]);
    if (counts) flops[&node] = total;
  }

  GraphDef& graph_;
  const GivenShapes& given_;
  detail::NodeIndex index_;
  std::vector<Results> results_;
  std::set<std::string> functions_;
  std::map<std::string, bool> is_imported_;  // by op
  bool is_symbol_;
};

}  // namespace

Flops survey(GraphDef& graph, const GivenShapes& given) { return Survey(graph, given).flops; }

}  // namespace weft::command
