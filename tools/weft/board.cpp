#include <iostream>
#include <string>

#include <weft/draw/events.hpp>
#include <weft/io/filter.hpp>

#include "command.hpp"
#include "graph_file.hpp"

namespace weft::command {
namespace {

void board(const Arguments& arguments) {
  const std::string& log_directory = arguments.operands[1];
  const GraphDef graph =
      to_picture(read_graph_alone(arguments.operands[0], arguments), arguments, arguments.has(shape_option));
  detail::EventWriter writer(log_directory);
  writer.add_graph(graph);
  writer.flush();
  std::cout << "Wrote " << writer.path().string() << "\nTo see the graph, run:\n  tensorboard --logdir "
            << detail::quoted_for_shell(log_directory.starts_with('-') ? "./" + log_directory : log_directory)
            << '\n';
}

}  // namespace

Command board_command() {
  return {.name = "board",
          .operands = {"FILE", "LOGDIR"},
          .summary = "Write a graph as an event file for TensorBoard",
          .details = "Large constants are left out. TensorBoard shows one graph per directory.",
          .options = {shape_option, max_nesting_option},
          .run = board};
}

}  // namespace weft::command
