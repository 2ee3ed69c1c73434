// Small programs for compile.py to time the compiler on. JOB picks one.

#if JOB == 0
#include <Eigen/Dense>

float formula(const Eigen::ArrayXf& a, const Eigen::ArrayXf& b) {
  const auto y = (a * b + 1).exp();
  return y.sum();
}
#elif JOB == 1
#include <weft/eval.hpp>

float formula(const std::vector<float>& a, const std::vector<float>& b) {
  const auto y = weft::exp(weft::input<"a">(a) * weft::input<"b">(b) + 1);
  return weft::eval(weft::sum(y))();
}
#elif JOB == 2 || JOB == 3
#if JOB == 2
#include <weft/weft.hpp>
#else
#include <weft/draw.hpp>
#endif

void draw(const std::vector<float>& a, const std::vector<float>& b) {
  const auto y = weft::exp(weft::input<"a">(a) * weft::input<"b">(b) + 1);
  weft::SummaryWriter("logs").add_graph(weft::sum(y));
}
#elif JOB == 4 || JOB == 5
#if JOB == 4
#include <weft/weft.hpp>
#else
#include <weft/nn.hpp>
#endif

void train(const xt::xtensor<float, 2>& inputs, const std::vector<int>& labels) {
  weft::Sequential model(weft::Dense{8, weft::Activation::tanh}, weft::Dense{2});
  weft::Adam optimizer({.learning_rate = 0.05});
  weft::Trainer(model, optimizer, weft::loss::cross_entropy).fit(inputs, labels, {.epochs = 50});
}
#else
#include <weft/weft.hpp>

weft::Tensor encode(const char* path, const weft::Tensor& tokens) {
  using weft::Value, weft::axis;
  weft::SafeTensors file = weft::read_safetensors(path);
  weft::Graph graph;
  const auto weight = [&](const std::string& key) { return graph.constant(std::move(file.tensors.at(key))); };
  const auto linear = [&](Value x, const std::string& key) {
    return fully_connected(x, weight(key + ".weight"), weight(key + ".bias"), {.flatten = false});
  };
  const Value ids = graph.variable("ids", weft::DType::int64, {weft::dynamic});
  Value x = embedding(weight("words"), ids) + embedding(weight("places"), cumsum(ids * 0 + 1, axis<0>) - 1);
  for (const std::string layer : {"0.", "1."}) {
    const auto heads = [&](const char* part) { return transpose(reshape(linear(x, layer + part), {-1, 12, 32}), {1, 0, 2}); };
    const Value attention = softmax(matmul(heads("query"), heads("key"), {.transpose_b = true}) / 5.66F);
    const Value mixed = reshape(transpose(matmul(attention, heads("value")), {1, 0, 2}), {-1, 384});
    x = layer_norm(x + linear(mixed, layer + "out"));
    x = layer_norm(x + linear(gelu(linear(x, layer + "up")), layer + "down"));
  }
  const Value pooled = mean(x, axis<0>);
  return weft::Session(graph).run({{ids, tokens}}, {pooled * rsqrt(sum(square(pooled)))})[0];
}
#endif
