// The gradient of a stencil's squared norm, beside its adjoint written by hand on Eigen's rows.

#include <Eigen/Core>

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

using weft::range;
using weft::slice;
using Row = Eigen::Map<Eigen::Array<Real, Eigen::Dynamic, 1>>;

constexpr range inner(1, -1);
constexpr range low(0, -2);
constexpr range high(2, {});

void seven_points(Index n) {
  const Buffer<> field(n * n * n, 1);
  const Buffer<> slope(n * n * n, 2);
  const Buffer<> padded((n + 2) * (n + 2) * (n + 2), 3, 0, 0);
  const auto u = weft::input<"u">(weft::view(field.data(), {n, n, n}));
  const auto laplacian = slice(u, low, inner, inner) + slice(u, high, inner, inner) +
                         slice(u, inner, low, inner) + slice(u, inner, high, inner) +
                         slice(u, inner, inner, low) + slice(u, inner, inner, high) -
                         6 * slice(u, inner, inner, inner);
  const auto gradient = weft::grad<"u">(weft::sum(weft::square(laplacian)));
  const auto around = [](Real* p, Index s, Index k) {
    return Row(p - s * s, k) + Row(p + s * s, k) + Row(p - s, k) + Row(p + s, k) + Row(p - 1, k) +
           Row(p + 1, k) - 6 * Row(p, k);
  };
  const auto by_hand = [&] {
    const Index s = n + 2;
    for (Index i = 1; i < n - 1; ++i) {
      for (Index j = 1; j < n - 1; ++j)
        Row(padded.data() + ((i + 1) * s + j + 1) * s + 2, n - 2) =
            2 * around(field.data() + (i * n + j) * n + 1, n, n - 2);
    }
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < n; ++j)
        Row(slope.data() + (i * n + j) * n, n) = around(padded.data() + ((i + 1) * s + j + 1) * s + 1, s, n);
    }
  };
  compare(
      {"stencil gradients", "7 points on " + shape_name(n, n) + 'x' + std::to_string(n), {slope.span()}},
      {{"weft", [&] { weft::assign(weft::view(slope.data(), {n, n, n}), gradient); }}, {"eigen", by_hand}});
}

void five_points(Index n) {
  const Buffer<> field(n * n, 1);
  const Buffer<> slope(n * n, 2);
  const Buffer<> padded((n + 2) * (n + 2), 3, 0, 0);
  const auto u = weft::input<"u">(weft::view(field.data(), {n, n}));
  const auto laplacian = slice(u, low, inner) + slice(u, high, inner) + slice(u, inner, low) +
                         slice(u, inner, high) - 4 * slice(u, inner, inner);
  const auto gradient = weft::grad<"u">(weft::sum(weft::square(laplacian)));
  const auto around = [](Real* p, Index s, Index k) {
    return Row(p - s, k) + Row(p + s, k) + Row(p - 1, k) + Row(p + 1, k) - 4 * Row(p, k);
  };
  const auto by_hand = [&] {
    const Index s = n + 2;
    for (Index i = 1; i < n - 1; ++i)
      Row(padded.data() + (i + 1) * s + 2, n - 2) = 2 * around(field.data() + i * n + 1, n, n - 2);
    for (Index i = 0; i < n; ++i)
      Row(slope.data() + i * n, n) = around(padded.data() + (i + 1) * s + 1, s, n);
  };
  compare({"stencil gradients", "5 points on " + shape_name(n, n), {slope.span()}},
          {{"weft", [&] { weft::assign(weft::view(slope.data(), {n, n}), gradient); }}, {"eigen", by_hand}});
}

}  // namespace

void stencils() {
  seven_points(64);
  five_points(500);
}

}  // namespace bench::everyday
