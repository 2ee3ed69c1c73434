#include <cstddef>
#include <vector>

#include <weft/session/session.hpp>

#include "harness.hpp"
#include "running.hpp"

namespace fuzz {

void run(const weft::Graph& graph, const std::map<std::string, weft::Tensor>& feeds) {
  constexpr std::size_t most_outputs = 3;
  std::vector<weft::Feed> fed;
  for (const auto& [name, tensor] : feeds) {
    if (graph.contains(name)) fed.emplace_back(name, tensor);
  }
  weft::Session session(graph);
  const std::vector<weft::Value> outputs = graph.outputs();
  for (std::size_t i = 0; i < outputs.size() && i < most_outputs; ++i)
    succeeds([&] { session.run(fed, {outputs[outputs.size() - 1 - i]}); });
}

}  // namespace fuzz
