#include <weft/eval.hpp>

#include "evals/llsq.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;
using weft::axis;

constexpr auto squared_error = weft::fuse([](auto x, auto t) {
  const auto exponents = weft::expand_dims(weft::arange(weft::extent_of(x, axis<0>)), axis<1>);
  const auto powers = weft::cumprod(weft::where(exponents == 0, 1.0, t), axis<0>);
  return 0.5 * weft::sum(weft::square(weft::sign(t) - weft::matmul(x, powers)));
});

auto objective(const llsq::Input& in) {
  return squared_error(weft::input<"x">(in.x), weft::arange<double>(in.n) * 2 / (in.n - 1) - 1);
}

void primal(const llsq::Input& in, double& out) { weft::assign(out, objective(in)); }

void gradient(const llsq::Input& in, Vector& out) { weft::assign(out, weft::grad<"x">(objective(in))); }

const Registration registrations[]{{"weft", "llsq", "primal", primal},
                                   {"weft", "llsq", "gradient", gradient}};

}  // namespace
