// Batches of small matrix products, beside a loop over Eigen's fixed sizes.

#include <Eigen/Core>

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

template <int K>
void products(Index bytes) {
  using Matrix = Eigen::Map<Eigen::Matrix<Real, K, K, Eigen::RowMajor>>;
  const Index n = bytes / (3 * K * K * Index{sizeof(Real)}) / 100 * 100;
  const Buffer<> a(n * K * K, 1);
  const Buffer<> b(n * K * K, 2);
  const Buffer<> c(n * K * K, 3);
  const auto batch = [&](const Buffer<>& buffer) { return weft::view(buffer.data(), {n, K, K}); };
  const auto with_eigen = [&] {
    Real* __restrict left = a.data();
    Real* __restrict right = b.data();
    Real* __restrict out = c.data();
    for (Index at = 0, end = n * K * K; at < end; at += K * K)
      Matrix(out + at).noalias() = Matrix(left + at) * Matrix(right + at);
  };
  const auto stated = weft::matmul(weft::input<"a", weft::dynamic, K, K>(batch(a)),
                                   weft::input<"b", weft::dynamic, K, K>(batch(b)));
  const std::string name = std::to_string(n) + " of " + shape_name(K, K);
  compare({"small matrices", name, {c.span()}},
          {{"weft", [&] { weft::assign(batch(c), stated); }}, {"eigen", with_eigen}});
  if (bytes > 1 << 20) return;
  compare(
      {"small matrices, no extents stated", name, {c.span()}},
      {{"weft", [&] { weft::assign(batch(c), weft::matmul(batch(a), batch(b))); }}, {"eigen", with_eigen}});
}

}  // namespace

void small_matrices() {
  for (const Index bytes : {Index{256} << 10, Index{192} << 20}) {
    products<2>(bytes);
    products<3>(bytes);
    products<4>(bytes);
    products<5>(bytes);
    products<6>(bytes);
  }
}

}  // namespace bench::everyday
