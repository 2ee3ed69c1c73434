#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/core/dtype.hpp>
#include <weft/draw/node_defs.hpp>
#include <weft/draw/statistics.hpp>
#include <weft/interchange/onnx/format/elements.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/onnx/format/traversal.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/io/strings.hpp>

#include "command.hpp"
#include "graph_file.hpp"

namespace weft::command {
namespace {

using nlohmann::json;

constexpr Option json_option{"--json", "", "Print JSON"};

/// An input or output of a graph.
struct Port {
  std::string name;
  std::string op;
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  std::string other_type{};                 ///< of an ONNX value that is no tensor of a DType
  std::vector<std::string> extent_names{};  ///< by axis, where an ONNX model has any
};

/// A statistic summed over the nodes whose op has a formula for it.
struct Total {
  std::optional<std::int64_t> sum;  ///< nothing until a node is counted
  std::size_t uncounted = 0;        ///< nodes whose shapes are unknown

  void add(std::optional<std::int64_t> value) {
    std::int64_t larger = 0;
    if (value && !__builtin_add_overflow(sum.value_or(0), *value, &larger)) {
      sum = larger;
    } else {
      ++uncounted;
    }
  }
};

struct Tally {
  std::size_t nodes = 0;
  Total parameters;
  Total flops;
};

struct GraphSummary {
  std::string format;
  std::int64_t opset = 0;  ///< of an ONNX model
  std::size_t functions = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, Tally> by_op;
  Tally total;
};

/// The nodes that nothing reads, apart from unused values and ops that are run for their effect.
std::vector<Symbol::Edge> unread_nodes(const GraphDef& graph) {
  const detail::NodeIndex index(graph.node);
  std::vector<bool> is_read(graph.node.size());
  for (const NodeDef& node : graph.node) {
    for (const std::string& input : node.input) {
      if (const auto source = index.find(detail::split_input(input).node)) is_read[*source] = true;
    }
  }
  std::vector<Symbol::Edge> unread;
  for (std::size_t position = 0; position < is_read.size(); ++position) {
    const std::string& op = graph.node[position].op;
    if (is_read[position] || detail::is_source_op(op) || op.starts_with("Assign")) continue;
    if (!detail::is_one_of(op, "NoOp Assert Save SaveV2 VarIsInitializedOp")) unread.push_back({position});
  }
  return unread;
}

/// A symbol's ports go by the symbol's own names.
void add_ports(const GraphDef& graph, const Symbol* symbol, GraphSummary& summary) {
  const detail::GraphFacts facts(graph);
  const auto port = [&](std::size_t position, int output) {
    const NodeDef& node = graph.node[position];
    const TensorShapeProto* shape = detail::stated_shape(node, static_cast<std::size_t>(output));
    return Port{(symbol != nullptr ? symbol->nodes[position].name : node.name) +
                    (output > 0 ? ':' + std::to_string(output) : ""),
                node.op, facts[position].dtype, shape != nullptr ? detail::to_shape(*shape) : std::nullopt};
  };
  for (std::size_t position = 0; position < graph.node.size(); ++position) {
    const std::string& op = graph.node[position].op;
    if (op.starts_with("Placeholder") ||
        (op == "null" && !facts.holds_weights(position) && !detail::has_value(graph.node[position])))
      summary.inputs.push_back(port(position, 0));
  }
  for (const Symbol::Edge& head : symbol != nullptr ? symbol->heads : unread_nodes(graph)) {
    summary.outputs.push_back(port(head.node, head.output));
  }
}

/// The flops of a node that weft cannot import go by TensorFlow's formula, if there is one.
void add_tallies(const GraphDef& graph, const Flops& surveyed, GraphSummary& summary) {
  const StatisticRegistry registry;
  const auto parameters = registry.compute(graph, "parameters");
  const auto flops = registry.compute(graph, "flops");
  for (std::size_t position = 0; position < graph.node.size(); ++position) {
    const std::string& op = graph.node[position].op;
    const auto own = surveyed.find(&graph.node[position]);
    const bool is_own = own != surveyed.end() && (own->second || !registry.contains(op, "flops"));
    for (Tally* tally : {&summary.by_op[op], &summary.total}) {
      ++tally->nodes;
      if (parameters[position] != 0 && registry.contains(op, "parameters"))
        tally->parameters.add(parameters[position]);
      if (is_own && own->second != 0) tally->flops.add(own->second);
      if (!is_own && registry.contains(op, "flops")) tally->flops.add(flops[position]);
    }
  }
  if (summary.total.parameters.uncounted == 0) summary.total.parameters.add(0);
}

Port onnx_port(const OnnxValueInfo& value, std::string op) {
  const auto& tensor = value.type.tensor_type;
  Port port{value.name, std::move(op), tensor ? to_dtype(tensor->elem_type) : std::nullopt,
            shape_in(value.type)};
  if (tensor && !port.dtype) port.other_type = detail::onnx::type_name(tensor->elem_type);
  if (value.type.sequence_type) port.other_type = "sequence";
  if (value.type.optional_type) port.other_type = "optional";
  const auto is_named = [](const OnnxShape::Dim& dim) { return dim.dim_param.has_value(); };
  if (!port.shape || std::ranges::none_of(tensor->shape->dim, is_named)) return port;
  for (const OnnxShape::Dim& dim : tensor->shape->dim)
    port.extent_names.push_back(dim.dim_param.value_or(""));
  return port;
}

/// Arrays of floats, or of integers as narrow as quantized weights are.
void count_parameters(OnnxDataType type, const std::vector<std::int64_t>& dims, Tally& row, Tally& total) {
  const auto dtype = to_dtype(type);
  const bool is_index = dtype && !detail::is_floating(*dtype) && size_of(*dtype) >= 4;
  if (dims.empty() || is_index || type == OnnxDataType::boolean || type == OnnxDataType::string) return;
  std::optional<std::int64_t> count = 1;
  for (const std::int64_t extent : dims) {
    if (count && (extent < 0 || __builtin_mul_overflow(*count, extent, &*count))) count.reset();
  }
  row.parameters.add(count);
  total.parameters.add(count);
}

/// A subgraph's nodes and weights are counted, but its flops are those of the node that holds it.
void add_tallies(const OnnxGraph& graph, const OnnxFlops& flops, GraphSummary& summary) {
  const auto add_weight = [&](OnnxDataType type, const std::vector<std::int64_t>& dims) {
    Tally& row = summary.by_op["(initializer)"];
    ++row.nodes;
    ++summary.total.nodes;
    count_parameters(type, dims, row, summary.total);
  };
  for (const OnnxTensor& tensor : graph.initializer) add_weight(tensor.data_type, tensor.dims);
  for (const OnnxSparseTensor& sparse : graph.sparse_initializer)
    add_weight(sparse.values.data_type, sparse.dims);
  for (const OnnxNode& node : graph.node) {
    Tally& row = summary.by_op[detail::onnx::full_op_name(node)];
    const auto counted = flops.find(&node);
    for (Tally* tally : {&row, &summary.total}) {
      ++tally->nodes;
      if (counted != flops.end() && counted->second != 0) tally->flops.add(counted->second);
    }
    if (const OnnxTensor* tensor = detail::onnx::constant_in(node))
      count_parameters(tensor->data_type, tensor->dims, row, summary.total);
    detail::onnx::for_each_subgraph(node, [&](const OnnxAttribute& /*attribute*/, const OnnxGraph& inner) {
      add_tallies(inner, flops, summary);
    });
  }
}

GraphSummary summarize_onnx(OnnxModel& model, const Arguments& arguments) {
  const OnnxFlops flops = add_shapes(model, arguments);
  GraphSummary summary;
  summary.format = "ONNX model";
  summary.opset = detail::onnx::standard_opset(model.opset_import);
  summary.functions = model.functions.size();
  std::map<std::string_view, std::string> ops;  // by the value that each gives
  for (const OnnxTensor& tensor : model.graph.initializer) ops[tensor.name] = "(initializer)";
  for (const OnnxValueInfo& input : model.graph.input) {
    if (!ops.contains(input.name)) summary.inputs.push_back(onnx_port(input, ""));
  }
  for (const OnnxNode& node : model.graph.node) {
    for (const std::string& output : node.output) ops[output] = detail::onnx::full_op_name(node);
  }
  for (const OnnxValueInfo& output : model.graph.output)
    summary.outputs.push_back(onnx_port(output, ops[output.name]));
  add_tallies(model.graph, flops, summary);
  if (summary.total.parameters.uncounted == 0) summary.total.parameters.add(0);
  return summary;
}

GraphSummary summarize(GraphFile file, const Arguments& arguments) {
  if (auto* model = std::get_if<OnnxModel>(&file)) return summarize_onnx(*model, arguments);
  const Symbol* symbol = std::get_if<Symbol>(&file);
  GraphDef graph = symbol != nullptr ? to_graph_def(*symbol) : std::get<GraphDef>(std::move(file));
  const Flops flops = add_shapes(graph, arguments);
  GraphSummary summary;
  summary.format = symbol != nullptr ? "MXNet symbol" : "TensorFlow graph";
  summary.functions = graph.library.function.size();
  add_ports(graph, symbol, summary);
  add_tallies(graph, flops, summary);
  return summary;
}

json ports_as_json(const std::vector<Port>& ports) {
  json list = json::array();
  for (const Port& port : ports) {
    json& entry = list.emplace_back();
    entry["name"] = port.name;
    entry["op"] = port.op;
    entry["dtype"] = port.dtype ? json(std::string(name_of(*port.dtype))) : json();
    entry["shape"] = port.shape ? json(std::vector<Index>(port.shape->begin(), port.shape->end())) : json();
    if (!port.other_type.empty()) entry["dtype"] = port.other_type;
    if (!port.extent_names.empty()) entry["extent_names"] = port.extent_names;
  }
  return list;
}

json tally_as_json(const Tally& tally) {
  json object;
  object["nodes"] = tally.nodes;
  for (const auto& [name, total] :
       {std::pair{"parameters", tally.parameters}, std::pair{"flops", tally.flops}}) {
    object[name] = total.sum ? json(*total.sum) : json();
    object[std::string(name) + "_uncounted_nodes"] = total.uncounted;
  }
  return object;
}

void print_json(const GraphSummary& summary) {
  json object = tally_as_json(summary.total);
  object["format"] = summary.format;
  if (summary.opset > 0) object["opset"] = summary.opset;
  object["functions"] = summary.functions;
  object["inputs"] = ports_as_json(summary.inputs);
  object["outputs"] = ports_as_json(summary.outputs);
  object["op_counts"] = object["ops"] = json::object();
  for (const auto& [op, tally] : summary.by_op) {
    object["op_counts"][op] = tally.nodes;
    object["ops"][op] = tally_as_json(tally);
  }
  std::cout << object.dump(2, ' ', false, json::error_handler_t::replace) << '\n';
}

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > (number < 0 ? 4U : 3U);) digits.insert(end -= 3, ",");
  return digits;
}

