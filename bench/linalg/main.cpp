// Batches of small systems, and one large matrix, beside Eigen.

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "eigen.hpp"

namespace bench {
namespace {

/// Well-conditioned matrices, and room for results.
struct Operands {
  Index count;
  Index size;
  Buffer<> general{count * size * size, 1};
  Buffer<> definite{count * size * size, 2};
  Buffer<> sides{count * size, 3};
  Buffer<> vectors{count * size, 4};
  Buffer<> matrices{count * size * size, 5};
  Buffer<> more_matrices{count * size * size, 6};

  /// Each matrix's large elements lie on a diagonal of its own, so that pivots differ.
  Operands(Index how_many, Index extent) : count(how_many), size(extent) {
    std::mt19937 random(7);
    const auto large = static_cast<Real>(3 * std::sqrt(size));
    for (Index at = 0; at < count * size * size; at += size * size) {
      const auto shift = static_cast<Index>(random() % static_cast<unsigned>(size));
      Real* const symmetric = definite.data() + at;
      for (Index i = 0; i < size; ++i) {
        general.data()[at + i * size + (i + shift) % size] += large;
        symmetric[i * size + i] += large;
        for (Index j = 0; j < i; ++j) symmetric[j * size + i] = symmetric[i * size + j];
      }
    }
  }
};

template <int Size>
void batches(Index count) {
  using Theirs = eigen::Batches<Size>;
  const Operands o(count, Size);
  const auto batch = [&](const Buffer<>& buffer) { return weft::view(buffer.data(), {count, Size, Size}); };
  const auto b = weft::view(o.sides.data(), {count, Size});
  const auto x = weft::view(o.vectors.data(), {count, Size});
  const std::string name = std::to_string(count) + " of " + shape_name(Size, Size);

  std::vector<Contender> solvers{{"weft", [&] { weft::assign(x, weft::solve(batch(o.general), b)); }},
                                 {"eigen", [&] { Theirs::solve(o.general.data(), b.data, x.data, count); }}};
  if (Size <= 4)
    solvers.push_back(
        {"eigen, inverse", [&] { Theirs::solve_by_inverse(o.general.data(), b.data, x.data, count); }});
  compare({"linear algebra", "solve, " + name, {o.vectors.span()}}, solvers);
  compare({"linear algebra", "cholesky, " + name, {o.matrices.span()}},
          {{"weft", [&] { weft::assign(batch(o.matrices), weft::cholesky(batch(o.definite))); }},
           {"eigen", [&] { Theirs::cholesky(o.definite.data(), o.matrices.data(), count); }}});
  if constexpr (Size == 3) {
    const auto vectors = batch(o.matrices);
    compare({"linear algebra", "eigh, " + name, {o.vectors.span()}, 1e-4},
            {{"weft", [&] { weft::assign(std::tie(x, vectors), weft::eigh(batch(o.definite))); }},
             {"eigen", [&] { eigen::eigh_3x3(o.definite.data(), x.data, vectors.data, count); }}});
  }
}

void norms(Index count) {
  const Buffer<> points(3 * count, 1);
  const Buffer<> lengths(count, 2);
  const auto p = weft::input<"p", weft::dynamic, 3>(weft::view(points.data(), {count, 3}));
  compare({"linear algebra", "norm, " + std::to_string(count) + " points", {lengths.span()}},
          {{"weft", [&] { weft::assign(weft::view(lengths.data(), {count}), weft::norm(p, weft::axis<1>)); }},
           {"eigen", [&] { eigen::norms(points.data(), lengths.data(), count); }}});
}

void one_small() {
  const Operands o(1, 3);
  const auto a = weft::input<"a", 3, 3>(weft::view(o.general.data(), {3, 3}));
  const auto b = weft::input<"b", 3>(weft::view(o.sides.data(), {3}));
  compare(
      {"linear algebra", "solve, one static 3x3", {o.vectors.span()}},
      {{"weft", [&] { weft::assign(weft::view(o.vectors.data(), {3}), weft::solve(a, b)); }},
       {"eigen", [&] { eigen::Batches<3>::solve(o.general.data(), o.sides.data(), o.vectors.data(), 1); }}});
}

void one_large(Index size) {
  const Operands o(1, size);
  const auto matrix = [&](const Buffer<>& buffer) { return weft::view(buffer.data(), {size, size}); };
  const auto a = matrix(o.general);
  const auto definite = matrix(o.definite);
  const auto first = matrix(o.matrices);
  const auto second = matrix(o.more_matrices);
  const auto b = weft::view(o.sides.data(), {size});
  const auto x = weft::view(o.vectors.data(), {size});
  const auto run = [&](const std::string& name, const Buffer<>& result, auto ours, auto theirs) {
    compare({"linear algebra", name + ", " + shape_name(size, size), {result.span()}},
            {{"weft", ours}, {"eigen", theirs}});
  };
  run(
      "solve", o.vectors, [&] { weft::assign(x, weft::solve(a, b)); },
      [&] { eigen::solve(a.data, b.data, x.data, size); });
  run(
      "cholesky", o.matrices, [&] { weft::assign(first, weft::cholesky(definite)); },
      [&] { eigen::cholesky(definite.data, first.data, size); });
  run(
      "inv", o.matrices, [&] { weft::assign(first, weft::inv(a)); },
      [&] { eigen::inverse(a.data, first.data, size); });
  run(
      "qr", o.more_matrices, [&] { weft::assign(std::tie(first, second), weft::qr(definite)); },
      [&] { eigen::qr(definite.data, first.data, second.data, size); });
  run(
      "eigh", o.vectors, [&] { weft::assign(std::tie(x, first), weft::eigh(definite)); },
      [&] { eigen::eigh(definite.data, x.data, size); });
  run(
      "svd", o.vectors, [&] { weft::assign(std::tie(first, x, second), weft::svd(a)); },
      [&] { eigen::svd(a.data, x.data, size); });
}

}  // namespace
}  // namespace bench

int main() {
  bench::batches<3>(2000);
  bench::batches<6>(1000);
  bench::norms(4000);
  bench::one_small();
  bench::one_large(200);
}
