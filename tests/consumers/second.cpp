#include <cstddef>

// As <windows.h> defines them.
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

#include <weft/weft.hpp>

static_assert(min(1, 2) == 1 && max(1, 2) == 2);

bool graph_is_exported() {
  const auto conv = weft::convolution(weft::variable<"data">(), {.kernel = {2, 2}, .num_filter = 2});
  const weft::Graph graph = weft::reflect(conv);
  return weft::to_node_defs(graph).back().op == "Convolution" &&
         weft::to_symbol_json(graph).at("nodes").size() == 4;
}
