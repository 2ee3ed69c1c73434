#include <weft/eval.hpp>

#include "evals/llsq.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;

constexpr auto horner_step = [](auto total, auto coefficient, auto t) {
  return std::tuple{total * t + coefficient, std::tuple{}};
};

constexpr auto squared_error = weft::fuse([](auto x, auto t) {
  const auto [fitted, none] = weft::scan(horner_step, 0, weft::flip(x), t);
  return 0.5 * weft::sum(weft::square(weft::sign(t) - fitted));
});

auto objective(const llsq::Input& in) {
  return squared_error(weft::input<"x">(in.x), weft::arange<double>(in.n) * 2 / (in.n - 1) - 1);
}

void primal(const llsq::Input& in, double& out) { weft::assign(out, objective(in)); }

void gradient(const llsq::Input& in, Vector& out) { weft::assign(out, weft::grad<"x">(objective(in))); }

const Registration registrations[]{{"weft", "llsq", "primal", primal},
                                   {"weft", "llsq", "gradient", gradient}};

}  // namespace
