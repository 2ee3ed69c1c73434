// Elementwise chains in a Session, beside the same formulas fused at compile time.

#include <memory>
#include <string>

#include <weft/eval.hpp>
#include <weft/session/session.hpp>

#include "harness.hpp"

namespace {

void compare_forms(const std::string& name, auto formula, bench::Index size) {
  using bench::Real;
  const bench::Buffer a(size, 1);
  const bench::Buffer b(size, 2);
  const auto out = std::make_shared<weft::Tensor>(weft::dtype_of<Real>, weft::Shape{size});
  const std::span<Real> results(out->template data<Real>(), static_cast<std::size_t>(size));
  weft::Graph graph;
  const weft::Value first = graph.variable("a", out->dtype());
  const weft::Value second = graph.variable("b", out->dtype());
  const weft::Update update{graph.parameter("out", out), formula(first, second)};
  weft::Session session(graph, {}, weft::Kernels::of<Real>());
  bench::compare({"session", name + ' ' + std::to_string(size), {results}},
                 {{"weft", [&] { session.run({{first, a.span()}, {second, b.span()}}, {}, {update}); }},
                  {"compile-time", [&] { weft::assign(results, formula(a.span(), b.span())); }}});
}

}  // namespace

int main() {
  constexpr auto cheap = weft::fuse([](auto a, auto b) { return relu(a * b + 1) * a - b; });
  constexpr auto gelu =
      weft::fuse([](auto a, auto b) { return 0.5 * a * (1 + tanh(0.8 * (a + 0.045 * a * a * a))) * b; });
  constexpr auto leaky = weft::fuse([](auto a, auto b) { return where(a > b, a - b, 0.1 * (a + b)); });
  constexpr auto cubic = weft::fuse([](auto a, auto b) {
    const auto x = clip(a - b, -1, 1);
    return ((0.3 * x - 0.2) * x + 0.7) * x + abs(b);
  });
  for (const bench::Index size : {32'768, 4'194'304}) {
    compare_forms("relu(a*b+1)*a-b", cheap, size);
    compare_forms("gelu(a)*b", gelu, size);
    compare_forms("where(a>b,a-b,0.1*(a+b))", leaky, size);
    compare_forms("cubic(clip(a-b))+abs(b)", cubic, size);
  }
}
