// import_graph_def, and a run.
#include <utility>

#include <weft/interchange/tensorflow/import/import.hpp>

#include "../recipes/mutator.hpp"
#include "../recipes/tensorflow_graph.hpp"
#include "../recipes/tensorflow_recipes.hpp"
#include "../support/harness.hpp"
#include "../support/inspection.hpp"
#include "../support/running.hpp"

namespace fuzz::tensorflow {

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  return Mutator(tensorflow_recipes, seed).mutate(data, size, most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  succeeds([&] {
    TensorFlowGraph made(bytes_of(data, size));
    inspect(made.def);
    weft::Graph graph;
    import_graph_def(graph, std::move(made.def), {.variables = std::move(made.variables), .limits = limits});
    run(graph, made.feeds);
  });
  return 0;
}

}  // namespace fuzz::tensorflow