std::string total_as_text(const Total& total) {
  if (!total.sum) return total.uncounted > 0 ? "?" : "-";
  return with_commas(*total.sum) + (total.uncounted > 0 ? "+" : "");
}

std::string shape_as_text(const Port& port) {
  if (port.extent_names.empty()) return detail::text(*port.shape);
  std::string all;
  for (int axis = 0; const std::string& name : port.extent_names) {
    const Index extent = (*port.shape)[axis];
    all += axis++ == 0 ? "(" : ", ";
    all += !name.empty() ? detail::printable(name) : extent == dynamic ? "?" : std::to_string(extent);
  }
  return all + ')';
}

void print_ports(const char* title, const std::vector<Port>& ports) {
  constexpr std::size_t most_shown = 20;
  std::cout << '\n' << title << (ports.empty() ? ": none\n" : ":\n");
  for (std::size_t i = 0; i < std::min(ports.size(), most_shown); ++i) {
    const Port& port = ports[i];
    std::cout << "  " << detail::printable(port.name);
    if (port.op != "null" && !port.op.empty()) std::cout << "  " << detail::printable(port.op);
    if (port.dtype) std::cout << "  " << *port.dtype;
    if (!port.other_type.empty()) std::cout << "  " << port.other_type;
    if (port.shape) std::cout << "  " << shape_as_text(port);
    std::cout << '\n';
  }
  if (ports.size() > most_shown)
    std::cout << "  and " << ports.size() - most_shown << " more, which --json lists\n";
}

