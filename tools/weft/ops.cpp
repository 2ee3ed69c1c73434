#include <iostream>
#include <set>
#include <string>
#include <variant>

#include <weft/interchange/op_list.hpp>
#include <weft/io/strings.hpp>

#include "command.hpp"
#include "graph_file.hpp"

namespace weft::command {
namespace {

constexpr Option header_option{"--header", "", "Print a selective-registration header instead"};
constexpr Option default_ops_option{"--default-ops", "LIST|all",
                                    "The header's further op:kernel pairs, or all to keep every op"};

void list_ops(const Arguments& arguments) {
  std::set<std::string> ops;
  std::string paths;
  for (const std::string& path : arguments.operands) {
    ops.merge(std::visit([](const auto& graph) { return stripped_op_list(graph); },
                         read_graph_alone(path, arguments)));
    paths += (paths.empty() ? "" : ", ") + path;
  }
  const auto default_ops = arguments.values(default_ops_option);
  if (ops.empty() && (default_ops.empty() || default_ops.back() != "all"))
    detail::fail<FileError>(paths, ": no ops found");
  if (!default_ops.empty()) {
    try {
      std::cout << selective_registration_header(ops, default_ops.back());
    } catch (const ValueError& error) {
      throw UsageError(error.what());
    }
  } else if (arguments.has(header_option)) {
    std::cout << selective_registration_header(ops);
  } else {
    for (const std::string& op : ops) std::cout << detail::printable(op) << '\n';
  }
}

}  // namespace

Command ops_command() {
  return {.name = "ops",
          .operands = {"FILE..."},
          .summary = "List the primitive ops that graphs use",
          .details =
              "Functions and subgraphs are followed. --default-ops implies --header, and replaces\n"
              "NoOp:NoOp,_Recv:RecvOp,_Send:SendOp.",
          .options = {header_option, default_ops_option, max_nesting_option},
          .run = list_ops};
}

}  // namespace weft::command
