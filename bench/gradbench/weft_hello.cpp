#include <weft/eval.hpp>

#include "solutions.hpp"

namespace {

using namespace gradbench;

auto objective(double x) { return weft::square(weft::input<"x">(x)); }

void square(const double& x, double& out) { weft::assign(out, objective(x)); }

void slope(const double& x, double& out) { weft::assign(out, weft::grad<"x">(objective(x))); }

const Registration registrations[]{{"weft", "hello", "square", square}, {"weft", "hello", "double", slope}};

}  // namespace
