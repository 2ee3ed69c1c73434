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

GraphSummary summarize(GraphFile file, const Arguments& arguments) {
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

void print_ports(const char* title, const std::vector<Port>& ports) {
  constexpr std::size_t most_shown = 20;
  std::cout << '\n' << title << (ports.empty() ? ": none\n" : ":\n");
  for (std::size_t i = 0; i < std::min(ports.size(), most_shown); ++i) {
    const Port& port = ports[i];
    std::cout << "  " << detail::printable(port.name);
    if (port.op != "null") std::cout << "  " << detail::printable(port.op);
    if (port.dtype) std::cout << "  " << *port.dtype;
    if (port.shape) std::cout << "  " << *port.shape;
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
  const GraphSummary summary = summarize(read_graph_file(path, arguments), arguments);
  if (arguments.has(json_option)) return print_json(summary);
  std::cout << path << ": " << summary.format;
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
  return {.name = "info",
          .operands = {"FILE"},
          .summary = "Print a graph's inputs, outputs, ops, parameters and flops",
          .details = "FILE is symbol JSON, a GraphDef, a meta graph, an event file or a log directory.",
          .options = {json_option, shape_option, max_nesting_option},
          .run = info};
}

}  // namespace weft::command
