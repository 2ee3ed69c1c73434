// Eight fused formulas, in cache and far beyond it, against xtensor, Eigen and hand-written SIMD.

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "../harness.hpp"
#include "kernels.hpp"

namespace bench {
namespace {

void compare_at(Index rows, Index columns) {
  const Index size = rows * columns;
  const Buffer a(size, 1, -3, 3);
  const Buffer b(size, 2);
  const Buffer c(size, 3);
  const Buffer d(size, 4);
  const Buffer column(rows, 5);
  const Buffer row(columns, 6);
  const Buffer bias(columns, 7);
  const Buffer out(size, 8);
  const Buffer momentum(size, 9);
  const Buffer velocity(size, 10, 0.1, 1);
  const Operands operands{rows,        columns,    a.data(),        b.data(),
                          c.data(),    d.data(),   column.data(),   row.data(),
                          bias.data(), out.data(), momentum.data(), velocity.data()};

  const auto run = [&](const std::string& name, Kernel Kernels::* kernel,
                       std::vector<std::span<Real>> results, double tolerance = Case{}.tolerance) {
    const auto from = [&](const Kernels& kernels) { return [&] { (kernels.*kernel)(operands); }; };
    compare({"fused", name + ' ' + shape_name(rows, columns), std::move(results), tolerance},
            {{"weft", from(weft_kernels)},
             {"xtensor", from(xtensor_kernels)},
             {"eigen", from(eigen_kernels)},
             {"eigen rows", from(eigen_row_kernels)},
             {"xsimd", from(xsimd_kernels)}});
  };
  // The peers add up to a million terms on one accumulator.
  const double long_sum_tolerance = 64 * Case{}.tolerance;

  run("a*b+c*d", &Kernels::multiply_add, {out.span()});
  run("gelu", &Kernels::gelu, {out.span()});
  run("relu(a*column+row)", &Kernels::broadcast, {out.span()});
  run("sum((a-b)^2)", &Kernels::squared_distance, {out.first(1)}, long_sum_tolerance);
  run("sum(a*b, axis 0)", &Kernels::column_dot, {out.first(columns)});
  run("softmax", &Kernels::softmax, {out.span()});
  run("layer norm", &Kernels::layer_norm, {out.span()});
  run("adam", &Kernels::adam, {out.span(), momentum.span(), velocity.span()});

  if (size * Index{sizeof(Real)} < Index{1} << 25) return;
  const auto against_memory = [&](const std::string& name, Kernel kernel, int reads, bool writes) {
    compare({"beyond cache", name + ' ' + shape_name(rows, columns), {}},
            {{"weft", [&] { kernel(operands); }},
             {"streaming loop", [&] { move_bytes(operands, reads, writes); }}});
  };
  against_memory("a*b+c*d", weft_kernels.multiply_add, 4, true);
  against_memory("gelu", weft_kernels.gelu, 1, true);
  against_memory("relu(a*column+row)", weft_kernels.broadcast, 1, true);
  against_memory("sum((a-b)^2)", weft_kernels.squared_distance, 2, false);
  against_memory("sum(a*b, axis 0)", weft_kernels.column_dot, 2, false);
  against_memory("softmax", weft_kernels.softmax, 1, true);
  against_memory("layer norm", weft_kernels.layer_norm, 1, true);
}

}  // namespace
}  // namespace bench

int main() {
  bench::compare_at(128, 256);
  bench::compare_at(4096, 4096);
}
