// import_symbol, with the parsing of attributes, and a run.
#include <utility>

#include <weft/draw/node_defs.hpp>
#include <weft/interchange/mxnet/import/import.hpp>

#include "../recipes/mutator.hpp"
#include "../recipes/mxnet_model.hpp"
#include "../recipes/mxnet_recipes.hpp"
#include "../support/harness.hpp"
#include "../support/inspection.hpp"
#include "../support/running.hpp"

namespace fuzz::mxnet {

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  return Mutator(mxnet_recipes, seed).mutate(data, size, most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  succeeds([&] {
    MxnetModel made(bytes_of(data, size));
    inspect(weft::to_graph_def(made.symbol));
    weft::Graph graph;
    import_symbol(graph, made.symbol, std::move(made.params), {.limits = limits});
    run(graph, made.feeds);
  });
  return 0;
}

}  // namespace fuzz::mxnet
