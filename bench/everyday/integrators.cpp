// A Runge-Kutta step that is built with plain `auto`, beside the same under `fuse`.

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

constexpr auto predators = [](auto x, auto y, auto a, auto b) {
  return std::pair{a * x - b * x * y, 0.1 * x * y - 0.4 * y};
};
constexpr auto pendulum = [](auto x, auto y, auto a, auto b) {
  return std::pair{a * y, -9.8 * sin(x) - 0.5 * b * y};
};

template <class Slope>
constexpr auto step(auto x, auto y, auto a, auto b) {
  const double h = 0.01;
  const Slope f;
  const auto [x1, y1] = f(x, y, a, b);
  const auto [x2, y2] = f(x + h / 2 * x1, y + h / 2 * y1, a, b);
  const auto [x3, y3] = f(x + h / 2 * x2, y + h / 2 * y2, a, b);
  const auto [x4, y4] = f(x + h * x3, y + h * y3, a, b);
  return std::tuple{x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4)};
}

template <class Slope>
void integrate(const std::string& name, Slope /*f*/) {
  constexpr Index n = 4096;
  const Buffer<> in(2 * n, 1, 1, 9);
  const Buffer<> out(2 * n, 2);
  std::vector<Real> xs(in.data(), in.data() + n);
  std::vector<Real> ys(in.data() + n, in.data() + 2 * n);
  const std::tuple next{out.first(n), out.span().last(n)};
  const auto plain = step<Slope>(weft::input<"x">(xs), weft::input<"y">(ys), weft::input<"a">(Real(1.1)),
                                 weft::input<"b">(Real(0.4)));
  constexpr auto fused = weft::fuse([](auto x, auto y, auto a, auto b) { return step<Slope>(x, y, a, b); });
  compare({"plain auto", "RK4 step of " + name + ", 4096 states", {out.span()}},
          {{"weft", [&] { weft::assign(next, std::get<0>(plain), std::get<1>(plain)); }},
           {"fuse", [&] { weft::assign(next, fused(xs, ys, 1.1, 0.4)); }}});
}

}  // namespace

void integrators() {
  integrate("predators and prey", predators);
  integrate("a pendulum", pendulum);
}

}  // namespace bench::everyday
