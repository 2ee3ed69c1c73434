// Writes the pictures of some expressions into a folder.

#include <filesystem>
#include <fstream>

#include <weft/weft.hpp>

namespace {

/// The README's formula by pass, with its formula and its values. And a page of a model with odd names.
void write_passes(const std::filesystem::path& folder) {
  const xt::xtensor<float, 2> xs = weft::eval(weft::random_normal(1, {128, 256}));
  const xt::xtensor<float, 1> ws = weft::eval(weft::random_normal(2, {256}));
  const auto y = weft::softmax(weft::relu(weft::input<"x">(xs) * weft::input<"w">(ws) + 1.0F));
  weft::write_picture(folder / "passes.svg", weft::explain(y));
  std::ofstream(folder / "formula.txt") << weft::explain(y).passes.at(0).formula;
  weft::write_npy(folder / "x.npy", xs);
  weft::write_npy(folder / "w.npy", ws);
  weft::write_npy(folder / "y.npy", weft::eval(y));

  weft::Graph graph;
  weft::Value value = graph.variable("<img src=x onerror=alert(1)>", weft::DType::float32, {128, 256});
  const weft::Value input = value;
  for (int layer = 0; layer < 3; ++layer) {
    const weft::Graph::Scope scope(graph, "\"layer\" & <!--" + std::to_string(layer));
    value =
        weft::softmax(weft::tanh(weft::matmul(
                          value, graph.constant(weft::Tensor(weft::DType::float32, {256, 256}), "weight"))) +
                      value);
  }
  weft::Session session(graph);
  weft::write_picture(folder / "model.html", graph, weft::profile(session, {{input, xs}}, {value}),
                      {.depth = 1});
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::filesystem::path folder = arguments[1];
  weft::SummaryWriter(folder / "convolution")
      .add_graph(weft::convolution(weft::variable<"data">(), {.kernel = {2, 2}, .num_filter = 2}));

  const auto x = weft::variable<"x">({128, 256});
  const auto w = weft::variable<"w">({256});
  const auto y = weft::softmax(weft::relu(x * w + 1.0F));
  weft::SummaryWriter(folder / "formula").add_graph(y);
  const weft::Graph backward = weft::reflect(weft::value_and_grad<"w">(weft::sum(y * y)));
  weft::SummaryWriter(folder / "backward").add_graph(backward);

  write_passes(folder);

  const auto image = weft::variable<"image">({2, 4, 9, 9});
  const auto features = weft::convolution(
      image, {.kernel = {3, 3}, .stride = {2, 2}, .pad = {1, 0}, .num_filter = 6, .num_group = 2});
  const auto pooled = weft::mean(weft::gelu(features), weft::axis<2, 3>);
  const auto scores =
      weft::concat(weft::axis<1>, weft::layer_norm(pooled), weft::transpose(weft::reshape(pooled, {-1, 2})));
  const weft::Graph network =
      weft::reflect(weft::log_softmax(weft::where(scores > 0, scores, weft::tanh(scores))));
  weft::write_symbol(folder / "network-symbol.json", weft::to_symbol(network));
  weft::write_graph_def(folder / "network.pb", weft::to_graph_def(network, {.add_shapes = true}));
}
