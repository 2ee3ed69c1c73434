#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/core/dtype.hpp>

#include "command.hpp"
#include "graph_file.hpp"

namespace weft::command {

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

  void add(std::optional<std::int64_t> value);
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

GraphSummary summarize(GraphFile file, const Arguments& arguments);

}  // namespace weft::command