void print_op_table(const GraphSummary& summary) {
  std::vector<std::pair<std::string, Tally>> rows;
  std::size_t width = 5;
  for (const auto& [op, tally] : summary.by_op) {
    rows.emplace_back(op == "null" ? "null (variable)" : detail::printable(op), tally);
    width = std::max(width, std::min<std::size_t>(rows.back().first.size(), 40));
  }
  std::ranges::sort(rows, [](const auto& a, const auto& b) {
    return a.second.nodes != b.second.nodes ? a.second.nodes > b.second.nodes : a.first < b.first;
  });
  rows.emplace_back("Total", summary.total);
  const auto print_line = [&](const std::string& op, const std::string& nodes, const std::string& parameters,
                              const std::string& flops) {
    std::cout << std::left << std::setw(static_cast<int>(width)) << op << std::right << ' ' << std::setw(9)
              << nodes << ' ' << std::setw(15) << parameters << ' ' << std::setw(19) << flops << '\n';
  };
  std::cout << '\n';
  print_line("Op", "Nodes", "Parameters", "Flops");
  for (const auto& [op, tally] : rows) {
    print_line(op, with_commas(static_cast<std::int64_t>(tally.nodes)), total_as_text(tally.parameters),
               total_as_text(tally.flops));
  }
}

void info(const Arguments& arguments) {
  const std::string& path = arguments.operands[0];
  const GraphSummary summary = summarize(read_graph_alone(path, arguments), arguments);
  if (arguments.has(json_option)) return print_json(summary);
  std::cout << path << ": " << summary.format;
  if (summary.opset > 0) std::cout << ", opset " << summary.opset;
  if (summary.functions > 0)
    std::cout << " (functions in its library, not counted below: " << summary.functions << ')';
  std::cout << '\n';
  print_ports("Inputs", summary.inputs);
  print_ports("Outputs", summary.outputs);
  print_op_table(summary);
  if (summary.total.parameters.uncounted + summary.total.flops.uncounted > 0) {
    std::cout << "\n? and + mark counts that lack nodes of unknown shape. --shape NAME=1,3,32,32 gives an "
                 "input's.\n";
  }
}

}  // namespace

Command info_command() {
  return {
      .name = "info",
      .operands = {"FILE"},
      .summary = "Print a graph's inputs, outputs, ops, parameters and flops",
      .details =
          "FILE is an ONNX model, symbol JSON, a GraphDef, a meta graph, an event file or a log directory.",
      .options = {json_option, shape_option, max_nesting_option},
      .run = info};
}

}  // namespace weft::command
