#include <weft/eval.hpp>

#include "evals/ode.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;

constexpr auto runge_kutta_step = [](auto y, auto x, auto h) {
  const auto slope = [&](auto at) {
    return x * weft::pad(weft::slice(at, weft::range(0, -1)), {.before = {1}, .after = {0}, .value = 1});
  };
  const auto k1 = slope(y);
  const auto k2 = slope(y + h / 2 * k1);
  const auto k3 = slope(y + h / 2 * k2);
  const auto k4 = slope(y + h * k3);
  return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
};

auto solution(const ode::Input& in) {
  const auto x = weft::input<"x">(in.x);
  return weft::iterate(runge_kutta_step, in.s, weft::zeros_like(x), x, ode::end_time / in.s);
}

void primal(const ode::Input& in, Vector& out) { weft::assign(out, solution(in)); }

void gradient(const ode::Input& in, Vector& out) {
  weft::assign(out, weft::grad<"x">(weft::slice(solution(in), -1)));
}

const Registration registrations[]{{"weft", "ode", "primal", primal}, {"weft", "ode", "gradient", gradient}};

}  // namespace
