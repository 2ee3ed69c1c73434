#include <weft/eval.hpp>

#include "evals/lse.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;

auto objective(const lse::Input& in) { return weft::logsumexp(weft::input<"x">(in.x)); }

void primal(const lse::Input& in, double& out) { weft::assign(out, objective(in)); }

void gradient(const lse::Input& in, Vector& out) { weft::assign(out, weft::grad<"x">(objective(in))); }

const Registration registrations[]{{"weft", "lse", "primal", primal}, {"weft", "lse", "gradient", gradient}};

}  // namespace
